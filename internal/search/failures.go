package search

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/yoke/yoke/internal/store"
)

const (
	// mostPatterns bounds the memory for reasons that all differ.
	mostPatterns = 1000
	// longestSample is how many bytes of a sample's reason are kept.
	longestSample = 2000
)

// Failure is that of the root package, which documents it.
type Failure struct {
	Pattern          string
	Count            int
	First, Last      time.Time
	SampleID, Sample string
}

// Failures groups the jobs that match by their masked reasons, the largest group first. It takes failed jobs, unless
// the filter names states. Beside an error it gives what it has read so far.
func (s Search) Failures(ctx context.Context) ([]Failure, error) {
	if len(s.Filter.States) == 0 {
		s.Filter.States = []string{store.Failed}
	}
	byPattern := map[string]Failure{}
	var lastErr error
	for m, err := range s.Matches(ctx, filterOnly) {
		lastErr = err
		if err != nil || !hasReason(&m.Record, m.Container) {
			continue
		}
		pattern := Mask(m.FailedReason)
		if _, isKnown := byPattern[pattern]; !isKnown && len(byPattern) >= mostPatterns {
			pattern = ""
		}
		failure := byPattern[pattern]
		failure.Pattern = pattern
		failure.add(&m)
		byPattern[pattern] = failure
	}
	return slices.SortedFunc(maps.Values(byPattern), func(a, b Failure) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Pattern, b.Pattern))
	}), lastErr
}

func (f *Failure) add(m *Match) {
	at := TimeOf(&m.Record)
	f.Count++
	if f.Count == 1 || at.Before(f.First) {
		f.First = at
	}
	if f.Count == 1 || at.After(f.Last) {
		f.Last = at
		f.SampleID = m.ID
		f.Sample = strings.Clone(head(m.FailedReason, longestSample))
	}
}
