package behaviour

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/invariants"
	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/store"
	. "github.com/yoke/yoke/internal/testenv"
	"github.com/yoke/yoke/internal/transport"
	"github.com/yoke/yoke/yoketest"
)

var (
	shared     Shared
	single     = sync.OnceValue(func() *Redis { return StartRedis(&shared) })
	secured    = sync.OnceValue(func() *Secured { return StartSecured(&shared) })
	cluster    = sync.OnceValue(func() *Cluster { return StartCluster(&shared, false) })
	replicated = sync.OnceValue(startReplicatedCluster)
	sentinels  = sync.OnceValue(func() *Sentinels { return StartSentinels(&shared) })
	serial     atomic.Int64

	ctx     = context.Background()
	errBoom = errors.New(`boom "é"`)
)

func TestMain(m *testing.M) {
	slog.SetDefault(Quiet)
	code := m.Run()
	shared.Close()
	os.Exit(code)
}

type (
	job  = yoke.Job[int]
	bulk = yoke.BulkJob[int]
	opts = []yoke.JobOption
)

// env is one test on one kind of server, with a queue whose payload is a number.
type env struct {
	*testing.T
	rdb redis.UniversalClient
	// inspector is for what a test reads by itself. It has every right, and never reads from a replica, which may lag.
	inspector redis.UniversalClient
	prefix    string
	// diagnosable says that CLIENT LIST and INFO work, and scannable that SCAN does.
	diagnosable, scannable bool
	// broken has the invariants that the test breaks on purpose.
	broken map[invariants.Kind]bool

	c yoke.Contract[int]
	q *yoke.Queue[int]
}

func each(t *testing.T, test func(e *env)) {
	t.Helper()
	t.Parallel()
	kinds := []string{"fake", "redis", "secured", "cluster", "sentinel", "production"}
	if testing.Short() {
		kinds = kinds[:2]
	}
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			if kind != "fake" {
				NeedRedis(t)
			}
			e := &env{T: t, prefix: fmt.Sprintf("app:{t%d}:prod", serial.Add(1)), diagnosable: true, scannable: true, broken: map[invariants.Kind]bool{}}
			var inspector redis.UniversalClient
			switch kind {
			case "fake":
				fake := yoketest.New(t)
				fake.Lenient()
				e.rdb, e.diagnosable = fake.Client(), false
				inspector = Closing(t, redis.NewClient(&redis.Options{Addr: "127.0.0.1:0", Dialer: fake.Client().Options().Dialer, ReadTimeout: time.Minute}))
			case "redis":
				e.rdb, inspector = single().Client(t), single().Admin
			case "secured":
				e.rdb, e.diagnosable, e.scannable = Closing(t, redis.NewClient(secured().Options)), false, false
				inspector = Closing(t, redis.NewClient(&redis.Options{Addr: secured().Addr, DB: secured().Options.DB}))
			case "cluster":
				e.rdb, inspector = cluster().Client(t), cluster().Client(t)
			case "sentinel":
				e.rdb, inspector = sentinels().Client(t), sentinels().Primary.Admin
			case "production":
				e.rdb, e.diagnosable, e.scannable = productionClient(t), false, false
				inspector = replicated().Client(t)
			}
			e.inspector = inspector
			// This comes after the test's workers have stopped.
			t.Cleanup(func() { e.checkInvariants(inspector) })
			test(e.with("jobs"))
		})
	}
}

// breaks says that the test damages the queue in these ways.
func (e *env) breaks(kinds ...invariants.Kind) {
	for _, kind := range kinds {
		e.broken[kind] = true
	}
}

// checkInvariants checks every queue that the test has used.
func (e *env) checkInvariants(rdb redis.UniversalClient) {
	e.Helper()
	for queue, violations := range Must(invariants.CheckAll(ctx, Must(transport.NewServer(rdb)), strings.TrimSuffix(e.prefix, ":prod"))) {
		for _, v := range violations {
			if !e.broken[v.Kind] {
				e.Errorf("%s: %s: %v", queue, v.Kind, v)
			}
		}
	}
}

