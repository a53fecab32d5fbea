package behaviour

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

func TestWorkerStoresResultProgressAndLogs(t *testing.T) {
	each(t, func(e *env) {
		var log Log
		w := e.work(yoke.WorkerConfig{Name: "w1", Logger: log.Logger()}, func(ctx context.Context, j *job) error {
			for _, line := range []string{"one", "two", "three"} {
				OK(e, j.Log(ctx, line))
			}
			OK(e, j.UpdateProgress(ctx, map[string]int{"pct": 50}))
			OK(e, j.UpdateData(ctx, 22))
			return j.SetResult(j.Data * 2)
		})
		id := e.add(21, yoke.KeepLogs(2))
		w.completes(1)
		j := e.job(id)
		Equal(e, "job", []any{j.Data, string(j.Result), string(j.Progress), j.AttemptsMade, j.ProcessedBy, j.FinishedAt.IsZero()},
			[]any{22, "44", `{"pct":50}`, 1, "w1", false})
		Equal(e, "logs", Collect(e.q.Logs(ctx, id)), []string{"two", "three"})
		OK(e, j.TrimLogs(ctx, 0))
		Equal(e, "logs", Collect(e.q.Logs(ctx, id)), nil)
		OK(e, w.stop())
		Equal(e, "lines with the keys", strings.Count(log.String(), "keys="+e.key("*")), 1)
	})
}

func TestRetriesAndFailure(t *testing.T) {
	each(t, func(e *env) {
		w := e.work(yoke.WorkerConfig{}, func(_ context.Context, j *job) error { return fmt.Errorf("try %d: %w", j.AttemptsMade, errBoom) })
		id := e.add(0, yoke.Attempts(3), yoke.FixedBackoff(5*time.Millisecond), yoke.StackTraceLimit(2))
		Is(e, w.expect(yoke.EndRetried, yoke.EndRetried, yoke.EndFailed).Err, errBoom)
		j := e.job(id)
		Equal(e, "job", []any{j.AttemptsMade, j.FailedReason, j.Stacktrace}, []any{3, `try 2: boom "é"`, []string{`try 1: boom "é"`, `try 2: boom "é"`}})
		e.is(id, yoke.StateFailed)
	})
}

func TestBackoffDelays(t *testing.T) {
	each(t, func(e *env) {
		delays := func(name string, cfg yoke.WorkerConfig, options ...yoke.DefaultOption) (got []time.Duration) {
			e := e.with(name, append(options, yoke.Attempts(4))...)
			id := e.add(0)
			for Must(Must(e.q.Claim(ctx, cfg)).Finish(ctx, errBoom)).Ending == yoke.EndRetried {
				got = append(got, e.job(id).Delay)
				OK(e, e.q.Promote(ctx, id))
			}
			return got
		}
		const h = time.Hour
		Equal(e, "fixed", delays("a", yoke.WorkerConfig{}, yoke.FixedBackoff(h)), []time.Duration{h, h, h})
		Equal(e, "exponential", delays("b", yoke.WorkerConfig{}, yoke.ExponentialBackoff(h)), []time.Duration{h, 2 * h, 4 * h})
		for _, d := range delays("c", yoke.WorkerConfig{}, yoke.Jitter(0.25), yoke.FixedBackoff(1000*h)) {
			if d < 750*h || d >= 1000*h {
				e.Errorf("jittered delay %v", d)
			}
		}
		Equal(e, "custom", delays("d", yoke.WorkerConfig{Backoff: func(r yoke.FailedAttempt) time.Duration {
			return []time.Duration{r.Delay, 3 * r.Delay, -1}[r.Attempt-1]
		}}, yoke.CustomBackoff("mine", h)), []time.Duration{h, 3 * h})

		var reported error
		Equal(e, "no strategy", delays("e", yoke.WorkerConfig{OnError: func(err error) { reported = err }}, yoke.CustomBackoff("mine", h)), []time.Duration{h, h, h})
		Fails(e, reported, `"mine"`, "WorkerConfig.Backoff")
	})
}

