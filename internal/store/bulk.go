package store

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/yoke/yoke/internal/wire"
)

// bulkStep is how many jobs one call of a large operation handles.
const bulkStep = 500

// A Tally counts the jobs of a large operation.
type Tally struct {
	Done int
	// Limit, if positive, is where the operation stops.
	Limit int
	// Progress, if set, hears of Done after each step.
	Progress func(done int)
}

func (t *Tally) step() int {
	if t.Limit > 0 {
		return min(bulkStep, t.Limit-t.Done)
	}
	return bulkStep
}

func (t *Tally) add(n int) {
	if t.Done += n; n > 0 && t.Progress != nil {
		t.Progress(t.Done)
	}
}

// Requeue makes ready the jobs that are now in the delayed, failed or completed set, oldest first. Of finished jobs it
// takes those of at least the given age.
func (s *Store) Requeue(ctx context.Context, container string, age time.Duration, tally *Tally) error {
	// Both bounds keep the operation from chasing jobs that come back while it runs.
	left, err := s.size(ctx, container)
	if err != nil {
		return err
	}
	highest := "+inf"
	if container != Delayed {
		cutoff, err := s.cutoff(ctx, age)
		if err != nil {
			return err
		}
		highest = cutoff.String()
	}
	for left > 0 && tally.step() > 0 {
		answer, err := s.write(ctx, requeueScript, container, highest, min(left, tally.step()))
		moved := answer.int()
		if moved == 0 {
			return err
		}
		tally.add(moved)
		left -= moved
	}
	return nil
}

func (s *Store) cutoff(ctx context.Context, age time.Duration) (wire.Int, error) {
	now, _, err := s.Now(ctx)
	return now - wire.Millis(age), err
}

// Drain deletes the jobs of the given containers, but for schedulers' next ones.
func (s *Store) Drain(ctx context.Context, containers []string, tally *Tally) error {
	return s.sweep(ctx, "drain", containers, 0, tally)
}

// Clean deletes the jobs of the given containers that are at least of that age, and announces how many.
func (s *Store) Clean(ctx context.Context, containers []string, age time.Duration, tally *Tally) error {
	cutoff, err := s.cutoff(ctx, age)
	if err != nil {
		return err
	}
	if age == 0 {
		cutoff++ // A delayed job's timestamp is rounded up.
	}
	if err := s.sweep(ctx, "clean", containers, cutoff, tally); err != nil {
		return err
	}
	return s.Publish(ctx, []string{"cleaned", "count", wire.Int(tally.Done).String()})
}

var errResumed = errors.New("the queue was resumed meanwhile, and is only partly deleted")

func (s *Store) sweep(ctx context.Context, purpose string, containers []string, cutoff wire.Int, tally *Tally) error {
	for _, container := range containers {
		left, err := s.size(ctx, container)
		if err != nil {
			return err
		}
		most := bulkStep
		if container == Completed || container == Failed {
			most /= 2 // Jobs that have run take twice as long to delete.
		}
		for kept := 0; left > 0 && tally.step() > 0; {
			answer, err := s.write(ctx, sweepScript, purpose, container, kept, min(left, most, tally.step()), cutoff.String())
			if err != nil {
				return err
			} else if answer.text() == "resumed" {
				return errResumed
			}
			seen, deleted := answer.int(), answer.int()
			tally.add(deleted)
			if kept, left = kept+seen-deleted, left-seen; seen == 0 {
				break
			}
		}
	}
	return nil
}

// ErrActiveJobs refuses to obliterate a queue in which jobs are running.
var ErrActiveJobs = errors.New("jobs are running, so nothing was deleted, and the queue is now paused: " +
	"let them finish, or force it")

// Obliterate deletes the queue.
func (s *Store) Obliterate(ctx context.Context, force bool, tally *Tally) error {
	if err := s.Pause(ctx, false); err != nil {
		return err
	}
	if running, err := s.size(ctx, Active); err != nil {
		return err
	} else if running > 0 && !force {
		return ErrActiveJobs
	}
	containers := []string{Active, WaitingChildren, Delayed, Paused, Wait, Prioritized, Completed, Failed}
	for range 10 {
		if err := s.sweep(ctx, "obliterate", containers, math.MaxInt64>>11, tally); err != nil {
			return err
		}
		// What no container lists can only be found by a scan, which an ACL may forbid.
		if err := s.RemoveOrphans(ctx, &Tally{}); err != nil && !errors.Is(err, ErrUnsupported) {
			return err
		}
		switch word, err := s.untilDone(ctx, obliterateScript, anys(s.Queue.Settings())...); word {
		case "resumed":
			return errResumed
		case "refilled":
		default:
			return err
		}
	}
	return errors.New("jobs keep arriving: stop the queue's producers first")
}
