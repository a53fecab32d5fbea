package search

import (
	"context"
	"encoding/base64"
	"errors"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/yoke/yoke/internal/store"
)

// A step looks at between so many jobs. Steps start small, since many callers want only the first few.
const (
	smallestStep = 64
	largestStep  = 1000
)

// Progress is that of the root package, which documents it.
type Progress struct {
	Seen, Total, Matched int
	Cursor               string
}

// Search is one pass over a queue.
type Search struct {
	Store  *store.Store
	Filter Filter
	// Cursor is where an earlier search has stopped, or empty.
	Cursor string
	// HasSecrets keeps Redis from looking for a value anywhere in the data, since how far a step gets would give it away.
	HasSecrets bool
	// OnProgress, if set, is called after each step.
	OnProgress func(Progress)
}

// Match is a job that the filter matches.
type Match struct {
	*store.Candidate
	Container string

	// seen counts the jobs that the search had looked at before this job's step.
	seen int
}

// State is BullMQ's name for where the job was found.
func (m *Match) State() string { return store.StateOf(m.Container) }

// Cursor lets another search go on behind this job.
func (m *Match) Cursor() string { return cursor{m.Container, m.Next, m.seen + m.Seen}.encode() }

// Worker names the worker that holds an active job. It is empty if none does, as after a crash.
func (m *Match) Worker() string {
	if m.Token == "" {
		return ""
	}
	if m.ProcessedBy != "" {
		return m.ProcessedBy
	}
	// A token starts with its worker's random id, which at least tells one worker from another.
	id := []rune(store.WorkerOfToken(m.Token))
	return "unnamed-" + string(id[:min(len(id), 6)])
}

// A cursor is a place in a search. With no anchor it is behind its container.
type cursor struct {
	container string
	store.Position
	seen int
}

func (c cursor) encode() string {
	text := strings.Join([]string{c.container, strconv.Itoa(c.seen), c.Place, c.Anchor}, " ")
	return base64.RawURLEncoding.EncodeToString([]byte(text))
}

var errCursor = errors.New("the cursor is not one that a search has given")

var (
	listPlace = regexp.MustCompile(`^\d{1,10}/`)
	setPlace  = regexp.MustCompile(`^-?\d{1,20}(\.\d+)?(e[-+]?\d{1,2})?$`)
)

// placePattern is that of store.Position.Place in a container.
func placePattern(container string) *regexp.Regexp {
	if container == store.Wait || container == store.Paused || container == store.Active {
		return listPlace
	}
	return setPlace
}

func parseCursor(encoded string) (cursor, error) {
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	parts := strings.SplitN(string(text), " ", 4)
	if err != nil || len(parts) < 4 || !slices.Contains(containers, parts[0]) && parts[0] != store.Nowhere {
		return cursor{}, errCursor
	}
	seen, err := strconv.Atoi(parts[1])
	if err != nil || parts[3] != "" && !placePattern(parts[0]).MatchString(parts[2]) {
		return cursor{}, errCursor
	}
	return cursor{parts[0], store.Position{Anchor: parts[3], Place: parts[2]}, seen}, nil
}

// Check returns the error that a search would give for its filter or its cursor, with no I/O.
func (s *Search) Check() error {
	if _, err := parseCursor(s.Cursor); s.Cursor != "" && err != nil {
		return err
	}
	return s.Filter.check()
}

// Matches lists the jobs that match. An error ends it.
func (s *Search) Matches(ctx context.Context, detail Detail) iter.Seq2[Match, error] {
	return func(yield func(Match, error) bool) {
		query := s.query(detail)
		err := s.run(ctx, query, func(matches []Match) error {
			for _, match := range matches {
				if !yield(match, nil) {
					return errStop
				}
			}
			return nil
		})
		if err != nil {
			yield(Match{}, err)
		}
	}
}

// errStop is how a visitor ends a run with no error.
var errStop = errors.New("the search was stopped")

// run gives the matches of each step to visit.
func (s *Search) run(ctx context.Context, query store.Query, visit func([]Match) error) error {
	if err := s.Check(); err != nil {
		return err
	}
	at, _ := parseCursor(s.Cursor) // It is valid, or empty.
	remaining, total, err := s.plan(ctx, at)
	if err != nil {
		return err
	}
	progress := Progress{Seen: at.seen, Total: total}
	count := smallestStep
	for _, container := range remaining {
		if container != at.container {
			at = cursor{container: container}
		}
		for isFirst := true; isFirst || at.Anchor != ""; isFirst = false {
			step, err := s.Store.Search(ctx, container, at.Position, count, query)
			if err != nil {
				return err
			}
			matches := s.sift(container, &step, progress.Seen)
			if err := visit(matches); errors.Is(err, errStop) {
				return nil
			} else if err != nil {
				return err
			}
			progress.Seen += step.Seen
			progress.Matched += len(matches)
			at = cursor{container, step.Next, progress.Seen}
			s.report(progress, at)
			count = min(max(2*step.Seen, smallestStep), largestStep)
		}
	}
	return nil
}

func (s *Search) report(progress Progress, at cursor) {
	if s.OnProgress != nil {
		progress.Total = max(progress.Total, progress.Seen)
		progress.Cursor = at.encode()
		s.OnProgress(progress)
	}
}

// plan gives the containers that are left to search, and how many jobs the whole search has to look at.
func (s *Search) plan(ctx context.Context, at cursor) (remaining []string, total int, err error) {
	if s.Filter.ID != "" {
		container, err := s.Store.Container(ctx, s.Filter.ID)
		if errors.Is(err, store.ErrNotFound) || err == nil && (at.container != "" || !s.Filter.covers(container)) {
			return nil, 0, nil
		}
		return []string{container}, 1, err
	}
	first := max(0, slices.Index(containers, at.container))
	if at.container != "" && at.Anchor == "" {
		first++
	}
	uncovered := func(container string) bool { return !s.Filter.covers(container) }
	total, err = s.Store.Size(ctx, slices.DeleteFunc(slices.Clone(containers), uncovered)...)
	return slices.DeleteFunc(slices.Clone(containers[first:]), uncovered), total, err
}

// sift keeps the candidates that match. It ends the step's container once only jobs that are too old are left in it.
func (s *Search) sift(container string, step *store.SearchStep, seen int) []Match {
	var matches []Match
	for i := range step.Candidates {
		if c := &step.Candidates[i]; s.Filter.matches(&c.Record, container) {
			matches = append(matches, Match{Candidate: c, Container: container, seen: seen})
		}
	}
	// Finished jobs come newest first, and are scored by when they finished.
	isFinished := container == store.Completed || container == store.Failed
	if score, err := strconv.ParseFloat(step.Next.Place, 64); isFinished && err == nil && score < float64(s.Filter.After.UnixMilli()) {
		step.Next = store.Position{}
	}
	return matches
}
