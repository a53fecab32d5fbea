package faults

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

var (
	ctx      = context.Background()
	contract = Must(yoke.NewContract[int]("{app}:prod", "jobs"))
)

type (
	job  = yoke.Job[int]
	bulk = yoke.BulkJob[int]
)

func TestMain(m *testing.M) {
	slog.SetDefault(Quiet)
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"))
}

// rig is a server that the code under test reaches through a proxy, and the test directly.
type rig struct {
	*testing.T
	server     *Redis
	proxy      *Proxy
	rdb        *redis.Client
	q, outside *yoke.Queue[int]
}

func newRig(t *testing.T, serverArgs ...string) *rig {
	r := &rig{T: t, server: NewRedis(t, serverArgs...)}
	r.proxy = NewProxy(t, r.server.Addr)
	r.rdb = r.proxy.Client(t)
	r.q, r.outside = Must(yoke.NewQueue(r.rdb, contract)), Must(yoke.NewQueue(r.server.Admin, contract))
	return r
}

func numbered(n int, options ...yoke.JobOption) []bulk {
	jobs := make([]bulk, n)
	for i := range jobs {
		jobs[i] = bulk{Name: "job", Data: i, Options: options}
	}
	return jobs
}

func within(t *testing.T, d time.Duration) context.Context {
	limited, cancel := context.WithTimeout(ctx, d)
	t.Cleanup(cancel)
	return limited
}

// worker counts how often each job runs, and has the signals of its ends and errors.
type worker struct {
	*yoke.Worker[int]
	t      *testing.T
	ends   chan yoke.JobEnd
	errors chan error
	log    Log
	stop   func() error

	mu   sync.Mutex
	runs map[int]int
}

func work(t *testing.T, rdb redis.UniversalClient, cfg yoke.WorkerConfig, h yoke.Handler[int]) *worker {
	w := &worker{t: t, ends: make(chan yoke.JobEnd, 1<<16), errors: make(chan error, 1<<16), runs: map[int]int{}}
	cfg.Logger, cfg.OnError = w.log.Logger(), func(err error) { w.errors <- err }
	cfg.Hooks = []yoke.Hooks{{AfterJob: func(end yoke.JobEnd) { w.ends <- end }}}
	w.Worker = Must(yoke.NewWorker(rdb, contract, func(ctx context.Context, j *job) error {
		w.mu.Lock()
		w.runs[j.Data]++
		w.mu.Unlock()
		if h == nil {
			return nil
		}
		return h(ctx, j)
	}, cfg))
	w.stop = Run(t, w.Run)
	return w
}

func (w *worker) completes(n int) {
	w.t.Helper()
	for range n {
		Equal(w.t, "ending", Receive(w.t, w.ends).Ending, yoke.EndCompleted)
	}
}

func (w *worker) ranEachOnce(n int) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	Equal(w.t, "jobs that ran", len(w.runs), n)
	for data, runs := range w.runs {
		if runs != 1 {
			w.t.Errorf("job %d ran %d times", data, runs)
		}
	}
}

func (w *worker) awaitHealth(want yoke.Status) {
	w.t.Helper()
	Eventually(w.t, "the worker's health is "+string(want), func() bool { return w.Health(ctx).Status() == want })
}