func TestHandlersSteerWithErrors(t *testing.T) {
	each(t, func(e *env) {
		w := e.work(yoke.WorkerConfig{}, func(_ context.Context, j *job) error {
			switch j.AttemptsStarted {
			case 1:
				return fmt.Errorf("wrapped: %w", yoke.Snooze(5*time.Millisecond))
			case 2:
				return yoke.RateLimited(5 * time.Millisecond)
			case 3:
				panic("oops")
			case 4:
				runtime.Goexit()
			}
			return yoke.Unrecoverable(errBoom)
		})
		id := e.add(0, yoke.Attempts(10))
		w.expect(yoke.EndRequeued, yoke.EndRequeued, yoke.EndRetried, yoke.EndRetried, yoke.EndFailed)
		j := e.job(id)
		Equal(e, "job", []any{j.AttemptsMade, j.FailedReason}, []any{3, errBoom.Error()})
		Contains(e, j.Stacktrace[0], "panic: oops", "worker_test.go")
		Fails(e, Receive(e, w.errors), "panic: oops")
	})
}

func TestDelayedJobIsNeverEarly(t *testing.T) {
	each(t, func(e *env) {
		began := make(chan time.Time, 1)
		e.work(yoke.WorkerConfig{}, func(context.Context, *job) error {
			began <- time.Now()
			return nil
		})
		for _, delay := range []time.Duration{time.Microsecond, time.Millisecond, 3 * time.Millisecond, 20 * time.Millisecond} {
			before := time.Now()
			e.add(0, yoke.Delay(delay))
			// Without a timer of its own the worker would look again only after five seconds.
			if waited := Receive(e, began).Sub(before); waited < delay || waited > 4*time.Second {
				e.Errorf("a delay of %v took %v", delay, waited)
			}
		}
	})
}

func TestRetention(t *testing.T) {
	each(t, func(e *env) {
		for name, rule := range map[string]struct {
			yoke.Retention
			left int
		}{
			"all": {yoke.KeepAll(), 9}, "none": {yoke.KeepNone(), 0}, "last": {yoke.KeepLast(2), 2},
			"for": {yoke.KeepFor(time.Hour), 9}, "expired": {yoke.KeepFor(0), 0}, "both": {yoke.KeepLastFor(3, time.Hour), 3},
		} {
			e := e.with(name, yoke.RemoveOnComplete(rule.Retention), yoke.RemoveOnFail(rule.Retention))
			e.fill(18)
			w := e.work(yoke.WorkerConfig{Concurrency: 6, RemoveOnFail: yoke.KeepNone()}, func(ctx context.Context, j *job) error {
				OK(e, j.Log(ctx, "line"))
				return []error{nil, errBoom}[j.Data%2]
			})
			var keys []string
			for range 18 {
				id := Receive(e, w.ends).ID
				keys = append(keys, e.key(id), e.key(id+":logs"), e.key(id+":lock"))
			}
			e.counts(yoke.Counts{Completed: rule.left, Failed: rule.left})
			Equal(e, name+": keys", int(e.rdb.Exists(ctx, keys...).Val()), 4*rule.left)
		}
	})
}

func TestWorkersRetentionCoversJobsWithNone(t *testing.T) {
	each(t, func(e *env) {
		e.add(0)
		e.with("jobs", yoke.RemoveOnComplete(yoke.KeepNone())).finish(nil)
		e.counts(yoke.Counts{})
	})
}

