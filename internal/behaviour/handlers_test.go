package behaviour

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

type loopError struct{}

func (*loopError) Error() string     { return "loop" }
func (e *loopError) Unwrap() []error { return []error{e} }

type rudeError struct{}

func (rudeError) Error() string { return "rude" }
func (rudeError) Is(error) bool { panic("no") }

func TestNoErrorValueKillsAWorker(t *testing.T) {
	each(t, func(e *env) {
		var nilError *url.Error
		errs := []error{nilError, fmt.Errorf("wrapped: %w", nilError), yoke.Unrecoverable(nilError), &loopError{}, rudeError{}}
		reasons := []string{"nil *url.Error", "panics", "panics", "wraps itself", "panics"}
		check := func(end yoke.JobEnd, q *env) {
			j := q.job(end.ID)
			Contains(e, j.FailedReason, reasons[j.Data])
		}
		batches, manual := e.with("batches"), e.with("manual")
		for _, q := range []*env{e, batches, manual} {
			q.fill(len(errs))
		}
		w := e.work(yoke.WorkerConfig{}, func(_ context.Context, j *job) error { return errs[j.Data] })
		b := batches.start(yoke.WorkerConfig{}, func(cfg yoke.WorkerConfig) (*yoke.Worker[int], error) {
			return yoke.NewBatchWorker(e.rdb, batches.c, func(_ context.Context, jobs []*job) error {
				return yoke.JobErrors{jobs[0].ID: errs[jobs[0].Data]}
			}, yoke.Batch{Size: 1, Wait: time.Millisecond}, cfg)
		})
		for _, err := range errs {
			check(w.expect(yoke.EndFailed), e)
			check(b.expect(yoke.EndFailed), batches)
			check(manual.finish(err), manual)
		}
	})
}

type rudeHandler struct{ slog.Handler }

func (rudeHandler) Enabled(context.Context, slog.Level) bool  { return true }
func (rudeHandler) Handle(context.Context, slog.Record) error { panic("logger") }
func (h rudeHandler) WithAttrs([]slog.Attr) slog.Handler      { return h }

func TestNoCallbackKillsAWorker(t *testing.T) {
	each(t, func(e *env) {
		for name, misbehave := range map[string]func(){"panic": func() { panic("callback") }, "exit": runtime.Goexit} {
			q := e.with(name, yoke.Attempts(2), yoke.CustomBackoff("mine", 0))
			q.fill(2)
			reported, ends := make(chan error, 100), make(chan yoke.JobEnd, 100)
			Run(e, Must(yoke.NewWorker(e.rdb, q.c, func(context.Context, *job) error { return errBoom }, yoke.WorkerConfig{
				Logger:  slog.New(rudeHandler{}),
				OnError: func(err error) { reported <- err; misbehave() },
				Backoff: func(yoke.FailedAttempt) time.Duration { misbehave(); return 0 },
				Hooks:   []yoke.Hooks{{AfterJob: func(yoke.JobEnd) { misbehave() }}, {AfterJob: func(end yoke.JobEnd) { ends <- end }}},
			})).Run)
			for range 4 {
				Receive(e, ends)
			}
			q.counts(yoke.Counts{Failed: 2})
			Fails(e, Receive(e, reported), "backoff strategy")
			Fails(e, Receive(e, reported), "AfterJob")
		}
	})
}

func TestReasonsAndTracesAreCut(t *testing.T) {
	each(t, func(e *env) {
		id := e.add(0, yoke.Attempts(12))
		for range 12 {
			e.finish(errors.New("start " + strings.Repeat("é", 100_000) + " end"))
		}
		j := e.job(id)
		Contains(e, j.FailedReason, "start é", "[cut from 200010 bytes]", "é end")
		if len(j.FailedReason) > 16<<10 || !utf8.ValidString(j.FailedReason) || len(j.Stacktrace) != 8 {
			e.Errorf("the reason has %d bytes, and there are %d traces", len(j.FailedReason), len(j.Stacktrace))
		}
	})
}

