package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/store"
	. "github.com/yoke/yoke/internal/testenv"
	"github.com/yoke/yoke/internal/wire"
)

func TestDroppedRepliesDoubleNothing(t *testing.T) {
	t.Parallel()
	const jobs = 2000
	r := newRig(t)
	r.proxy.DropShare(0.25, 1)
	// With these timers, a job whose claim was lost would wait for a minute.
	w := work(t, r.rdb, yoke.WorkerConfig{Concurrency: 10}, func(_ context.Context, j *job) error {
		Equal(t, "counters", []int{j.Stalls, j.AttemptsStarted}, []int{0, 1})
		return nil
	})
	var ids sync.Map
	var callers sync.WaitGroup
	for caller := range 20 {
		callers.Go(func() {
			for i := caller; i < jobs; i += 20 {
				options := []yoke.JobOption{yoke.RemoveOnComplete(yoke.KeepNone())}
				if i%2 == 0 {
					options = append(options, yoke.JobID(fmt.Sprint("job-", i)))
				}
				result, err := r.q.Add(t.Context(), "job", i, options...)
				if _, twice := ids.LoadOrStore(result.ID, true); err != nil || twice || result.Outcome != yoke.Added {
					t.Errorf("job %d: %+v, %v", i, result, err)
				}
			}
		})
	}
	callers.Wait()
	for range jobs {
		if end := Receive(t, w.ends); end.Ending != yoke.EndCompleted {
			t.Errorf("%+v", end)
		} else if _, known := ids.LoadAndDelete(end.ID); !known {
			t.Errorf("job %s was not reported as added, or has ended twice", end.ID)
		}
	}
	OK(t, w.stop())
	w.ranEachOnce(jobs)
	Equal(t, "errors of the worker", len(w.errors), 0)
	Equal(t, "counts", Must(r.outside.Counts(ctx)), yoke.Counts{})
	if r.proxy.Dropped.Load() < 50 {
		t.Errorf("only %d replies were dropped", r.proxy.Dropped.Load())
	}
}

func TestEveryWriteGivesItsTrueAnswerAfterALostReply(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	lose := false
	r.proxy.DropWhen(func([]byte) bool {
		lose = !lose
		return lose
	})
	q, all := r.q, yoke.SweepConfig{}
	Must(q.AddBulk(ctx, numbered(5, yoke.Delay(time.Hour))))
	OK(t, errors.Join(q.ChangeDelay(ctx, "1", 2*time.Hour), q.Promote(ctx, "1"), q.ChangePriority(ctx, "1", 3), q.Remove(ctx, "2")))
	Equal(t, "cancel", Must(q.Cancel(ctx, "3")), yoke.CancelStopped)
	Equal(t, "promoted", Must(q.PromoteAll(ctx, yoke.PromoteConfig{})), 2)
	claim := Must(q.Claim(ctx, yoke.WorkerConfig{}))
	OK(t, errors.Join(claim.Job.Log(ctx, "once"), claim.Renew(ctx), Err(claim.Job.AddChildren(ctx, contract.Flow(bulk{Options: []yoke.JobOption{yoke.JobID("c")}})))))
	Equal(t, "logs", Collect(q.Logs(ctx, claim.Job.ID)), []string{"once"})
	OK(t, q.Detach(ctx, "c"))
	Equal(t, "ending", Must(claim.Finish(ctx, errors.New("no"))).Ending, yoke.EndFailed)
	OK(t, q.Retry(ctx, "3"))
	Equal(t, "retried", Must(q.RetryAll(ctx, yoke.StateFailed, all)), 1)
	Must(q.UpsertScheduler(ctx, "s", yoke.Schedule{Pattern: "@yearly"}, bulk{}))
	OK(t, errors.Join(q.RemoveScheduler(ctx, "s"), q.Pause(ctx), q.Resume(ctx), q.Publish(ctx, "custom", nil)))
	Equal(t, "cleaned", Must(q.Clean(ctx, yoke.StatePrioritized, all)), 1)
	Equal(t, "drained", Must(q.Drain(ctx, yoke.DrainConfig{Delayed: true, Limit: 3})), 3)
	events := map[any]int{}
	for _, e := range r.server.Admin.XRange(ctx, contract.String()+":events", "-", "+").Val() {
		events[e.Values["event"]]++
	}
	Equal(t, "events", []int{events["added"], events["paused"], events["custom"], events["cleaned"]}, []int{7, 1, 1, 1})
	Equal(t, "obliterated", Must(q.Obliterate(ctx, yoke.ObliterateConfig{})), 1)
}

