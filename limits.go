package yoke

import (
	"context"
	"errors"
	"time"
)

// Settings are what holds for a queue as a whole, and for its Go and Node workers alike.
type Settings struct {
	Paused bool
	// Concurrency bounds the active jobs of all workers together. 0 is no bound.
	Concurrency int
	RateLimit   RateLimit
	// LimitedFor is how long claims are still stopped by RateLimit, [Queue.LimitFor] or [RateLimited].
	LimitedFor time.Duration
	// MaxEvents is about how many events the stream keeps. It is 0 until the queue is first used.
	MaxEvents int
}

// Settings reads the queue's settings.
func (q *Queue[T]) Settings(ctx context.Context) (Settings, error) {
	s, err := q.store.Settings(ctx)
	return Settings{s.Paused, s.Concurrency, RateLimit{s.RateMax, s.RateWindow}, s.LimitedFor, s.MaxEvents}, q.fail("read settings", err)
}

// Pause stops every worker's claims. Running jobs go on, and adds are accepted.
func (q *Queue[T]) Pause(ctx context.Context) error {
	return q.fail("pause", q.store.Pause(ctx, q.config.pauseInPlace))
}

// Resume undoes [Queue.Pause], whichever client called it.
func (q *Queue[T]) Resume(ctx context.Context) error { return q.fail("resume", q.store.Resume(ctx)) }

// SetConcurrency bounds the active jobs of all workers together. 0 lifts the bound.
func (q *Queue[T]) SetConcurrency(ctx context.Context, n int) error {
	return q.checked("set concurrency", checkCount("concurrency", n), func() error { return q.store.SetConcurrency(ctx, n) })
}

// SetRateLimit bounds the claims of all workers together, in place of their own limits. The zero RateLimit lifts it.
func (q *Queue[T]) SetRateLimit(ctx context.Context, limit RateLimit) error {
	return q.checked("set rate limit", limit.check(), func() error { return q.store.SetRateLimit(ctx, limit.Max, limit.Per) })
}

// LimitFor stops claims for d. With 0 it ends the current limit, or the current window of a rate limit.
// Node workers obey it only if they, or the queue, have a rate limit.
func (q *Queue[T]) LimitFor(ctx context.Context, d time.Duration) error {
	return q.checked("limit", checkDuration("duration", d), func() error { return q.store.Limit(ctx, d) })
}

// SetMaxEvents sets about how many events the stream keeps, which is 10,000 by default, and trims it.
// Each Node Queue sets its own figure when it connects.
func (q *Queue[T]) SetMaxEvents(ctx context.Context, n int) error {
	err := checkCount("count", n)
	if n == 0 {
		err = errors.New("the stream must keep at least one event")
	}
	return q.checked("set max events", err, func() error { return q.store.SetMaxEvents(ctx, n) })
}

// checked runs do unless the check of its arguments has failed.
func (c *client) checked(operation string, invalid error, do func() error) error {
	if invalid == nil {
		invalid = do()
	}
	return c.fail(operation, invalid)
}
