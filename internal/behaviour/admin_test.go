package behaviour

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

func TestChangingOneJob(t *testing.T) {
	each(t, func(e *env) {
		id := e.add(0, yoke.Delay(time.Hour), yoke.Priority(2))
		OK(e, e.q.ChangeDelay(ctx, id, 2*time.Hour))
		Equal(e, "delay", e.job(id).Delay, 2*time.Hour)
		OK(e, e.q.Promote(ctx, id))
		e.is(id, yoke.StatePrioritized)
		OK(e, e.q.ChangePriority(ctx, id, 0))
		e.is(id, yoke.StateWaiting)
		for _, err := range []error{e.q.Promote(ctx, id), e.q.ChangeDelay(ctx, id, 0), e.q.Retry(ctx, id)} {
			if wrong, ok := errors.AsType[*yoke.StateError](err); !ok || wrong.State != yoke.StateWaiting {
				e.Errorf("got %v, want a StateError", err)
			}
		}
		e.finish(errBoom)
		OK(e, e.q.Retry(ctx, id))
		Equal(e, "after a retry", []any{e.job(id).AttemptsMade, e.job(id).FailedReason}, []any{1, ""})
		e.finish(nil)
		OK(e, e.q.Restart(ctx, id))
		Equal(e, "after a restart", e.job(id).AttemptsMade, 0)
	})
}

func TestUnknownIDsAreErrorsAndTouchNothing(t *testing.T) {
	each(t, func(e *env) {
		e.add(0)
		OK(e, e.q.Pause(ctx))
		for _, id := range []string{"nobody", "meta", "paused", "events", "id", "", "1:logs"} {
			for _, err := range []error{
				e.q.Promote(ctx, id), e.q.ChangeDelay(ctx, id, 0), e.q.ChangePriority(ctx, id, 1), e.q.Retry(ctx, id),
				e.q.Remove(ctx, id), e.q.RemoveAlone(ctx, id), e.q.Detach(ctx, id), Err(e.q.RemovePendingChildren(ctx, id)),
				Err(e.q.Cancel(ctx, id)), Err(e.q.Job(ctx, id)), Err(e.q.State(ctx, id)), Err(e.q.Tree(ctx, id, 0)),
				Err(yoke.Await[int](ctx, e.q, id)), Err(e.q.Add(ctx, "job", 0, yoke.ChildOf(e.c.Ref(id+"")))),
			} {
				if id != "" || !errors.Is(err, yoke.ErrInvalidJob) {
					Is(e, err, yoke.ErrNotFound)
				}
			}
		}
		Equal(e, "paused", Must(e.q.Settings(ctx)).Paused, true)
		e.counts(yoke.Counts{Waiting: 1})
	})
}

func TestListingSurvivesRemoval(t *testing.T) {
	each(t, func(e *env) {
		for state, option := range map[yoke.State]yoke.JobOption{yoke.StateWaiting: yoke.Delay(0), yoke.StateDelayed: yoke.Delay(time.Hour)} {
			e.fill(70, option)
			seen := 0
			for j, err := range e.q.Jobs(ctx, state) {
				OK(e, err)
				Equal(e, "next job", j.Data, seen)
				seen++
				if seen%3 != 0 {
					OK(e, e.q.Remove(ctx, j.ID))
				}
			}
			Equal(e, "jobs", seen, 70)
		}
	})
}

func TestLargeOperationsGoInSteps(t *testing.T) {
	each(t, func(e *env) {
		const jobs = 620
		var steps []int
		sweep := yoke.PromoteConfig{Progress: func(done int) { steps = append(steps, done) }}
		e.fill(jobs, yoke.Delay(time.Hour))
		Equal(e, "promoted", Must(e.q.PromoteAll(ctx, sweep)), jobs)
		if len(steps) < 2 || !slices.IsSorted(steps) || steps[len(steps)-1] != jobs {
			e.Errorf("progress %v", steps)
		}
		Equal(e, "too young", Must(e.q.Clean(ctx, yoke.StateWaiting, yoke.SweepConfig{OlderThan: time.Hour})), 0)
		Equal(e, "cleaned", Must(e.q.Clean(ctx, yoke.StateWaiting, yoke.SweepConfig{Limit: 617})), 617)
		Equal(e, "left", e.data(yoke.StateWaiting), []int{617, 618, 619})
		for range 3 {
			e.finish(errBoom)
		}
		Equal(e, "too young", Must(e.q.RetryAll(ctx, yoke.StateFailed, yoke.SweepConfig{OlderThan: time.Hour})), 0)
		Equal(e, "retried", Must(e.q.RetryAll(ctx, yoke.StateFailed, yoke.SweepConfig{})), 3)
		e.claim()
		Equal(e, "running jobs cleaned", Must(e.q.Clean(ctx, yoke.StateActive, yoke.SweepConfig{})), 0)
		Fails(e, Err(e.q.Clean(ctx, yoke.StateWaiting, yoke.SweepConfig{OlderThan: 3600})), "OlderThan", "unit") // yokevet:ignore
		Equal(e, "drained", Must(e.q.Drain(ctx, yoke.DrainConfig{})), 2)
		e.counts(yoke.Counts{Active: 1})
	})
}