func TestOutcomeIsUnknownIfTheAnswerNeverComes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	Must(r.q.Add(ctx, "job", 0))
	r.proxy.DropWhen(func([]byte) bool { return true })
	result, err := r.q.Add(within(t, 300*time.Millisecond), "job", 1)
	Is(t, err, yoke.ErrOutcomeUnknown)
	Is(t, err, context.DeadlineExceeded)
	Equal(t, "outcome", result.Outcome, "")
	Is(t, r.q.Remove(within(t, 300*time.Millisecond), "1"), yoke.ErrOutcomeUnknown)
	Equal(t, "counts", Must(r.outside.Counts(ctx)), yoke.Counts{Waiting: 1})
}

func TestAddToAServerThatIsDown(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.server.Kill()
	// The patient caller shares its batch with those who give up, and must carry none of their jobs.
	patient := make(chan error)
	var hasty sync.WaitGroup
	for i := range 6 {
		if i == 3 {
			go func() { patient <- Err(r.outside.Add(ctx, "job", -1)) }()
		}
		hasty.Go(func() {
			began := time.Now()
			err := Err(r.outside.Add(within(t, 200*time.Millisecond), "job", i))
			Is(t, err, context.DeadlineExceeded)
			if errors.Is(err, yoke.ErrOutcomeUnknown) || time.Since(began) > 2*time.Second {
				t.Errorf("after %v: %v", time.Since(began), err)
			}
		})
	}
	hasty.Wait()
	r.server.Start()
	OK(t, Receive(t, patient))
	Equal(t, "counts", Must(r.outside.Counts(ctx)), yoke.Counts{Waiting: 1})
}

func TestCallsToAServerThatStaysDownAreUnavailable(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.server.Kill()
	var calls sync.WaitGroup
	for _, call := range []func() error{
		func() error { return Err(r.outside.Add(ctx, "job", 0)) },
		func() error { return Err(r.outside.Add(within(t, 3*time.Second), "job", 0)) },
		func() error { return Err(r.outside.Counts(ctx)) },
		func() error { return Err(r.outside.Workers(ctx)) },
		func() error { return r.outside.Pause(ctx) },
	} {
		calls.Go(func() {
			if err := call(); !errors.Is(err, yoke.ErrUnavailable) || errors.Is(err, yoke.ErrOutcomeUnknown) {
				t.Errorf("the error is %v", err)
			}
		})
	}
	calls.Wait()
}

func TestEveryCallReturnsWhenItsContextEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for range 20 {
		Must(r.q.Add(t.Context(), "job", 0))
	}
	r.proxy.SetFrozen(true)
	for i, call := range []func(context.Context) error{
		func(ctx context.Context) error { return Err(r.q.Add(ctx, "job", 0)) },
		func(ctx context.Context) error { return Err(r.q.AddBulk(ctx, numbered(1000))) },
		func(ctx context.Context) error { return Err(r.q.AddFlow(ctx, bulk{})) },
		func(ctx context.Context) error { return Err(r.q.Counts(ctx)) },
		func(ctx context.Context) error { return Err(r.q.Workers(ctx)) },
		func(ctx context.Context) error { return Err(r.q.Claim(ctx, yoke.WorkerConfig{})) },
		func(ctx context.Context) error { return Err(r.q.RemoveOrphans(ctx, yoke.OrphansConfig{})) },
		func(ctx context.Context) error { return Err(yoke.Await[int](ctx, r.q, "1")) },
		r.q.Pause,
	} {
		cancellable, cancel := context.WithCancel(ctx)
		time.AfterFunc(20*time.Millisecond, cancel)
		began := time.Now()
		Is(t, call(cancellable), context.Canceled)
		if time.Since(began) > 2*time.Second {
			t.Errorf("call %d took %v", i, time.Since(began))
		}
	}
}

