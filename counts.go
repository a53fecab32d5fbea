package yoke

import (
	"context"
	"iter"
	"time"

	"github.com/yoke/yoke/internal/health"
)

// Counts are the numbers of a queue's jobs in each state at one moment.
type Counts struct {
	Waiting, Prioritized, Delayed, WaitingChildren, Active, Completed, Failed int
	// Schedulers counts the queue's schedulers.
	Schedulers int
}

// Pending counts the jobs that have yet to be claimed.
func (c Counts) Pending() int { return c.Waiting + c.Prioritized + c.Delayed + c.WaitingChildren }

// All lists each state with its count.
func (c Counts) All() iter.Seq2[State, int] {
	return func(yield func(State, int) bool) {
		_ = yield(StateWaiting, c.Waiting) && yield(StatePrioritized, c.Prioritized) && yield(StateDelayed, c.Delayed) &&
			yield(StateWaitingChildren, c.WaitingChildren) && yield(StateActive, c.Active) &&
			yield(StateCompleted, c.Completed) && yield(StateFailed, c.Failed)
	}
}

// Counts counts the queue's jobs.
func (q *Queue[T]) Counts(ctx context.Context) (Counts, error) {
	counts, err := q.store.Counts(ctx)
	return Counts(counts), q.fail("count jobs", err)
}

// CountsByPriority counts the ready jobs of each given priority.
func (q *Queue[T]) CountsByPriority(ctx context.Context, priorities ...int) (map[int]int, error) {
	for _, priority := range priorities {
		if err := checkPriority(priority); err != nil {
			return nil, q.fail("count jobs", err)
		}
	}
	counts, err := q.store.CountsByPriority(ctx, priorities)
	return counts, q.fail("count jobs", err)
}

// Metrics is what workers with WorkerConfig.MetricsMinutes have counted.
type Metrics struct {
	Total int
	// PerMinute is newest first, and ends with the minute before Until.
	PerMinute []int
	Until     time.Time
}

// Metrics reads the counts of [StateCompleted] or [StateFailed].
func (q *Queue[T]) Metrics(ctx context.Context, state State) (Metrics, error) {
	if err := state.checkFinished(); err != nil {
		return Metrics{}, q.fail("read metrics", err)
	}
	total, until, points, err := q.store.Metrics(ctx, string(state))
	return Metrics{total, points, until.Time()}, q.fail("read metrics", err)
}

// Stats are the figures of a queue to chart and to alert on.
type Stats struct {
	Counts
	Paused bool
	// OldestWaiting is how long the longest-waiting ready job has waited.
	OldestWaiting time.Duration
	// Overdue is how long ago the first delayed job was due.
	Overdue time.Duration
}

// StatsSource is a [Queue] of any payload type.
type StatsSource interface {
	String() string
	Stats(ctx context.Context) (Stats, error)
}

// Stats reads the queue's figures, by Redis's clock.
func (q *Queue[T]) Stats(ctx context.Context) (Stats, error) {
	s, err := health.Measure(ctx, q.store)
	return Stats{Counts(s.Counts), s.Paused, s.OldestWaiting, s.Overdue}, q.fail("read stats", err)
}
