package yoke

import (
	"context"
	"iter"
	"time"

	"github.com/yoke/yoke/internal/jobspec"
	"github.com/yoke/yoke/internal/search"
	"github.com/yoke/yoke/internal/store"
)

// Filter picks jobs. A job must meet every field that is set, so the zero Filter matches all.
type Filter struct {
	// States are those to look in.
	States []State
	// ID, Name and Group must be the job's own. Only ID finds a job without a pass over the queue.
	ID, Name, Group string
	// After and Before bound when the job finished, or else was last claimed or added.
	After, Before time.Time
	// Reason is text in the error of the job's last failed attempt, in any case.
	// The word "timeout" also finds "timed out" and "deadline exceeded".
	Reason string
	// Pattern is that of a [Failure], and picks the jobs that it has counted: failed ones, unless States names others.
	Pattern string
	// Where has the values of fields in the job's data, by their paths, such as "customer.id".
	// "4711" matches both the number and the string. An array matches if one of its elements does.
	Where map[string]string
}

// SearchConfig configures [Queue.Search].
type SearchConfig struct {
	// Cursor has the search go on from where an earlier one with the same filter was. It comes from a [Match] or a [SearchProgress].
	Cursor string
	// Progress is called after each step, of at most 1,000 jobs.
	Progress func(SearchProgress)
}

// SearchProgress is how far a search has come.
type SearchProgress struct {
	// Seen jobs have been looked at, out of about Total. Matched counts from the start or from SearchConfig.Cursor.
	Seen, Total, Matched int
	// Cursor is for SearchConfig.
	Cursor string
}

// Match is a job that a search has found.
type Match[T any] struct {
	*Job[T]
	State State
	// Worker names the worker that holds an active job, and has run it since ProcessedAt. It is empty if the job has
	// stalled. A worker that was given no name is "unnamed-" and the start of its random id.
	Worker string
	// Cursor is for SearchConfig, and is behind this job.
	Cursor string
}

func (c *client) newSearch(f Filter, cfg SearchConfig) *search.Search {
	s := &search.Search{Store: c.store, Cursor: cfg.Cursor, Filter: search.Filter{
		ID: f.ID, Name: f.Name, Group: f.Group, After: f.After, Before: f.Before, Reason: f.Reason, Pattern: f.Pattern, Where: f.Where,
	}}
	for _, state := range f.States {
		s.Filter.States = append(s.Filter.States, string(state))
	}
	if cfg.Progress != nil {
		s.OnProgress = func(p search.Progress) { cfg.Progress(SearchProgress(p)) }
	}
	return s
}

// Search lists the jobs that match, in steps that each take Redis a few milliseconds. It goes through the states in the
// order of a job's life, so a job that moves on meanwhile is not missed, and may come twice. One that moves back, as for
// a retry, may be left out.
//
// A job whose data does not fit comes with an error, and the search goes on. An error with a nil Job ends it.
func (q *Queue[T]) Search(ctx context.Context, f Filter, cfg SearchConfig) iter.Seq2[Match[T], error] {
	return func(yield func(Match[T], error) bool) {
		for m, err := range q.newSearch(f, cfg).Matches(ctx, search.Whole) {
			if err != nil {
				yield(Match[T]{}, q.fail("search", err))
				return
			}
			job, err := readJob[T](q.client, &m.Record)
			if m.Container == store.Delayed {
				job.DueAt = m.Due().Time()
			}
			if !yield(Match[T]{job, State(m.State()), m.Worker(), m.Cursor()}, q.failOn("read job", job.ID, err)) {
				return
			}
		}
	}
}

// Failure is the jobs that have failed for like reasons.
type Failure struct {
	// Pattern is the first line of their reasons, with # for each number, id and mail address.
	// After 1,000 patterns, all further ones are counted together, under the empty one.
	Pattern     string
	Count       int
	First, Last time.Time
	// SampleID is the id of the last of the jobs, and Sample is the start of its reason.
	SampleID, Sample string
}

// Failures groups the failed jobs that match by their reasons, the most frequent first. If the filter names states, it
// takes their jobs that have had a failed attempt. Beside an error it returns what it has read so far.
func (q *Queue[T]) Failures(ctx context.Context, f Filter, cfg SearchConfig) ([]Failure, error) {
	groups, err := q.newSearch(f, cfg).Failures(ctx)
	failures := make([]Failure, len(groups))
	for i, group := range groups {
		failures[i] = Failure(group)
	}
	return failures, q.fail("group failures", err)
}

// MatchingConfig configures [Queue.RetryMatching] and the others that change the jobs that match a filter.
// They refuse the zero Filter, and return their counts also beside an error.
type MatchingConfig struct {
	// DryRun only counts the jobs that match.
	DryRun bool
	// Limit is the most jobs to match. 0 is all.
	Limit int
	// Cursor and Progress are as in [SearchConfig].
	Cursor   string
	Progress func(SearchProgress)
}

// MatchingResult counts what became of the jobs that matched.
type MatchingResult struct {
	Matched, Done int
	// Changed jobs were skipped: between the match and the change they had moved, run, gone or been replaced,
	// or had got other data while the filter looks at that.
	Changed int
	// Refused jobs are as they were: a scheduler's next one, and for a removal, running ones and failed ones that a parent
	// or an ordered group waits for. A job that meets [ErrDamaged] counts here too, and gives that error.
	Refused int
	// Newest is the latest time, as a filter reckons it, of a job that has matched. To change no more than a dry run has
	// shown, give its Matched as the Limit, and a millisecond after its Newest as Filter.Before.
	Newest time.Time
}

// RetryMatching is [Queue.Retry] for the failed jobs that match, newest first. The filter may also name [StateCompleted].
func (q *Queue[T]) RetryMatching(ctx context.Context, f Filter, cfg MatchingConfig) (MatchingResult, error) {
	return q.apply(ctx, store.Retry, f, cfg)
}

// PromoteMatching is [Queue.Promote] for the delayed jobs that match.
func (q *Queue[T]) PromoteMatching(ctx context.Context, f Filter, cfg MatchingConfig) (MatchingResult, error) {
	return q.apply(ctx, store.Promote, f, cfg)
}

// CancelMatching is [Queue.Cancel] for the pending and running jobs that match.
func (q *Queue[T]) CancelMatching(ctx context.Context, f Filter, cfg MatchingConfig) (MatchingResult, error) {
	return q.apply(ctx, store.Cancel, f, cfg)
}

// RemoveMatching deletes the jobs that match as [Queue.Clean] would: it leaves their children, and no parent takes a
// deleted child for one that has succeeded.
func (q *Queue[T]) RemoveMatching(ctx context.Context, f Filter, cfg MatchingConfig) (MatchingResult, error) {
	return q.apply(ctx, store.Remove, f, cfg)
}

func (c *client) apply(ctx context.Context, action store.Action, f Filter, cfg MatchingConfig) (MatchingResult, error) {
	var r search.Result
	err := c.checked(string(action)+" matching jobs", jobspec.CheckCount("Limit", cfg.Limit), func() (err error) {
		s := c.newSearch(f, SearchConfig{cfg.Cursor, cfg.Progress})
		r, err = s.Apply(ctx, search.Change{Action: action, DryRun: cfg.DryRun, Limit: cfg.Limit})
		return err
	})
	return MatchingResult(r), err
}