func TestDeletedJobsLeaveNoKeyBehind(t *testing.T) {
	each(t, func(e *env) {
		for name, remove := range map[string]func(q *env){
			"drain": func(q *env) { Must(q.q.Drain(ctx, yoke.DrainConfig{})) },
			"fail":  func(q *env) { q.finish(errBoom); q.finish(errBoom) },
			"end":   func(q *env) { q.finish(nil); q.finish(nil) },
		} {
			q := e.with(name, yoke.RemoveOnFail(yoke.KeepNone()), yoke.RemoveOnComplete(yoke.KeepNone()))
			OK(e, q.job(q.add(0)).Log(ctx, "a line"))
			q.add(0, yoke.Deduplicate(yoke.Deduplication{ID: "d"}))
			remove(q)
			Equal(e, "keys left after "+name, e.inspector.Exists(ctx, q.key("1"), q.key("1:logs"), q.key("2"), q.key("de:d")).Val(), 0)
		}
	})
}

func TestObliterate(t *testing.T) {
	each(t, func(e *env) {
		other := e.with("other")
		e.fill(3)
		e.finish(nil)
		e.finish(errBoom)
		e.claim()
		e.add(0, yoke.Deduplicate(yoke.Deduplication{ID: "d"}), yoke.Priority(1))
		Must(e.q.AddFlow(ctx, named("p"), other.c.Flow(bulk{})))
		Must(e.q.UpsertScheduler(ctx, "s", yoke.Schedule{Pattern: "@yearly"}, bulk{}))
		OK(e, e.q.LimitFor(ctx, time.Hour))
		Fails(e, Err(e.q.Obliterate(ctx, yoke.ObliterateConfig{})), "running")
		Equal(e, "deleted", Must(e.q.Obliterate(ctx, yoke.ObliterateConfig{Force: true})), 6)
		var keys []string
		for _, name := range []string{"1", "2", "3", "3:lock", "p", "p:dependencies", "de:d", "repeat", "repeat:s", "meta", "id", "events", "limiter", "active"} {
			keys = append(keys, e.key(name))
		}
		Equal(e, "keys left", e.inspector.Exists(ctx, keys...).Val(), 0)
		other.counts(yoke.Counts{Waiting: 1})
	})
}

func TestRemoveOrphans(t *testing.T) {
	each(t, func(e *env) {
		if !e.scannable {
			Is(e, Err(e.q.RemoveOrphans(ctx, yoke.OrphansConfig{})), yoke.ErrUnsupported)
			return
		}
		e = e.with("a*[b]")
		nested := Must(yoke.NewQueue(e.rdb, Must(yoke.NewContract[int](e.c.String(), "nested"))))
		Must(nested.Add(ctx, "job", 0, yoke.JobID("processed")))
		e.fill(4)
		Must(Must(e.q.Claim(ctx, yoke.WorkerConfig{MetricsMinutes: 5})).Finish(ctx, errBoom))
		e.claim()
		e.rdb.LRem(ctx, e.key("wait"), 0, "3")
		e.rdb.RPush(ctx, e.key("99:logs"), "left behind")
		e.rdb.Set(ctx, e.key("de:stale"), "98", 0)
		e.is("3", yoke.StateUnknown)

		Equal(e, "orphans", Must(e.q.RemoveOrphans(ctx, yoke.OrphansConfig{})), 3)
		e.gone("3")
		Equal(e, "kept", e.inspector.Exists(ctx, e.key("1"), e.key("2"), e.key("2:lock"), e.key("4"), e.key("metrics:failed"), e.key("nested:processed")).Val(), 6)
	})
}
