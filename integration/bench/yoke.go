package main

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

// bench is yoke's side of a workload. node/bench.js mirrors it.
type bench struct {
	*workload
	rdb       *redis.Client
	contract  yoke.Contract[payload]
	q         *yoke.Queue[payload]
	payloadOf func(int) payload
}

const (
	flowSize  = 500
	flowDepth = 20
	lookups   = 100
)

func spreadDelay(i int) time.Duration { return time.Hour + time.Duration(i%1000)*time.Second }

func prepareYoke(w *workload) timed {
	slog.SetDefault(Quiet)
	b := &bench{workload: w, rdb: redis.NewClient(&redis.Options{Addr: w.Addr}), payloadOf: w.payloads()}
	b.contract = Must(yoke.NewContract[payload]("bull", "bench", b.defaults()...))
	if w.Groups > 0 {
		groups := yoke.Groups{By: "tenant", Ordered: true}
		if w.Feature == "capped" {
			groups = yoke.Groups{By: "tenant", Concurrency: 10}
		}
		b.contract = Must(b.contract.WithGroups(groups))
	}
	b.q = Must(yoke.NewQueue(b.rdb, b.contract))
	Must(b.q.Counts(ctx))

	switch w.Kind {
	case "add":
		return w.inParallel(func(i int) {
			if _, err := b.q.Add(ctx, "job", b.payloadOf(i), b.options(i)...); !errors.Is(err, yoke.ErrDuplicate) {
				Must(0, err)
			}
		})
	case "through":
		return func() (int, float64) {
			tick, done := countdown(w.Jobs)
			b.start(b.handle, tick)
			w.inParallel(func(i int) { Must(b.q.Add(ctx, "job", b.payloadOf(i))) })()
			<-done
			return w.Jobs, 0
		}
	case "steady":
		b.start(func(ctx context.Context, job *yoke.Job[payload]) error {
			noteWait(job.Data.ID)
			return b.handle(ctx, job)
		}, func() {})
		return func() (int, float64) {
			b.addSteadily()
			b.awaitFleet()
			return w.Jobs, 0
		}
	case "bulk", "flows":
		return func() (int, float64) { return b.fill(), 0 }
	case "schedulers":
		return w.inParallel(b.schedule)
	case "process":
		return b.prepareProcess()
	case "pickup", "lateness":
		began, delay := make(chan time.Time, 1), map[string]time.Duration{"lateness": 30 * time.Millisecond}[w.Kind]
		b.start(func(context.Context, *yoke.Job[payload]) error {
			began <- time.Now()
			return nil
		}, func() {})
		return latencies(w.Jobs, delay, func() { Must(b.q.Add(ctx, "job", b.payloadOf(0), yoke.Delay(delay))) }, began)
	case "await":
		b.start(b.handle, func() {})
		return w.inParallel(func(i int) { Must(yoke.Await[any](ctx, b.q, Must(b.q.Add(ctx, "job", b.payloadOf(i))).ID)) })
	}
	return b.prepareAdmin()
}

func (b *bench) defaults() []yoke.DefaultOption {
	switch b.Feature {
	case "keep all":
		return nil
	case "retention by count":
		return []yoke.DefaultOption{yoke.RemoveOnComplete(yoke.KeepLast(1000))}
	case "retention by age":
		return []yoke.DefaultOption{yoke.RemoveOnComplete(yoke.KeepFor(100 * time.Millisecond))}
	case "retries":
		return []yoke.DefaultOption{yoke.RemoveOnComplete(yoke.KeepNone()), yoke.Attempts(2)}
	case "timeouts":
		return []yoke.DefaultOption{yoke.RemoveOnComplete(yoke.KeepNone()), yoke.Timeout(time.Minute)}
	}
	return []yoke.DefaultOption{yoke.RemoveOnComplete(yoke.KeepNone())}
}

func (b *bench) options(i int) []yoke.JobOption {
	rule := yoke.Deduplication{ID: strconv.Itoa(i % 2000)}
	switch b.Feature {
	case "custom ids":
		return []yoke.JobOption{yoke.JobID("job-" + strconv.Itoa(i))}
	case "duplicates":
		return []yoke.JobOption{yoke.JobID("job-" + rule.ID)}
	case "priorities":
		return []yoke.JobOption{yoke.Priority(1 + i%10)}
	case "delays":
		return []yoke.JobOption{yoke.Delay(spreadDelay(i))}
	case "due at once":
		return []yoke.JobOption{yoke.Delay(time.Hour)}
	case "deduplication":
		if b.Kind == "process" {
			rule.ID = strconv.Itoa(i)
		}
	case "deduplication with ttl":
		rule.TTL = time.Hour
	case "deduplication with extend":
		rule.TTL = time.Hour
		rule.Extend = true
	case "deduplication with replace":
		return []yoke.JobOption{yoke.Deduplicate(yoke.Deduplication{ID: rule.ID, Replace: true}), yoke.Delay(time.Hour)}
	case "deduplication with reschedule":
		return []yoke.JobOption{yoke.Deduplicate(yoke.Deduplication{ID: rule.ID, Reschedule: true}), yoke.Delay(time.Hour)}
	case "deduplication with keepLastIfActive":
		rule.KeepLastIfActive = true
	default:
		return nil
	}
	return []yoke.JobOption{yoke.Deduplicate(rule)}
}

func (b *bench) job(i int) yoke.BulkJob[payload] {
	return yoke.BulkJob[payload]{Name: "job", Data: b.payloadOf(i), Options: b.options(i)}
}

