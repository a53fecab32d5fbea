package behaviour

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

func TestPauseTheQueue(t *testing.T) {
	each(t, func(e *env) {
		for list, options := range map[string][]yoke.QueueOption{"paused": nil, "wait": {yoke.WithoutBullMQ5()}} {
			e := e.with(list + "-list")
			e.q = Must(yoke.NewQueue(e.rdb, e.c, options...))
			e.add(1)
			OK(e, e.q.Pause(ctx))
			e.add(2)
			e.noJob()
			Equal(e, "ids in "+list, e.inspector.LRange(ctx, e.key(list), 0, -1).Val(), []string{"2", "1"})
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
		Equal(e, "wait", e.inspector.LRange(ctx, e.key("wait"), 0, -1).Val(), []string{"3", "2", "1"})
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
		e.fill(20)
		started, release := make(chan bool, 20), make(chan bool)
		for range 2 {
			e.work(yoke.WorkerConfig{Concurrency: 20, ShutdownGrace: time.Millisecond}, func(ctx context.Context, _ *job) error {
				started <- true
				select {
				case <-release:
				case <-ctx.Done():
				}
				return nil
			})
		}
		for range 2 {
			Receive(e, started)
		}
		// A claim takes all that it may, so one too many would be active by the time that its first handler starts.
		for done := range 18 {
			Receive(e, started)
			e.counts(yoke.Counts{Active: 3, Completed: done, Waiting: 17 - done})
			e.noJob()
			release <- true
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
