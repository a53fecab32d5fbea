package behaviour

import (
	"context"
	"fmt"
	"runtime"
	"strings"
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
			Equal(e, name+": keys", int(e.inspector.Exists(ctx, keys...).Val()), 4*rule.left)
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
		// The two misfits use all their attempts. Options that cannot be read allow one.
		ends := map[yoke.Ending]int{}
		for range 9 {
			ends[Receive(e, w.ends).Ending]++
		}
		Equal(e, "ends", ends, map[yoke.Ending]int{yoke.EndRetried: 4, yoke.EndFailed: 3, yoke.EndCompleted: 2})
		Equal(e, "handler calls", ran.Load(), 2)
		e.counts(yoke.Counts{Completed: 2, Failed: 3})
		j, err := e.q.Job(ctx, "1")
		Fails(e, err, "does not fit")
		Contains(e, j.FailedReason, "does not fit")
		Contains(e, log.String(), `job \"4\": `+yoke.ErrVanished.Error())
		Equal(e, "errors", len(w.errors), 8)
		if strings.Contains(log.String(), "secret-payload") {
			e.Error("the payload is in the log")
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