func TestTimeoutIsADeadline(t *testing.T) {
	each(t, func(e *env) {
		await := func(ctx context.Context) error {
			_, hasDeadline := ctx.Deadline()
			<-ctx.Done()
			Equal(e, "it has a deadline", hasDeadline, true)
			Is(e, ctx.Err(), context.DeadlineExceeded)
			Is(e, context.Cause(ctx), yoke.ErrTimeout)
			return errBoom
		}
		batches := e.with("batches")
		e.add(0, yoke.Timeout(5*time.Millisecond))
		batches.fill(2, yoke.Timeout(5*time.Millisecond))
		w := e.work(yoke.WorkerConfig{}, func(ctx context.Context, j *job) error { _ = await(j.Context()); return await(ctx) })
		b := batches.start(yoke.WorkerConfig{}, func(cfg yoke.WorkerConfig) (*yoke.Worker[int], error) {
			return yoke.NewBatchWorker(e.rdb, batches.c, func(ctx context.Context, _ []*job) error { return await(ctx) }, yoke.Batch{Size: 2, Wait: time.Hour}, cfg)
		})
		for _, w := range []*running{w, b, b} {
			end := w.expect(yoke.EndFailed)
			Is(e, end.Err, yoke.ErrTimeout)
			Is(e, end.Err, errBoom)
			Equal(e, "reason", w.e.job(end.ID).FailedReason, "job timed out after 5ms: "+errBoom.Error())
		}
	})
}

// The order is that of the manual: what is stored with the job, then the worker's, then its contract's.
func TestWhichTimeoutApplies(t *testing.T) {
	each(t, func(e *env) {
		limited := e.with("jobs", yoke.Timeout(2*time.Hour))
		limit := func(producer *env, worker time.Duration, options ...yoke.JobOption) (left time.Duration) {
			producer.add(0, options...)
			Must(Must(limited.q.Claim(ctx, yoke.WorkerConfig{Timeout: worker})).Run(ctx, func(ctx context.Context, _ *job) error {
				deadline, _ := ctx.Deadline()
				left = time.Until(deadline).Round(time.Hour)
				return nil
			}))
			return left
		}
		Equal(e, "the job's own", limit(limited, 3*time.Hour, yoke.Timeout(time.Hour)), time.Hour)
		Equal(e, "its producer's contract's", limit(limited, 3*time.Hour), 2*time.Hour)
		Equal(e, "the worker's", limit(e, 3*time.Hour), 3*time.Hour)
		Equal(e, "the worker's contract's", limit(e, 0), 2*time.Hour)
	})
}

func TestWritesOfAnOldAttemptAreRefused(t *testing.T) {
	each(t, func(e *env) {
		replace := opts{yoke.JobID("x"), yoke.OnDuplicate(yoke.ReplaceIfFinished)}
		e.rdb.HIncrBy(ctx, e.key(e.add(1, replace...)), "timestamp", -1)
		read, old := e.job("x"), e.claim().Job
		e.loseLock("x")
		e.finish(nil)
		e.add(2, replace...)
		for j, want := range map[*job]error{old: yoke.ErrLockLost, read: yoke.ErrNotFound} {
			for _, err := range []error{j.UpdateData(ctx, 9), j.UpdateProgress(ctx, 9), j.Log(ctx, "line"), j.TrimLogs(ctx, 0)} {
				Is(e, err, want)
			}
		}
		Equal(e, "the new job", []any{e.job("x").Data, e.job("x").Progress, len(Collect(e.q.Logs(ctx, "x")))}, []any{2, json.RawMessage(nil), 0})
	})
}

func TestUpdateDataKeepsFieldsThatTheTypeLacks(t *testing.T) {
	each(t, func(e *env) {
		type line struct {
			SKU string `json:"sku"`
		}
		type order struct {
			Step   int
			Cursor string `json:"cursor,omitempty"`
			Lines  []line `json:"lines"`
		}
		id := e.add(0)
		e.rdb.HSet(ctx, e.key(id), "data", `{"step":1,"cursor":"c","trace":9007199254740993,"lines":[{"sku":"a","n":1},{"sku":"b","n":2}]}`)
		j := Must(Must(yoke.NewQueue(e.rdb, Must(yoke.NewContract[order](e.prefix, "jobs")))).Claim(ctx, yoke.WorkerConfig{})).Job
		j.Data.Lines[1].SKU = "c"
		OK(e, j.UpdateData(ctx, order{Step: 2, Lines: j.Data.Lines}))
		Equal(e, "data", e.inspector.HGet(ctx, e.key(id), "data").Val(), `{"lines":[{"sku":"a","n":1},{"n":2,"sku":"c"}],"step":2,"trace":9007199254740993}`)
		OK(e, j.UpdateData(ctx, order{Step: 3, Lines: j.Data.Lines[1:]}))
		Equal(e, "data", e.inspector.HGet(ctx, e.key(id), "data").Val(), `{"lines":[{"n":2,"sku":"c"}],"step":3,"trace":9007199254740993}`)
	})
}