func TestBadJobsDoNotBlockTheOthers(t *testing.T) {
	each(t, func(e *env) {
		e.fill(6, yoke.Attempts(3))
		e.rdb.HSet(ctx, e.key("1"), "data", `"secret-payload"`)
		e.rdb.HSet(ctx, e.key("2"), "data", `{not json`)
		e.rdb.HSet(ctx, e.key("3"), "opts", `{not json`)
		e.rdb.Del(ctx, e.key("4"))
		e.rdb.HSet(ctx, e.key("5"), "opts", `{"removeOnComplete":null,"attempts":"x","backoff":[]}`, "ats", "1.5", "atm", "x")
		e.rdb.RPush(ctx, e.key("wait"), "0:123")
		var log Log
		var ran atomic.Int32
		w := e.work(yoke.WorkerConfig{Logger: log.Logger()}, func(context.Context, *job) error {
			ran.Add(1)
			return nil
		})
		w.expect(yoke.EndFailed, yoke.EndFailed, yoke.EndFailed, yoke.EndCompleted, yoke.EndCompleted)
		Equal(e, "handler calls", ran.Load(), 2)
		e.counts(yoke.Counts{Completed: 2, Failed: 3})
		j, err := e.q.Job(ctx, "1")
		Fails(e, err, "cannot decode")
		Contains(e, j.FailedReason, "cannot decode the job's data")
		Contains(e, log.String(), `job \"4\": `+yoke.ErrVanished.Error())
		Equal(e, "errors", len(w.errors), 4)
		if strings.Contains(log.String(), "secret-payload") {
			e.Error("the payload is in the log")
		}
	})
}

func TestLongJobKeepsItsLock(t *testing.T) {
	each(t, func(e *env) {
		id := e.add(0)
		w := e.work(yoke.WorkerConfig{Concurrency: 2, LockDuration: time.Second, StalledInterval: 50 * time.Millisecond},
			func(ctx context.Context, _ *job) error {
				select {
				case <-ctx.Done():
				case <-time.After(1500 * time.Millisecond):
				}
				return context.Cause(ctx)
			})
		w.completes(1)
		Equal(e, "starts", e.job(id).AttemptsStarted, 1)
	})
}

func TestLostLockCancelsTheHandler(t *testing.T) {
	each(t, func(e *env) {
		started, causes := make(chan string, 1), make(chan error, 1)
		w := e.work(yoke.WorkerConfig{LockDuration: time.Second, StalledInterval: 20 * time.Millisecond}, func(ctx context.Context, j *job) error {
			if j.Stalls > 0 {
				return nil
			}
			return blocking(started, causes)(ctx, j)
		})
		e.add(0)
		e.rdb.Del(ctx, e.key(Receive(e, started)+":lock"))
		Is(e, Receive(e, causes), yoke.ErrLockLost)
		Is(e, Receive(e, w.errors), yoke.ErrLockLost)
		w.completes(1)
		Equal(e, "further errors", len(w.errors), 0)
		Equal(e, "attempts", e.job("1").AttemptsMade, 1)
	})
}

func TestStalledJobsAreRecoveredAndThenFailed(t *testing.T) {
	each(t, func(e *env) {
		cfg := yoke.WorkerConfig{LockDuration: 10 * time.Millisecond, StalledInterval: 10 * time.Millisecond}
		id := e.add(0, yoke.Attempts(9))
		var claims []*yoke.Claim[int]
		Eventually(e, "the job has failed", func() bool {
			if claim, err := e.q.Claim(ctx, cfg); err == nil {
				claims = append(claims, claim)
			}
			if Must(e.q.State(ctx, id)) == yoke.StateActive && len(claims) == 2 {
				cfg.LockDuration = time.Minute // The claim that fails it needs time to.
			}
			return Must(e.q.State(ctx, id)) == yoke.StateFailed
		})
		Equal(e, "runs", len(claims), 2)
		Equal(e, "reason", e.job(id).FailedReason, "job stalled more than allowable limit")
		Is(e, Err(claims[0].Finish(ctx, nil)), yoke.ErrLockLost)
		Is(e, claims[1].Renew(ctx), yoke.ErrLockLost)
	})
}

