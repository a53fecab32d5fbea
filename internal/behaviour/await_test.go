package behaviour

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

type awaited struct {
	Result int
	Err    error
}

// await returns once the call has begun to wait, which the first on a Queue shows in the queue's settings.
func (e *env) await(id string) <-chan awaited {
	done, q := make(chan awaited, 1), Must(yoke.NewQueue(e.rdb, e.c))
	e.rdb.HDel(ctx, e.key("meta"), "awaitedFrom")
	go func() {
		result, err := yoke.Await[int](e.Context(), q, id)
		done <- awaited{result, err}
	}()
	Eventually(e, "it waits", func() bool { return len(done) > 0 || e.inspector.HExists(ctx, e.key("meta"), "awaitedFrom").Val() })
	return done
}

// complete claims the next job, and completes it with its data as its result.
func (e *env) complete() string {
	claim := e.claim()
	Must(claim.Finish(ctx, claim.Job.SetResult(claim.Job.Data)))
	return claim.Job.ID
}

func TestMissedEndingIsNotTakenForAMissingJob(t *testing.T) {
	each(t, func(e *env) {
		e = e.with("jobs", yoke.RemoveOnComplete(yoke.KeepNone()))
		ids := []string{e.add(0), e.add(0, yoke.JobID("custom"))}
		e.complete()
		e.complete()
		Is(e, Err(yoke.Await[int](ctx, e.q, "never")), yoke.ErrNotFound)
		e.fill(200)
		OK(e, e.q.SetMaxEvents(ctx, 10))
		for _, q := range []*yoke.Queue[int]{e.q, e.with("jobs").q} {
			for _, id := range ids {
				err := Err(yoke.Await[int](ctx, q, id))
				Is(e, err, yoke.ErrResultMissed)
				Equal(e, "it matches ErrNotFound", errors.Is(err, yoke.ErrNotFound), false)
			}
		}

		// The counter and the newest events still tell of these.
		Is(e, Err(yoke.Await[int](ctx, e.q, "9999")), yoke.ErrNotFound)
		drained := e.add(0)
		Must(e.q.Drain(ctx, yoke.DrainConfig{}))
		Is(e, Err(yoke.Await[int](ctx, e.q, drained)), yoke.ErrNotFound)
	})
}

func TestAwaitOfAJobThatWasLost(t *testing.T) {
	each(t, func(e *env) {
		id := e.add(1)
		done := e.await(id)
		// This is what a replica has that never got the add.
		e.rdb.Del(ctx, e.key(id), e.key("wait"), e.key("id"))
		Equal(e, "the id is given again", e.add(2), id)
		e.complete()
		Is(e, Receive(e, done).Err, yoke.ErrJobLost)
	})
}

func TestAwaitOfAParkedJob(t *testing.T) {
	each(t, func(e *env) {
		keepLast := yoke.Deduplicate(yoke.Deduplication{ID: "d", KeepLastIfActive: true})
		for name, later := range map[string]opts{"automatic": {keepLast}, "custom": {keepLast, yoke.JobID("x")}} {
			q := e.with(name, yoke.RemoveOnComplete(yoke.KeepNone()))
			q.add(1, keepLast)
			owner := q.claim()
			first := q.add(2, keepLast)
			early := q.await(first)
			last := q.add(3, later...)
			Equal(e, "the two share an id", first == last, name == "automatic")
			waiting := []<-chan awaited{early, q.await(first), q.await(last)}
			Must(owner.Finish(ctx, nil))
			Equal(e, "the job that does the work", q.complete(), last)
			for _, done := range append(waiting, q.await(first)) {
				Equal(e, "result", Receive(e, done), awaited{Result: 3})
			}
		}
	})
}

func TestParkedJobReplacesAFinishedOne(t *testing.T) {
	each(t, func(e *env) {
		keepLast := yoke.Deduplicate(yoke.Deduplication{ID: "d", KeepLastIfActive: true})
		e.add(1, yoke.JobID("x"))
		e.complete()
		e.add(2, keepLast)
		owner := e.claim()
		parked := Must(e.q.Add(ctx, "job", 3, keepLast, yoke.JobID("x"), yoke.OnDuplicate(yoke.ReplaceIfFinished)))
		Equal(e, "outcome", []any{parked.ID, parked.Outcome}, []any{"x", yoke.Parked})
		done := e.await("x")
		Must(owner.Finish(ctx, nil))
		Equal(e, "the job that does the work", e.complete(), "x")
		Equal(e, "result", Receive(e, done), awaited{Result: 3})
	})
}

func TestAwaitOfAnotherKind(t *testing.T) {
	each(t, func(e *env) {
		type mixed struct{ yoke.Mixed }
		q := Must(yoke.NewQueue(e.rdb, Must(yoke.NewContract[mixed](e.prefix, "mixed"))))
		mine, other := yoke.NewKind[mixed, int, int]("mine"), yoke.NewKind[mixed, int, int]("other")
		limited, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		for _, keep := range []yoke.Retention{yoke.KeepAll(), yoke.KeepNone()} {
			id := Must(other.Add(ctx, q, 1, yoke.RemoveOnComplete(keep))).ID
			Fails(e, Err(mine.Await(limited, q, id)), `"other", not a "mine"`)
			Must(Must(q.Claim(ctx, yoke.WorkerConfig{})).Finish(ctx, nil))
			Fails(e, Err(mine.Await(ctx, q, id)), `"other", not a "mine"`)
			OK(e, Err(other.Await(ctx, q, id)))
		}
	})
}

func TestAwaitOfAParkedJobThatWasDropped(t *testing.T) {
	each(t, func(e *env) {
		keepLast := yoke.Deduplicate(yoke.Deduplication{ID: "d", KeepLastIfActive: true})
		e.add(1, yoke.JobID("a"))
		e.complete()
		id := e.add(2, keepLast)
		owner := e.claim()
		for _, parked := range []string{"a", "b", "a"} {
			e.add(3, keepLast, yoke.JobID(parked), yoke.OnDuplicate(yoke.ReplaceIfFinished))
		}
		Must(owner.Finish(ctx, yoke.Snooze(time.Hour)))
		OK(e, e.q.Remove(ctx, id))
		limited, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		for _, parked := range []string{"a", "b"} {
			Is(e, Err(yoke.Await[int](limited, e.q, parked)), yoke.ErrNotFound)
		}
	})
}

func TestAwaitOnAStreamThatIsAheadOfTheClockOrEmpty(t *testing.T) {
	each(t, func(e *env) {
		e = e.with("jobs", yoke.RemoveOnComplete(yoke.KeepNone()))
		e.rdb.Do(ctx, "xadd", e.key("events"), fmt.Sprint(time.Now().Add(time.Hour).UnixMilli(), "-0"), "event", "custom")
		id := e.add(7)
		e.complete()
		Equal(e, "result", Must(yoke.Await[int](ctx, e.q, id)), 7)
		e.rdb.XTrimMaxLen(ctx, e.key("events"), 0)
		Is(e, Err(yoke.Await[int](ctx, e.with("jobs").q, id)), yoke.ErrResultMissed)
	})
}
