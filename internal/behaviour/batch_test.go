package behaviour

import (
	"context"
	"testing"
	"time"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

// batches starts a batch worker that signals the size of each batch.
func (e *env) batches(batch yoke.Batch, cfg yoke.WorkerConfig, h func([]*job) error) (*running, <-chan int) {
	sizes := make(chan int, 100)
	return e.start(cfg, func(cfg yoke.WorkerConfig) (*yoke.Worker[int], error) {
		return yoke.NewBatchWorker(e.rdb, e.c, func(_ context.Context, jobs []*job) error {
			sizes <- len(jobs)
			return h(jobs)
		}, batch, cfg)
	}), sizes
}

func (e *env) awaitActive(n int) {
	Eventually(e, "the jobs are claimed", func() bool { return Must(e.q.Counts(ctx)).Active == n })
}

func TestBatchEndsEachJobByItself(t *testing.T) {
	each(t, func(e *env) {
		e.fill(4)
		w, sizes := e.batches(yoke.Batch{Size: 4, Wait: time.Hour}, yoke.WorkerConfig{}, func(jobs []*job) error {
			for _, j := range jobs {
				OK(e, j.SetResult(j.Data))
			}
			return yoke.JobErrors{"2": errBoom, "3": yoke.Snooze(time.Hour)}
		})
		Equal(e, "size", Receive(e, sizes), 4)
		for range 4 {
			Receive(e, w.ends)
		}
		e.counts(yoke.Counts{Completed: 2, Failed: 1, Delayed: 1})
		Equal(e, "result", string(e.job("4").Result), "3")
	})
}

func TestBatchFailsAsAWhole(t *testing.T) {
	each(t, func(e *env) {
		for message, h := range map[string]func([]*job) error{
			"boom":             func([]*job) error { return errBoom },
			"panic":            func([]*job) error { panic("oops") },
			"not in its batch": func([]*job) error { return yoke.JobErrors{"typo": errBoom} },
		} {
			e := e.with(message)
			e.fill(2)
			w, _ := e.batches(yoke.Batch{Size: 2, Wait: time.Hour}, yoke.WorkerConfig{}, h)
			Fails(e, w.expect(yoke.EndFailed, yoke.EndFailed).Err, message)
		}
	})
}

func TestBatchKeepsLocksWhileItWaits(t *testing.T) {
	each(t, func(e *env) {
		e.fill(2, yoke.Timeout(time.Second))
		w, sizes := e.batches(yoke.Batch{Size: 10, Wait: 1500 * time.Millisecond},
			yoke.WorkerConfig{LockDuration: time.Second, StalledInterval: 50 * time.Millisecond}, func([]*job) error { return nil })
		Equal(e, "size", Receive(e, sizes), 2)
		w.completes(2)
		Equal(e, "starts", e.job("1").AttemptsStarted, 1)
	})
}

func TestHalfFullBatchAtCancelAndShutdown(t *testing.T) {
	each(t, func(e *env) {
		e.fill(3)
		w, sizes := e.batches(yoke.Batch{Size: 6, Wait: time.Hour}, yoke.WorkerConfig{}, func([]*job) error { return nil })
		e.awaitActive(3)
		Must(e.q.Cancel(ctx, "2"))
		w.expect(yoke.EndFailed)
		OK(e, w.stop())
		Equal(e, "size", Receive(e, sizes), 2)
		e.counts(yoke.Counts{Completed: 2, Failed: 1})
	})
}
