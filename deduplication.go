package yoke

import (
	"context"
	"errors"
	"time"

	"github.com/yoke/yoke/internal/wire"
)

// Deduplication asks that a job be dropped while another owns the same ID.
// Dropping is then no error: the [Outcome] says what happened.
type Deduplication struct {
	ID string
	// TTL is how long a job owns the ID, even after it has finished. If 0, it owns it until it finishes.
	TTL time.Duration
	// Extend restarts the TTL with each job that is dropped.
	Extend bool
	// Replace deletes an owner that is still delayed, and stores the new job in its place.
	Replace bool
	// Reschedule gives an owner that is still delayed the new job's delay.
	Reschedule bool
	// KeepLastIfActive parks the new job while the owner runs, and adds the last one parked when the owner finishes.
	KeepLastIfActive bool
}

// Deduplicate applies d to the job.
func Deduplicate(d Deduplication) JobOption {
	return jobOption(func(s *jobSpec) error {
		s.Deduplication = &wire.Deduplication{
			ID: wire.Text(d.ID), TTL: wire.Millis(d.TTL),
			Extend: d.Extend, Replace: d.Replace, Reschedule: d.Reschedule, KeepLastIfActive: d.KeepLastIfActive,
		}
		switch {
		case d.ID == "":
			return errors.New("option Deduplicate: Deduplication id must be provided")
		case d.Extend && d.TTL == 0:
			return errors.New("option Deduplicate: Extend needs a TTL")
		case d.KeepLastIfActive && d.TTL != 0:
			return errors.New("option Deduplicate: KeepLastIfActive would ignore the TTL: set only one")
		case d.Replace && d.Reschedule:
			return errors.New("option Deduplicate: Replace would leave no owner to Reschedule: set only one")
		}
		return errors.Join(checkSpan("Deduplicate: TTL", d.TTL), checkText("option Deduplicate: the ID", d.ID))
	})
}

// DeduplicationOwner returns the id of the job that owns a deduplication id, or [ErrNotFound].
func (q *Queue[T]) DeduplicationOwner(ctx context.Context, id string) (string, error) {
	owner, err := q.store.DeduplicationOwner(ctx, id)
	return owner, q.failOn("read deduplication id", id, err)
}

// ReleaseDeduplication frees a deduplication id, so that the next add with it is stored.
func (q *Queue[T]) ReleaseDeduplication(ctx context.Context, id string) error {
	return q.failOn("release deduplication id", id, q.store.ReleaseDeduplication(ctx, id))
}