func TestJobIsSafeForConcurrentUse(t *testing.T) {
	each(t, func(e *env) {
		id := e.add(0)
		e.work(yoke.WorkerConfig{}, func(ctx context.Context, j *job) error {
			var parts sync.WaitGroup
			for range 8 {
				parts.Go(func() {
					Must(0, errors.Join(j.UpdateProgress(ctx, 1), j.UpdateData(ctx, 2), j.SetResult(3), j.Log(ctx, "line")))
				})
			}
			parts.Wait()
			return nil
		}).completes(1)
		j := e.job(id)
		Equal(e, "job", []any{string(j.Progress), j.Data, string(j.Result), len(Collect(e.q.Logs(ctx, id)))}, []any{"1", 2, "3", 8})
	})
}

func TestHookMayChangeTheDataThatTheHandlerGets(t *testing.T) {
	each(t, func(e *env) {
		id := e.add(1)
		end := e.work(yoke.WorkerConfig{Hooks: []yoke.Hooks{{AroundJob: func(ctx context.Context, j *yoke.RawJob, next func(context.Context) error) error {
			j.Data = json.RawMessage("2")
			return next(ctx)
		}}}}, func(_ context.Context, j *job) error { return j.SetResult(j.Data) }).expect(yoke.EndCompleted)
		Equal(e, "what the handler got, and what is stored", []any{string(end.Result), e.job(id).Data}, []any{"2", 1})

		renaming := Must(yoke.NewQueue(e.rdb, e.c, yoke.WithHooks(yoke.Hooks{AroundAdd: func(ctx context.Context, adds []yoke.Addition, next func(context.Context) error) error {
			adds[0].Name = "other"
			return next(ctx)
		}})))
		Fails(e, Err(renaming.Add(ctx, "job", 0)), "changed a job's Queue or Name")
	})
}

func TestDecodeSeesUpdatedData(t *testing.T) {
	each(t, func(e *env) {
		type mixed struct{ yoke.Mixed }
		q, kind := Must(yoke.NewQueue(e.rdb, Must(yoke.NewContract[mixed](e.prefix, "mixed")))), yoke.NewKind[mixed, int, int]("kind")
		j := Must(q.Job(ctx, Must(kind.Add(ctx, q, 1)).ID))
		OK(e, j.UpdateData(ctx, kind.Job(2).Data))
		typed := Must(kind.Decode(j))
		Equal(e, "data", typed.Data, 2)
		OK(e, typed.UpdateData(ctx, 3))
		Equal(e, "data", Must(kind.Decode(j)).Data, 3)
	})
}

func TestResultThatWouldNotBeStoredIsRefused(t *testing.T) {
	each(t, func(e *env) {
		Fails(e, e.job(e.add(0)).SetResult(1), "running attempt")
		claim := e.claim()
		Must(claim.Finish(ctx, nil))
		Fails(e, claim.Job.SetResult(1), "running attempt")
	})
}

func TestClaimRunPassesItsContextOn(t *testing.T) {
	each(t, func(e *env) {
		type key string
		e.add(0)
		claim := Must(e.q.Claim(context.WithValue(ctx, key("claim"), 1), yoke.WorkerConfig{}))
		Must(claim.Run(context.WithValue(ctx, key("run"), 2), func(ctx context.Context, _ *job) error {
			Equal(e, "values", []any{ctx.Value(key("claim")), ctx.Value(key("run"))}, []any{1, 2})
			return nil
		}))
	})
}

func TestOptionsThatWouldBeMisreadAreRefused(t *testing.T) {
	each(t, func(e *env) {
		Fails(e, Err(e.q.Add(ctx, "job", 0, yoke.LIFO(true), yoke.Priority(1))), "LIFO has no effect")
		Fails(e, Err(e.with("ranked", yoke.Priority(1)).q.Add(ctx, "job", 0, yoke.LIFO(true))), "LIFO has no effect")
		Fails(e, Err(yoke.NewContract[int](e.prefix, "both", yoke.LIFO(true), yoke.Priority(1))), "LIFO has no effect")
		e.with("stack", yoke.LIFO(true)).add(0, yoke.Priority(1))

		// A file that BullMQ takes must open.
		var log Log
		shared := Must(yoke.ParseContract[int]([]byte(`{"name": "a", "prefix": "{b}", "defaultJobOptions": {"lifo": true, "priority": 1}}`), nil))
		Must(yoke.NewQueue(e.rdb, shared, yoke.WithLogger(log.Logger())))
		Contains(e, log.String(), "lifo has no effect")

		Fails(e, Err(yoke.NewWorker(e.rdb, e.c, succeed, yoke.WorkerConfig{ShutdownGrace: 30000})), "ShutdownGrace", "unit") // yokevet:ignore
	})
}