func TestMaxStartedAttempts(t *testing.T) {
	each(t, func(e *env) {
		e.add(0)
		w := e.work(yoke.WorkerConfig{MaxStartedAttempts: 2}, func(context.Context, *job) error { return yoke.Snooze(0) })
		Fails(e, w.expect(yoke.EndRequeued, yoke.EndRequeued, yoke.EndFailed).Err, "job started more than allowable limit")
	})
}

func TestShutdownLetsHandlersFinish(t *testing.T) {
	each(t, func(e *env) {
		started, release := make(chan bool), make(chan bool)
		e.fill(2)
		runCtx, cancel := context.WithCancel(ctx)
		w := Must(yoke.NewWorker(e.rdb, e.c, func(ctx context.Context, _ *job) error {
			started <- true
			<-release
			return ctx.Err()
		}, yoke.WorkerConfig{}))
		done := make(chan error)
		go func() { done <- w.Run(runCtx) }()
		Receive(e, started)
		Fails(e, w.Run(ctx), "already running")
		cancel()
		close(release)
		OK(e, Receive(e, done))
		e.counts(yoke.Counts{Completed: 1, Waiting: 1})
	})
}

func TestShutdownHandsJobsBack(t *testing.T) {
	each(t, func(e *env) {
		started, causes, release := make(chan string, 2), make(chan error, 1), make(chan bool)
		defer close(release)
		e.fill(2)
		w := e.work(yoke.WorkerConfig{Concurrency: 2, ShutdownGrace: time.Millisecond}, func(ctx context.Context, j *job) error {
			if j.Data == 0 {
				return blocking(started, causes)(ctx, j)
			}
			started <- j.ID
			<-release
			return nil
		})
		Receive(e, started)
		Receive(e, started)
		OK(e, w.stop())
		Is(e, Receive(e, causes), yoke.ErrShutdown)
		Fails(e, Receive(e, w.errors), "ignores its context")
		e.counts(yoke.Counts{Waiting: 2})
		for _, j := range Collect(e.q.Jobs(ctx, yoke.StateWaiting)) {
			Equal(e, "counters", []int{j.AttemptsMade, j.Stalls}, []int{0, 0})
		}
	})
}

func TestStopsAtRandomMomentsRunEachJobOnce(t *testing.T) {
	each(t, func(e *env) {
		const jobs = 1000
		e.fill(jobs, yoke.RemoveOnComplete(yoke.KeepNone()))
		var runs [jobs]atomic.Int32
		var left atomic.Int32
		var cancel atomic.Value
		w := Must(yoke.NewWorker(e.rdb, e.c, func(_ context.Context, j *job) error {
			if runs[j.Data].Add(1); left.Add(-1) == 0 {
				cancel.Load().(context.CancelFunc)()
			}
			return nil
		}, yoke.WorkerConfig{Concurrency: 20}))
		random := rand.New(rand.NewPCG(1, 2))
		for waiting := jobs; waiting > 0; {
			runCtx, stop := context.WithCancel(ctx)
			cancel.Store(stop)
			left.Store(int32(min(waiting, 1+random.IntN(150))))
			OK(e, w.Run(runCtx))
			counts := Must(e.q.Counts(ctx))
			Equal(e, "active after a stop", counts.Active, 0)
			waiting = counts.Waiting
		}
		for i := range runs {
			Equal(e, "runs", runs[i].Load(), 1)
		}
	})
}

func TestSlowHandlerHoldsUpNoOtherJob(t *testing.T) {
	each(t, func(e *env) {
		e.fill(30)
		release := make(chan bool)
		w := e.work(yoke.WorkerConfig{Concurrency: 2}, func(_ context.Context, j *job) error {
			if j.Data == 0 {
				<-release
			}
			return nil
		})
		w.completes(29)
		close(release)
		w.completes(1)
	})
}

