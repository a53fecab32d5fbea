package store

import (
	"context"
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
	// Filed is the part of the delayed set whose jobs wait in a group. Delayed is the rest.
	Filed = "filed"
	// line is the part of Filed that is one group's, for a sweep.
	line = "line"
	// Nowhere is the answer for a job that is in none.
	Nowhere = "unknown"
)

// StateOf gives BullMQ's name for the state of the jobs in a container.
func StateOf(container string) string {
	if container == Wait || container == Paused || container == Filed {
		return "waiting"
	}
	return container
}

// Now gives Redis's time.
func (s *Store) Now(ctx context.Context) (wire.Int, error) {
	answer, err := s.read(ctx, "time")
	return answer.number(), err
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
	// Waiting covers both lists, and the filed jobs.
	Waiting, Prioritized, Delayed, WaitingChildren, Active, Completed, Failed, Schedulers int
}

// Ready is how many jobs could be claimed.
func (c Counts) Ready() int { return c.Waiting + c.Prioritized }

// Counts reads them.
func (s *Store) Counts(ctx context.Context) (Counts, error) {
	r, err := s.readExactly(ctx, 10, "sizes", Wait, Paused, Filed, Prioritized, Delayed, WaitingChildren, Active, Completed, Failed, keys.Schedulers)
	return Counts{
		Waiting:         r.int() + r.int() + r.int(),
		Prioritized:     r.int(),
		Delayed:         r.int(),
		WaitingChildren: r.int(),
		Active:          r.int(),
		Completed:       r.int(),
		Failed:          r.int(),
		Schedulers:      r.int(),
	}, err
}

// Size counts the ids in some containers together.
func (s *Store) Size(ctx context.Context, containers ...string) (size int, err error) {
	answer, err := s.readExactly(ctx, len(containers), append([]any{"sizes"}, anys(containers)...)...)
	for answer.more() {
		size += answer.int()
	}
	return size, err
}

// InboxSize counts the ready jobs that have not been filed into a group.
func (s *Store) InboxSize(ctx context.Context) (int, error) {
	return s.Size(ctx, Wait, Paused, Prioritized)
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
	MaxEventAge          time.Duration
}

// Settings reads them.
func (s *Store) Settings(ctx context.Context) (Settings, error) {
	r, err := s.readExactly(ctx, 7, "settings")
	return Settings{
		LimitedFor:  r.number().Duration(),
		Paused:      r.text() != "",
		Concurrency: r.int(),
		RateMax:     r.int(),
		RateWindow:  r.number().Duration(),
		MaxEvents:   r.int(),
		MaxEventAge: r.number().Duration(),
	}, err
}

// IsUsed reports whether any client has used the queue.
func (s Settings) IsUsed() bool { return s.MaxEvents > 0 || s.Paused }

// Exists is Settings.IsUsed for a caller that needs no more of them.
func (s *Store) Exists(ctx context.Context) (bool, error) {
	settings, err := s.Settings(ctx)
	return settings.IsUsed(), err
}

// DeduplicationOwner gives the id of the job that owns a deduplication id, and for how many milliseconds, or 0 for no limit.
func (s *Store) DeduplicationOwner(ctx context.Context, id string) (owner string, ttl wire.Int, err error) {
	answer, err := s.read(ctx, "value", keys.Deduplication+id)
	owner = answer.text()
	if err == nil && owner == "" {
		err = ErrNotFound
	}
	return owner, max(answer.number(), 0), err
}

// Metrics reads the total of a finished container, the time of its last data point, and the points, newest first.
func (s *Store) Metrics(ctx context.Context, container string) (total int, at wire.Int, points []int, err error) {
	answer, err := s.read(ctx, "metrics", container)
	total = answer.int()
	at = answer.number()
	for answer.more() {
		points = append(points, answer.int())
	}
	return total, at, points, err
}
