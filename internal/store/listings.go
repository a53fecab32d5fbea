package store

import (
	"context"
	"iter"

	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/wire"
)

// Logs lists a job's log lines, oldest first.
func (s *Store) Logs(ctx context.Context, id string) iter.Seq2[string, error] {
	return s.lines(ctx, keys.Logs(id))
}

// LastLogs gives the last n lines of a job's log, oldest first.
func (s *Store) LastLogs(ctx context.Context, id string, n int) ([]string, error) {
	return s.read(ctx, "range", keys.Logs(id), -n, -1)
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

func dueOf(score wire.Int) wire.Int { return score / wire.DueScale }

// Jobs lists a container from its front or its lowest score, or with descending, from its highest.
// Ids whose job has vanished are listed too.
func (s *Store) Jobs(ctx context.Context, container string, descending bool) iter.Seq2[Listed, error] {
	return pages(ctx, s, listing{reader: "page", container: container, descending: descending}, parseListed)
}

func parseListed(id string, score wire.Int, hash []string) Listed {
	return Listed{wire.ParseRecord(id, hash), score}
}

// A listing is what a reader of pages goes through. The hashes of its members are under hashPrefix.
type listing struct {
	reader, container, hashPrefix string
	descending                    bool
}

func pages[T any](ctx context.Context, s *Store, l listing, parse func(id string, score wire.Int, hash []string) T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		anchor, place := "", ""
		// Pages grow, since many callers want only the first few.
		for count := 32; ; count = min(4*count, 500) {
			answer, err := s.read(ctx, l.reader, l.container, l.hashPrefix, count, anchor, place, l.descending)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			anchor = answer.text()
			place = answer.text()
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