func TestJobThatBlocksAmongQuickOnesHoldsUpNone(t *testing.T) {
	each(t, func(e *env) {
		e.fill(400)
		release := make(chan bool)
		w := e.work(yoke.WorkerConfig{Concurrency: 10}, func(_ context.Context, j *job) error {
			if j.Data%100 == 91 {
				<-release
			}
			return nil
		})
		w.completes(396)
		close(release)
		w.completes(4)
	})
}

func TestPauseTheQueue(t *testing.T) {
	each(t, func(e *env) {
		for list, options := range map[string][]yoke.QueueOption{"paused": nil, "wait": {yoke.WithoutBullMQ5()}} {
			e := e.with(list + "-list")
			e.q = Must(yoke.NewQueue(e.rdb, e.c, options...))
			e.add(1)
			OK(e, e.q.Pause(ctx))
			e.add(2)
			e.noJob()
			Equal(e, "ids in "+list, e.rdb.LRange(ctx, e.key(list), 0, -1).Val(), []string{"2", "1"})
			Equal(e, "paused", Must(e.q.Settings(ctx)).Paused, true)
			e.counts(yoke.Counts{Waiting: 2})
			w := e.work(yoke.WorkerConfig{}, succeed)
			OK(e, e.q.Resume(ctx))
			Equal(e, "order", []string{w.expect(yoke.EndCompleted).ID, w.expect(yoke.EndCompleted).ID}, []string{"1", "2"})
		}
	})
}

func TestResumeJoinsBothLists(t *testing.T) {
	each(t, func(e *env) {
		e.fill(2)
		OK(e, e.q.Pause(ctx))
		e.add(2)
		e.rdb.LMove(ctx, e.key("paused"), e.key("wait"), "left", "left") // Where BullMQ 6 would have put it.
		OK(e, e.q.Resume(ctx))
		Equal(e, "wait", e.rdb.LRange(ctx, e.key("wait"), 0, -1).Val(), []string{"3", "2", "1"})
	})
}

func TestPauseAndResizeOneWorker(t *testing.T) {
	each(t, func(e *env) {
		var together sync.WaitGroup
		w := e.work(yoke.WorkerConfig{}, func(_ context.Context, j *job) error {
			if j.Name == "job" {
				together.Done()
				together.Wait()
			}
			return nil
		})
		Must(e.q.Add(ctx, "first", 0))
		w.completes(1)
		OK(e, w.Pause(ctx))
		together.Add(3)
		e.fill(3)
		OK(e, w.SetConcurrency(3))
		Fails(e, w.SetConcurrency(0), "between")
		e.counts(yoke.Counts{Waiting: 3, Completed: 1})
		w.Resume()
		w.completes(3)
	})
}

func TestGlobalConcurrencyIsExact(t *testing.T) {
	each(t, func(e *env) {
		OK(e, e.q.SetConcurrency(ctx, 3))
		e.fill(60)
		var p peak
		done := make(chan bool, 60)
		for range 2 {
			e.work(yoke.WorkerConfig{Concurrency: 20}, func(context.Context, *job) error {
				defer p.enter()()
				time.Sleep(time.Millisecond) // The work itself.
				done <- true
				return nil
			})
		}
		for range 60 {
			Receive(e, done)
		}
		defer p.enter()()
		if p.most > 4 || p.most < 2 {
			e.Errorf("%d ran at once", p.most)
		}
	})
}