func (b *bench) schedule(i int) {
	Must(b.q.UpsertScheduler(ctx, "s"+strconv.Itoa(i), yoke.Schedule{Every: time.Hour}, b.job(i)))
}

// fill adds the workload's jobs.
func (b *bench) fill() int {
	for i := 0; i < b.Jobs; {
		var children []yoke.Flow
		switch b.Feature {
		case "schedulers":
			b.schedule(i)
			i++
		case "wide flows":
			for range flowSize - 1 {
				children = append(children, b.contract.Flow(b.job(i)))
			}
			i += len(Must(b.q.AddFlow(ctx, b.job(i), children...)))
		case "deep flows":
			for range flowDepth - 1 {
				children = []yoke.Flow{b.contract.Flow(b.job(i), children...)}
			}
			i += len(Must(b.q.AddFlow(ctx, b.job(i), children...)))
		default:
			jobs := make([]yoke.BulkJob[payload], min(1000, b.Jobs-i, 1+2_000_000/b.Bytes))
			for k := range jobs {
				jobs[k] = b.job(i + k)
			}
			i += len(Must(b.q.AddBulk(ctx, jobs)))
		}
	}
	return b.Jobs
}

var errFirstAttempt = errors.New("first attempt")

func (b *bench) handle(ctx context.Context, job *yoke.Job[payload]) error {
	switch {
	case b.Feature == "progress and logs":
		return errors.Join(job.UpdateProgress(ctx, 50), job.Log(ctx, "half way"))
	case b.Feature == "retries" && job.AttemptsMade == 0:
		return errFirstAttempt
	}
	b.work()
	return nil
}

func (b *bench) prepareProcess() timed {
	if b.Fills {
		b.fill()
	}
	if b.Feature == "due at once" {
		delayed := "bull:bench:delayed"
		Must(b.rdb.ZUnionStore(ctx, delayed, &redis.ZStore{Keys: []string{delayed}, Weights: []float64{0}}).Result())
	}
	return func() (int, float64) {
		tick, done := countdown(b.Jobs)
		b.start(b.handle, tick)
		if b.Processes == 1 {
			<-done
		} else {
			b.awaitFleet()
		}
		return b.Jobs, 0
	}
}

// start runs a worker, which calls finished once Redis has each job as finished.
func (b *bench) start(h yoke.Handler[payload], finished func()) {
	cfg := yoke.WorkerConfig{Concurrency: b.Concurrency, Hooks: append(b.hooks(), yoke.Hooks{AfterJob: func(end yoke.JobEnd) {
		if end.Ending != yoke.EndRetried {
			finished()
		}
	}})}
	var worker interface{ Run(context.Context) error }
	switch b.Feature {
	case "rate limit":
		cfg.RateLimit = yoke.RateLimit{Max: 1_000_000, Per: time.Second}
	case "batches":
		cfg.Concurrency /= 25
		worker = Must(yoke.NewBatchWorker(b.rdb, b.contract, func(context.Context, []*yoke.Job[payload]) error { return nil },
			yoke.Batch{Size: 25, Wait: time.Millisecond}, cfg))
	case "kinds":
		type mixed struct{ yoke.Mixed }
		route := yoke.NewKind[mixed, payload, any]("job").Handle(func(ctx context.Context, job *yoke.Job[payload]) (any, error) { return nil, h(ctx, job) })
		worker = Must(yoke.NewWorker(b.rdb, Must(yoke.NewContract[mixed]("bull", "bench")), Must(yoke.Dispatch(route)), cfg))
	}
	if worker == nil {
		worker = Must(yoke.NewWorker(b.rdb, b.contract, h, cfg))
	}
	go func() { Must(0, worker.Run(ctx)) }()
}

func (b *bench) prepareAdmin() timed {
	Must(0, b.q.SetMaxEvents(ctx, map[bool]int{true: 2 * b.Jobs, false: 10000}[b.Kind == "events"]))
	b.fill()
	if b.Kind == "retry all" || b.Kind == "clean" {
		tick, done := countdown(b.Jobs)
		stoppable, stop := context.WithCancel(ctx)
		worker := Must(yoke.NewWorker(b.rdb, b.contract, func(context.Context, *yoke.Job[payload]) error { return errFirstAttempt },
			yoke.WorkerConfig{Concurrency: 100, Hooks: []yoke.Hooks{{AfterJob: func(yoke.JobEnd) { tick() }}}}))
		go func() {
			<-done
			stop()
		}()
		Must(0, worker.Run(stoppable))
	}
	return func() (n int, _ float64) {
		switch b.Kind {
		case "events":
			for _, err := range b.q.Events(ctx, yoke.FromOldest) {
				n++
				if Must(n, err) == 2*b.Jobs {
					break
				}
			}
		case "list":
			for _, err := range b.q.Jobs(ctx, yoke.StateWaiting) {
				n = Must(n+1, err)
			}
		case "state":
			for ; n < lookups; n++ {
				Must(b.q.State(ctx, strconv.Itoa(1+n*b.Jobs/lookups)))
			}
		case "retry all":
			n = Must(b.q.RetryAll(ctx, yoke.StateFailed, yoke.SweepConfig{}))
		case "clean":
			n = Must(b.q.Clean(ctx, yoke.StateFailed, yoke.SweepConfig{}))
		case "drain":
			n = Must(b.q.Drain(ctx, yoke.DrainConfig{}))
		case "obliterate":
			n = Must(b.q.Obliterate(ctx, yoke.ObliterateConfig{}))
		}
		return n, 0
	}
}
