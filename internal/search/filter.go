// Package search finds the jobs of a queue that match a filter, groups failures by their reasons, and changes the jobs
// that it finds. It goes in short steps, and keeps no more than one step in memory.
package search

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/yoke/yoke/internal/shape"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/wire"
)

// A filter has at most so many conditions on the data, and none of its texts is longer than this.
const (
	mostConditions = 16
	longestText    = 4096
)

// Filter is that of the root package, which documents it.
type Filter struct {
	States          []string
	ID, Name, Group string
	After, Before   time.Time
	Reason, Pattern string
	Where           map[string]string
}

// containers are in the order in which a job passes through them, so that one which moves on during a search is met later.
var containers = []string{
	store.WaitingChildren, store.Delayed, store.Paused, store.Wait, store.Prioritized, store.Filed,
	store.Active, store.Completed, store.Failed,
}

func (f *Filter) check() error {
	for _, state := range f.States {
		if !slices.ContainsFunc(containers, func(c string) bool { return store.StateOf(c) == state }) {
			return fmt.Errorf("the state must be waiting, prioritized, delayed, waiting-children, active, completed or failed, not %q", state)
		}
	}
	if !f.Before.IsZero() && !f.After.Before(f.Before) {
		return errors.New("no job can match, since the filter's span of time ends before it starts")
	}
	if _, isEmpty := f.Where[""]; isEmpty {
		return errors.New("a condition on the data needs the path of a field, such as customer.id")
	}
	if len(f.Where) > mostConditions {
		return fmt.Errorf("a filter can have at most %d conditions on the data", mostConditions)
	}
	texts := slices.Concat([]string{f.ID, f.Name, f.Group, f.Reason, f.Pattern}, slices.Collect(maps.Keys(f.Where)), slices.Collect(maps.Values(f.Where)))
	if slices.ContainsFunc(texts, func(text string) bool { return len(text) > longestText || !utf8.ValidString(text) }) {
		return fmt.Errorf("each text of a filter must be UTF-8 of at most %d bytes", longestText)
	}
	return nil
}

// IsEmpty reports whether every job matches.
func (f *Filter) IsEmpty() bool { return len(f.States) == 0 && !f.IsNarrow() }

// IsNarrow reports whether the filter asks for more than a state.
func (f *Filter) IsNarrow() bool {
	return cmp.Or(f.ID, f.Name, f.Group, f.Reason, f.Pattern) != "" || len(f.Where) > 0 || !f.After.IsZero() || !f.Before.IsZero()
}

func (f *Filter) covers(container string) bool {
	states := f.states()
	return len(states) == 0 || slices.Contains(states, store.StateOf(container))
}

// states are those that the filter names. A pattern stands for a row of failures, and so implies failed.
func (f *Filter) states() []string {
	if len(f.States) == 0 && f.Pattern != "" {
		return []string{store.Failed}
	}
	return f.States
}

// reasons gives the texts, in lower case, of which a job's reason must have one.
func (f *Filter) reasons() []string {
	reason := strings.ToLower(f.Reason)
	if reason == "timeout" {
		// The second is how yoke and Node say it, and the third how Go does.
		return []string{reason, "timed out", "deadline exceeded"}
	}
	return []string{reason}
}

// query has Redis pass over most of the jobs that do not match.
func (s *Search) query(detail Detail) store.Query {
	f := &s.Filter
	query := store.Query{
		ID: f.ID, Group: f.Group, StampData: len(f.Where) > 0, Fields: detail.fields, LargestData: detail.largestData, Cursors: detail.hasCursor,
	}
	if f.Name != "" {
		query.Clues = append(query.Clues, store.Clue{Field: "name", AnyOf: []string{f.Name}})
	}
	if f.Reason != "" {
		clue := store.Clue{Field: "failedReason", Lower: true}
		for _, reason := range f.reasons() {
			clue.AnyOf = append(clue.AnyOf, longestWord(reason))
		}
		query.Clues = append(query.Clues, clue)
	}
	if f.Pattern != "" && f.Pattern != noReason {
		query.Clues = append(query.Clues, store.Clue{Field: "failedReason", AnyOf: []string{longestWord(f.Pattern)}})
	}
	for _, path := range slices.Sorted(maps.Keys(f.Where)) {
		query.LargestData = math.MaxInt32
		if !s.HasSecrets {
			query.Clues = append(query.Clues, store.Clue{Field: "data", AnyOf: []string{longestWord(f.Where[path])}})
		}
	}
	return query
}

// longestWord gives the longest run of characters that no JSON encoder escapes, and whose lower case Lua knows.
func longestWord(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.@ ", r)
	})
	return slices.MaxFunc(append(words, ""), func(a, b string) int { return cmp.Compare(len(a), len(b)) })
}

// matches decides about a job that has passed the query. Its id, group and state are settled by then.
func (f *Filter) matches(r *wire.Record, container string) bool {
	at := TimeOf(r)
	switch {
	case f.Name != "" && r.Name != f.Name,
		at.Before(f.After),
		!f.Before.IsZero() && !at.Before(f.Before),
		f.Pattern != "" && (!hasReason(r, container) || Mask(r.FailedReason) != f.Pattern),
		f.Reason != "" && !containsAny(strings.ToLower(r.FailedReason), f.reasons()):
		return false
	}
	for path, value := range f.Where {
		if !shape.Has(r.Data, path, value) {
			return false
		}
	}
	return true
}

// hasReason counts an empty reason only for a job that has failed.
func hasReason(r *wire.Record, container string) bool {
	return r.FailedReason != "" || container == store.Failed
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// TimeOf is when a job finished, or else was last claimed or added.
func TimeOf(r *wire.Record) time.Time { return cmp.Or(r.FinishedOn, r.ProcessedOn, r.Timestamp).Time() }

// A Detail says how much of each job to read.
type Detail struct {
	fields      []string
	largestData int
	// hasCursor says that Match.Cursor works.
	hasCursor bool
}

// filterFields are those that matches reads, but for the data.
var filterFields = []string{"name", "timestamp", "processedOn", "finishedOn", "failedReason"}

// The details.
var (
	// Whole is the whole job.
	Whole = Detail{hasCursor: true}
	// Brief is what a row of a table shows. It has the data only if that is small.
	Brief = Detail{slices.Concat(filterFields, []string{"opts", "atm", "attemptsMade", "pb", "group"}), 16 << 10, true}
	// Outline is what the tree of a flow shows.
	Outline = Detail{fields: slices.Concat(filterFields, []string{"parent"})}

	filterOnly  = Detail{fields: filterFields}
	withOptions = Detail{fields: slices.Concat(filterFields, []string{"opts"})}
)

// ParseWhere reads conditions on the data, each written FIELD=VALUE.
func ParseWhere(conditions []string) (map[string]string, error) {
	where := map[string]string{}
	for _, condition := range conditions {
		path, value, ok := strings.Cut(condition, "=")
		path = strings.TrimSpace(path)
		value = strings.TrimSpace(value)
		if !ok || path == "" {
			return nil, errors.New("write a condition on the data as FIELD=VALUE, as in customer.id=7")
		}
		if _, isRepeated := where[path]; isRepeated {
			return nil, fmt.Errorf("the field %q has two conditions, and a job must meet all: search for each in turn", path)
		}
		// A value may be pasted from JSON, with its quotes.
		var text string
		if strings.HasPrefix(value, `"`) && json.Unmarshal([]byte(value), &text) == nil {
			value = text
		}
		where[path] = value
	}
	return where, nil
}
