package store

import (
	"context"
	"time"

	"github.com/yoke/yoke/internal/wire"
)

// Vitals are the signs of life of a queue, by Redis's clock.
type Vitals struct {
	Now time.Time
	// Watched says that some worker has checked for stalls within its interval.
	Watched bool
	// NextDue and LastFinished are zero if there is no such job.
	NextDue, LastFinished time.Time
	// ReadySince gives, for the first ready job of each priority, the earliest that it can have become ready.
	ReadySince map[string]time.Time
}

// Vitals reads them.
func (s *Store) Vitals(ctx context.Context) (Vitals, error) {
	r, err := s.read(ctx, "vitals")
	v := Vitals{r.number().Time(), r.bool(), dueOf(r.number()).Time(), max(r.number(), r.number()).Time(), map[string]time.Time{}}
	for r.more() {
		id, created, claimed := r.text(), r.number(), r.number()
		opts, _ := wire.ParseOptions(r.text()) // Options that cannot be read have no delay.
		if created > 0 {
			v.ReadySince[id] = max(created+max(opts.Delay.Value(), 0), claimed).Time()
		}
	}
	return v, err
}

// Blocked is a parent that waits for a child which has failed for good or vanished.
type Blocked struct{ ParentID, ChildKey string }

// BlockedParents looks at the given number of waiting parents, oldest first.
func (s *Store) BlockedParents(ctx context.Context, most int) ([]Blocked, error) {
	const step = 100
	var blocked []Blocked
	for rank := 0; rank < most; rank += step {
		answer, err := s.read(ctx, "blocked", rank, step)
		seen := answer.int()
		for answer.more() {
			blocked = append(blocked, Blocked{answer.text(), answer.text()})
		}
		if seen < step {
			return blocked, err
		}
	}
	return blocked, nil
}
