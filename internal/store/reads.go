package store

import (
	"context"
	"iter"
	"time"

	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/wire"
)

// The containers that hold job ids.
const (
	Wait            = "wait"
	Paused          = "paused"
	Prioritized     = "prioritized"
	Delayed         = "delayed"
	WaitingChildren = "waiting-children"
	Active          = "active"
	Completed       = "completed"
	Failed          = "failed"
	// Nowhere is the answer for a job that is in none.
	Nowhere = "unknown"
)

// Now gives Redis's time, and the id of the queue's last event.
func (s *Store) Now(ctx context.Context) (wire.Int, string, error) {
	answer, err := s.read(ctx, "time")
	return answer.number(), answer.text(), err
}

// Job reads one job.
func (s *Store) Job(ctx context.Context, id string) (wire.Record, error) {
	answer, err := s.read(ctx, "job", id)
	record := answer.series().record()
	if err == nil && !record.Exists {
		err = ErrNotFound
	}
	return record, err
}

// Locate reads a job and finds it, without searching a long list.
func (s *Store) Locate(ctx context.Context, id string) (wire.Record, string, error) {
	answer, err := s.read(ctx, "locate", id)
	container, record := answer.text(), answer.series().record()
	if err == nil && !record.Exists {
		err = ErrNotFound
	}
	return record, container, err
}

// Container finds a job.
func (s *Store) Container(ctx context.Context, id string) (string, error) {
	answer, err := s.read(ctx, "state", id)
	if exists := answer.bool(); err == nil && !exists {
		return Nowhere, ErrNotFound
	}
	return answer.text(), err
}

// Counts are the sizes of a queue's containers at one moment.
type Counts struct {
	// Waiting covers both lists.
	Waiting, Prioritized, Delayed, WaitingChildren, Active, Completed, Failed, Schedulers int
}

// Ready is how many jobs could be claimed.
func (c Counts) Ready() int { return c.Waiting + c.Prioritized }

// Counts reads them.
func (s *Store) Counts(ctx context.Context) (Counts, error) {
	r, err := s.read(ctx, "sizes", Wait, Paused, Prioritized, Delayed, WaitingChildren, Active, Completed, Failed, keys.Schedulers)
	return Counts{r.int() + r.int(), r.int(), r.int(), r.int(), r.int(), r.int(), r.int(), r.int()}, err
}

func (s *Store) size(ctx context.Context, container string) (int, error) {
	answer, err := s.read(ctx, "sizes", container)
	return answer.int(), err
}

// CountsByPriority counts the ready jobs of each priority.
func (s *Store) CountsByPriority(ctx context.Context, priorities []int) (map[int]int, error) {
	args := []any{"priorities"}
	for _, priority := range priorities {
		args = append(args, priority)
	}
	answer, err := s.read(ctx, args...)
	if err != nil {
		return nil, err
	}
	counts := make(map[int]int, len(priorities))
	for _, priority := range priorities {
		counts[priority] = answer.int()
	}
	return counts, nil
}

// Settings are what holds for the whole queue.
type Settings struct {
	LimitedFor           time.Duration
	Paused               bool
	Concurrency, RateMax int
	RateWindow           time.Duration
	MaxEvents            int
}

// Settings reads them.
func (s *Store) Settings(ctx context.Context) (Settings, error) {
	r, err := s.read(ctx, "settings")
	return Settings{r.number().Duration(), r.text() != "", r.int(), r.int(), r.number().Duration(), r.int()}, err
}

// DeduplicationOwner gives the id of the job that owns a deduplication id.
func (s *Store) DeduplicationOwner(ctx context.Context, id string) (string, error) {
	answer, err := s.read(ctx, "value", keys.Deduplication+id)
	owner := answer.text()
	if err == nil && owner == "" {
		err = ErrNotFound
	}
	return owner, err
}

// Metrics reads the total of a finished container, the time of its last data point, and the points, newest first.
func (s *Store) Metrics(ctx context.Context, container string) (total int, at wire.Int, points []int, err error) {
	answer, err := s.read(ctx, "metrics", container)
	total, at = answer.int(), answer.number()
	for answer.more() {
		points = append(points, answer.int())
	}
	return total, at, points, err
}

// Logs lists a job's log lines, oldest first.
func (s *Store) Logs(ctx context.Context, id string) iter.Seq2[string, error] {
	return s.lines(ctx, keys.Logs(id))
}

// lines reads a list from the left, where pushes cannot make a reader skip an entry.
func (s *Store) lines(ctx context.Context, list string) iter.Seq2[string, error] {
	const step = 2000
	return func(yield func(string, error) bool) {
		for from := 0; ; from += step {
			lines, err := s.read(ctx, "range", list, from, from+step-1)
			if err != nil {
				yield("", err)
				return
			}
			for _, line := range lines {
				if !yield(line, nil) {
					return
				}
			}
			if len(lines) < step {
				return
			}
		}
	}
}

// Listed is a job in a container.
type Listed struct {
	wire.Record
	// Score is the job's score in a sorted set.
	Score wire.Int
}

// Due is when a job of the delayed set is due.
func (l *Listed) Due() wire.Int { return dueOf(l.Score) }

func dueOf(score wire.Int) wire.Int { return score / 4096 }

// Jobs lists a container from its front or its lowest score, or with descending, from its highest.
// Ids whose job has vanished are listed too.
func (s *Store) Jobs(ctx context.Context, container string, descending bool) iter.Seq2[Listed, error] {
	return pages(ctx, s, container, "", descending, func(id string, score wire.Int, hash []string) Listed {
		return Listed{wire.ParseRecord(id, hash), score}
	})
}

func pages[T any](ctx context.Context, s *Store, container, hashPrefix string, descending bool,
	parse func(id string, score wire.Int, hash []string) T,
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		anchor, place := "", ""
		// Pages grow, since many callers want only the first few.
		for count := 32; ; count = min(4*count, 500) {
			answer, err := s.read(ctx, "page", container, hashPrefix, count, anchor, place, descending)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			anchor, place = answer.text(), answer.text()
			for hashes := answer.series(); answer.more(); {
				score := answer.number()
				if id, hash := hashes.hash(); !yield(parse(id, score, hash), nil) {
					return
				}
			}
			if anchor == "" {
				return
			}
		}
	}
}