func TestFinishIsRetriedWithinTheLock(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	Must(r.q.Add(ctx, "job", 0))
	w := work(t, r.rdb, yoke.WorkerConfig{}, func(context.Context, *job) error {
		r.proxy.SetDown(true)
		time.AfterFunc(3*time.Second, func() { r.proxy.SetDown(false) })
		return nil
	})
	w.completes(1)
	w.ranEachOnce(1)
}

func TestReadersSurviveReconnects(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	Must(r.q.AddBulk(ctx, numbered(2000)))
	var waiters sync.WaitGroup
	for i := range 2000 {
		waiters.Go(func() { Equal(t, "result", Must(yoke.Await[int](ctx, r.q, fmt.Sprint(i+1))), i) })
	}
	Eventually(t, "all wait on one connection", func() bool { return r.server.Info("blocked_clients") == "1" })
	from := Must(r.q.LastEventID(ctx))
	work(t, r.server.Admin, yoke.WorkerConfig{}, func(_ context.Context, j *job) error { return j.SetResult(j.Data) })
	completed := 0
	for event, err := range r.q.Events(ctx, from) {
		OK(t, err)
		if event.Type != yoke.EventCompleted {
			continue
		}
		completed++
		if event.JobID != fmt.Sprint(completed) {
			t.Fatalf("event %d is about job %s", completed, event.JobID)
		} else if completed%400 == 0 {
			r.proxy.SetDown(true)
			r.proxy.SetDown(false)
		}
		if completed == 2000 {
			break
		}
	}
	waiters.Wait()
}

func TestLargeJobsOutliveDroppedReads(t *testing.T) {
	t.Parallel()
	const jobs = 200
	r := newRig(t)
	Must(r.outside.AddBulk(ctx, numbered(jobs)))
	for i := range jobs {
		r.server.Do("hset", fmt.Sprint(contract, ":", i+1), "data", fmt.Sprint(i, strings.Repeat(" ", 20_000)))
	}
	var reads atomic.Int64
	// go-redis sends a read up to four times, so some are lost for good, and some for a moment.
	r.proxy.DropWhen(func(request []byte) bool {
		return bytes.Contains(request, []byte("\r\nhgetall\r\n")) && reads.Add(1)%10 < 7
	})
	w := work(t, r.rdb, yoke.WorkerConfig{Concurrency: 5}, func(_ context.Context, j *job) error {
		Equal(t, "counters", []int{j.Stalls, j.AttemptsStarted}, []int{0, 1})
		return nil
	})
	w.completes(jobs)
	OK(t, w.stop())
	w.ranEachOnce(jobs)
	// On a busy machine, a call whose reads keep failing may last long enough to be reported as trouble with Redis.
	for len(w.errors) > 0 {
		Fails(t, <-w.errors, "what belongs to the answer could not be read")
	}
	if dropped := r.proxy.Dropped.Load(); dropped < 20 {
		t.Errorf("only %d reads were dropped", dropped)
	}
}

func TestALargeClaimDoesNotTakeAJobThatWasAddedAgain(t *testing.T) {
	t.Parallel()
	server := NewRedis(t)
	c := Must(yoke.NewContract[string]("bull", "large"))
	outside, large := Must(yoke.NewQueue(server.Admin, c)), strings.Repeat("x", 20_000)
	Must(outside.Add(ctx, "job", large))
	Must(outside.Add(ctx, "job", large, yoke.JobID("gone")))
	server.Do("del", "bull:large:gone")

	rdb, addAgain := server.Client(t), false
	rdb.AddHook(Hook{Process: func(ctx context.Context, cmd redis.Cmder, next redis.ProcessHook) error {
		err := next(ctx, cmd)
		if addAgain && cmd.Name() == "evalsha" {
			Must(outside.Add(ctx, "job", large, yoke.JobID("gone"), yoke.Delay(time.Hour)))
		}
		return err
	}})
	s := Must(store.New(rdb, keys.Queue{Prefix: "bull", Name: "large"}))
	Must(s.Exchange(ctx, &store.Exchange{Room: 1, Token: "first", Lock: time.Hour}))
	addAgain = true
	claimed := Must(s.Exchange(ctx, &store.Exchange{Room: 1, Token: "second", Lock: time.Hour})).Claimed
	Equal(t, "claimed", claimed, []wire.Record{{ID: "gone"}})
}