// with returns the same test on the queue of that name.
func (e *env) with(name string, defaults ...yoke.DefaultOption) *env {
	other := *e
	other.c = Must(yoke.NewContract[int](e.prefix, name, defaults...))
	other.q = Must(yoke.NewQueue(e.rdb, other.c))
	return &other
}

// store is for what only a worker's batches do.
func (e *env) store() *store.Store {
	queue, _ := keys.Parse(e.c.String())
	return Must(store.New(e.rdb, queue))
}

func (e *env) key(name string) string { return e.c.String() + ":" + name }

func (e *env) add(data int, options ...yoke.JobOption) string {
	e.Helper()
	result, err := e.q.Add(ctx, "job", data, options...)
	OK(e, err)
	return result.ID
}

func (e *env) fill(n int, options ...yoke.JobOption) {
	e.Helper()
	jobs := make([]bulk, n)
	for i := range jobs {
		jobs[i] = bulk{Name: "job", Data: i, Options: options}
	}
	OK(e, Err(e.q.AddBulk(ctx, jobs)))
}

func (e *env) claim() *yoke.Claim[int] {
	e.Helper()
	claim, err := e.q.Claim(ctx, yoke.WorkerConfig{})
	OK(e, err)
	return claim
}

// finish claims the next job, and ends it as a handler that returns err would.
func (e *env) finish(err error) yoke.JobEnd {
	e.Helper()
	end, err := e.claim().Finish(ctx, err)
	OK(e, err)
	return end
}

func (e *env) noJob() {
	e.Helper()
	Is(e, Err(e.q.Claim(ctx, yoke.WorkerConfig{})), yoke.ErrNoJob)
}

func (e *env) is(id string, want yoke.State) {
	e.Helper()
	state, err := e.q.State(ctx, id)
	OK(e, err)
	Equal(e, "state of job "+id, state, want)
}

func (e *env) gone(id string) {
	e.Helper()
	Is(e, Err(e.q.Job(ctx, id)), yoke.ErrNotFound)
}

func (e *env) job(id string) *job { return Must(e.q.Job(ctx, id)) }

func (e *env) counts(want yoke.Counts) {
	e.Helper()
	Equal(e, "counts", Must(e.q.Counts(ctx)), want)
}

func (e *env) data(state yoke.State) []int {
	var data []int
	for _, j := range Collect(e.q.Jobs(ctx, state)) {
		data = append(data, j.Data)
	}
	return data
}

// running is a worker with its signals.
type running struct {
	*yoke.Worker[int]
	e      *env
	ends   chan yoke.JobEnd
	errors chan error
	stop   func() error
}

func (e *env) start(cfg yoke.WorkerConfig, build func(yoke.WorkerConfig) (*yoke.Worker[int], error)) *running {
	w := &running{e: e, ends: make(chan yoke.JobEnd, 10000), errors: make(chan error, 10000)}
	cfg.OnError = func(err error) { w.errors <- err }
	cfg.Hooks = append(cfg.Hooks, yoke.Hooks{AfterJob: func(end yoke.JobEnd) { w.ends <- end }})
	w.Worker = Must(build(cfg))
	w.stop = Run(e, w.Run)
	return w
}

func (e *env) work(cfg yoke.WorkerConfig, h yoke.Handler[int]) *running {
	return e.start(cfg, func(cfg yoke.WorkerConfig) (*yoke.Worker[int], error) { return yoke.NewWorker(e.rdb, e.c, h, cfg) })
}

// expect waits for attempts to end in these ways, and returns the last.
func (w *running) expect(endings ...yoke.Ending) (last yoke.JobEnd) {
	w.e.Helper()
	for _, want := range endings {
		last = Receive(w.e, w.ends)
		Equal(w.e, fmt.Sprintf("ending of job %s (%v)", last.ID, last.Err), last.Ending, want)
	}
	return last
}

func (w *running) completes(n int) {
	w.e.Helper()
	for range n {
		w.expect(yoke.EndCompleted)
	}
}

func succeed(context.Context, *job) error { return nil }

// blocking is a handler that signals its start, and then waits for its context to end.
func blocking(started chan<- string, causes chan<- error) yoke.Handler[int] {
	return func(ctx context.Context, j *job) error {
		started <- j.ID
		<-ctx.Done()
		causes <- context.Cause(ctx)
		return ctx.Err()
	}
}