func TestRateLimitsAreExact(t *testing.T) {
	each(t, func(e *env) {
		e.fill(20)
		w := e.work(yoke.WorkerConfig{Concurrency: 50, RateLimit: yoke.RateLimit{Max: 7, Per: time.Hour}}, succeed)
		w.completes(7)
		OK(e, w.stop())
		e.counts(yoke.Counts{Waiting: 13, Completed: 7})

		OK(e, e.q.SetRateLimit(ctx, yoke.RateLimit{Max: 8, Per: time.Hour}))
		e.finish(nil)
		e.noJob()
		if s := Must(e.q.Settings(ctx)); s.LimitedFor < 59*time.Minute || s.RateLimit.Max != 8 {
			e.Errorf("settings %+v", s)
		}
		OK(e, e.q.SetRateLimit(ctx, yoke.RateLimit{}))
		OK(e, e.q.LimitFor(ctx, time.Hour))
		e.noJob()
		OK(e, e.q.LimitFor(ctx, 0))
		e.work(yoke.WorkerConfig{Concurrency: 50, RateLimit: yoke.RateLimit{Max: 5, Per: 10 * time.Millisecond}}, succeed).completes(12)
	})
}

func TestMetricsAndWorkers(t *testing.T) {
	each(t, func(e *env) {
		e.rdb.HSet(ctx, e.key("metrics:completed"), "count", 5, "prevCount", 3, "prevTS", time.Now().Add(-time.Hour).UnixMilli())
		e.fill(4)
		e.work(yoke.WorkerConfig{Concurrency: 4, MetricsMinutes: 3, Name: "a:w:b"}, succeed).completes(4)
		m := Must(e.q.Metrics(ctx, yoke.StateCompleted))
		if m.Total != 9 || len(m.PerMinute) != 3 {
			e.Errorf("metrics %+v", m)
		}
		if !e.diagnosable {
			Is(e, Err(e.q.Workers(ctx)), yoke.ErrUnsupported)
			return
		}
		Eventually(e, "the worker shows", func() bool { return len(Must(e.q.Workers(ctx))) == 1 })
		Equal(e, "name", Must(e.q.Workers(ctx))[0].Name, "a:w:b")
	})
}

func TestHooks(t *testing.T) {
	each(t, func(e *env) {
		var labels []string
		hooks := yoke.Hooks{
			AroundAdd: func(ctx context.Context, adds []yoke.Addition, next func(context.Context) error) error {
				adds[0].TraceContext = "trace"
				_ = next(ctx)
				labels = append(labels, adds[0].Result.Label())
				return nil // A hook cannot hide a refusal.
			},
			AroundJob: func(ctx context.Context, j *yoke.RawJob, next func(context.Context) error) error {
				return fmt.Errorf("%s %s: %w", j.TraceContext, j.Data, next(ctx))
			},
		}
		e.q = Must(yoke.NewQueue(e.rdb, e.c, yoke.WithHooks(hooks)))
		e.add(7, yoke.JobID("a"))
		Is(e, Err(e.q.Add(ctx, "job", 0, yoke.JobID("a"))), yoke.ErrDuplicate)
		Is(e, Err(e.q.Add(ctx, "job", 0, yoke.JobID("a:b"))), yoke.ErrInvalidJobID) // yokevet:ignore
		Equal(e, "labels", labels, []string{"added", "duplicate", "invalid"})
		w := e.work(yoke.WorkerConfig{Hooks: []yoke.Hooks{hooks}}, func(context.Context, *job) error { panic("oops") })
		Fails(e, w.expect(yoke.EndFailed).Err, "trace 7: panic: oops")

		lazy := yoke.Hooks{AroundAdd: func(context.Context, []yoke.Addition, func(context.Context) error) error { return nil }}
		Fails(e, Err(Must(yoke.NewQueue(e.rdb, e.c, yoke.WithHooks(lazy))).Add(ctx, "job", 0)), "nothing was added")
	})
}

func TestOddNumbersFromNodeBreakNoLimit(t *testing.T) {
	each(t, func(e *env) {
		e.fill(9, yoke.Priority(1))
		e.rdb.HSet(ctx, e.key("meta"), "max", 2.5, "duration", 3600000.5)
		w := e.work(yoke.WorkerConfig{Concurrency: 2}, succeed)
		w.completes(3)
		OK(e, w.stop())
		e.counts(yoke.Counts{Prioritized: 6, Completed: 3})
	})
}
