package yoke

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/yoke/yoke/internal/store"
)

// Sweep configures an operation on many jobs. Such an operation goes in short
// steps, and returns how many jobs it has dealt with, also beside an error.
type Sweep struct {
	// OlderThan leaves out the jobs that finished, or else were last claimed or added, more recently.
	// Only [Queue.Clean] and [Queue.RetryAll] take it.
	OlderThan time.Duration
	// Limit is the most jobs to deal with. 0 is all. [Queue.Obliterate] and [Queue.RemoveOrphans] do not take it.
	Limit int
	// Progress is called after each step with the number of jobs so far.
	Progress func(done int)
}

// The fields of a Sweep that an operation takes.
const (
	takesProgress = iota
	takesLimit
	takesAge
)

func (c *client) sweep(operation string, s Sweep, takes int, invalid error, do func(*store.Tally) error) (int, error) {
	invalid = errors.Join(invalid, checkDuration("OlderThan", s.OlderThan), checkCount("Limit", s.Limit))
	if s.OlderThan != 0 && takes < takesAge {
		invalid = errors.New("it takes no OlderThan")
	} else if s.Limit != 0 && takes < takesLimit {
		invalid = errors.New("it takes no Limit")
	}
	tally := store.Tally{Limit: s.Limit, Progress: s.Progress}
	err := c.checked(operation, invalid, func() error { return do(&tally) })
	return tally.Done, err
}

// PromoteAll makes the delayed jobs ready now, the soonest first.
func (q *Queue[T]) PromoteAll(ctx context.Context, s Sweep) (int, error) {
	return q.sweep("promote jobs", s, takesLimit, nil, func(t *store.Tally) error { return q.store.Requeue(ctx, store.Delayed, 0, t) })
}

// RetryAll is [Queue.Retry] for the jobs in [StateFailed] or [StateCompleted], oldest first.
func (q *Queue[T]) RetryAll(ctx context.Context, state State, s Sweep) (int, error) {
	var invalid error
	if !state.finished() {
		invalid = fmt.Errorf("the state must be completed or failed, not %q", state)
	}
	return q.sweep("retry jobs", s, takesAge, invalid, func(t *store.Tally) error {
		return q.store.Requeue(ctx, string(state), s.OlderThan, t)
	})
}

// Clean deletes the jobs in a state, oldest first, but for running ones and schedulers' next ones.
// A parent that loses its last child is deleted too if it is in this queue, and becomes ready if not.
func (q *Queue[T]) Clean(ctx context.Context, state State, s Sweep) (int, error) {
	containers, invalid := state.containers()
	return q.sweep("clean", s, takesAge, invalid, func(t *store.Tally) error { return q.store.Clean(ctx, containers, s.OlderThan, t) })
}

// Drain deletes the waiting and prioritized jobs, and with delayed those too, as [Queue.Clean] would.
func (q *Queue[T]) Drain(ctx context.Context, delayed bool, s Sweep) (int, error) {
	containers := []string{store.Paused, store.Wait, store.Prioritized}
	if delayed {
		containers = append(containers, store.Delayed)
	}
	return q.sweep("drain", s, takesLimit, nil, func(t *store.Tally) error { return q.store.Drain(ctx, containers, t) })
}

// Obliterate pauses the queue and deletes all of it. If jobs are running, it stops after the pause, unless forced.
func (q *Queue[T]) Obliterate(ctx context.Context, force bool, s Sweep) (int, error) {
	return q.sweep("obliterate", s, takesProgress, nil, func(t *store.Tally) error { return q.store.Obliterate(ctx, force, t) })
}

// RemoveOrphans deletes the jobs in [StateUnknown], and the keys that deleted jobs have left behind.
// It scans the whole database, and returns [ErrUnsupported] where SCAN is not allowed.
func (q *Queue[T]) RemoveOrphans(ctx context.Context, s Sweep) (int, error) {
	return q.sweep("remove orphans", s, takesProgress, nil, func(t *store.Tally) error { return q.store.RemoveOrphans(ctx, t) })
}
