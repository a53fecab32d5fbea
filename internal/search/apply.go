package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/wire"
	"github.com/yoke/yoke/internal/words"
)

// Result is that of the root package, which documents it.
type Result struct {
	Matched, Done, Changed, Refused int
	Newest                          time.Time
}

// Change is an action on the jobs that a search finds.
type Change struct {
	Action store.Action
	DryRun bool
	// Limit, if positive, is the most jobs to match.
	Limit int
}

// StatesFor gives the states in which an action can be done, and those that it takes if the filter names none.
func StatesFor(action store.Action) (possible, usual []string) {
	unfinished := []string{store.WaitingChildren, store.Delayed, "waiting", store.Prioritized, store.Active}
	switch action {
	case store.Retry:
		return []string{store.Failed, store.Completed}, []string{store.Failed}
	case store.Promote:
		return []string{store.Delayed}, []string{store.Delayed}
	case store.Cancel:
		return unfinished, unfinished
	case store.Remove:
		all := slices.Concat(unfinished, []string{store.Completed, store.Failed})
		return all, all
	}
	return nil, nil
}

// Check returns an error unless the change can be made with the filter.
func (c Change) Check(f *Filter) error {
	possible, _ := StatesFor(c.Action)
	if possible == nil {
		return fmt.Errorf("there is no action %q", c.Action)
	}
	if f.IsEmpty() {
		return errors.New("the filter is empty, and would match every job: if that is meant, name their states")
	}
	for _, state := range f.states() {
		if !slices.Contains(possible, state) {
			return fmt.Errorf("to %s a job, its state must be %s, not %q", c.Action, strings.Join(possible, " or "), state)
		}
	}
	return nil
}

// Apply makes a change. The result is true also beside an error. A job that meets a damaged key holds up no other.
func (s Search) Apply(ctx context.Context, change Change) (Result, error) {
	if err := change.Check(&s.Filter); err != nil {
		return Result{}, err
	}
	if len(s.Filter.states()) == 0 {
		_, s.Filter.States = StatesFor(change.Action)
	}
	a := applier{Change: change, store: s.Store, query: s.query(withOptions)}
	a.query.Stamp = !change.DryRun
	a.retriesCompleted = change.Action == store.Retry && s.Filter.covers(store.Completed)
	var err error
	a.began, err = s.Store.Now(ctx)
	if err == nil {
		err = s.run(ctx, a.query, func(matches []Match) error { return a.applyTo(ctx, matches) })
	}
	return a.result, cmp.Or(err, a.fault)
}

// An applier is a change under way.
type applier struct {
	Change
	store            *store.Store
	query            store.Query
	began            wire.Int
	result           Result
	retriesCompleted bool
	// fault is the error of the first job that had to be left as it was.
	fault error
}

func (a *applier) applyTo(ctx context.Context, matches []Match) error {
	jobs := a.choose(matches)
	for len(jobs) > 0 && !a.DryRun {
		outcomes, err := a.store.Apply(ctx, a.Action, matches[0].Container, a.query, jobs)
		if err != nil {
			return err
		}
		for _, outcome := range outcomes {
			a.count(outcome)
		}
		jobs = jobs[len(outcomes):]
	}
	if a.isAtLimit() {
		return errStop
	}
	return nil
}

func (a *applier) isAtLimit() bool { return a.Limit > 0 && a.result.Matched >= a.Limit }

// choose counts the matches that are within the limit, and gives those of them to change.
func (a *applier) choose(matches []Match) []*store.Candidate {
	var jobs []*store.Candidate
	for _, m := range matches {
		if a.isAtLimit() {
			break
		}
		a.result.Matched++
		if at := TimeOf(&m.Record); at.After(a.result.Newest) {
			a.result.Newest = at
		}
		if a.result.Done > 0 && a.mayBeOwnDoing(&m) {
			a.result.Changed++
			continue
		}
		jobs = append(jobs, m.Candidate)
	}
	return jobs
}

// mayBeOwnDoing reports whether a job may have been changed by this very change, and have come back to where the search
// meets it again.
func (a *applier) mayBeOwnDoing(m *Match) bool {
	hasRunSince := m.ProcessedOn >= a.began
	return hasRunSince && (a.Action == store.Promote || a.retriesCompleted && m.Container == store.Failed)
}

func (a *applier) count(outcome store.Applied) {
	switch outcome {
	case store.Done:
		a.result.Done++
	case store.Changed:
		a.result.Changed++
	default:
		a.result.Refused++
		if fault := outcome.Fault(); fault != nil && a.fault == nil {
			a.fault = fmt.Errorf("some jobs were left as they were: %w", fault)
		}
	}
}

// Summary says what became of the jobs of a change. past is a word such as "retried".
func Summary(past string, done, changed, refused int) string {
	text := fmt.Sprintf("%s %d %s.", words.Capitalized(past), done, map[bool]string{true: "job", false: "jobs"}[done == 1])
	if changed > 0 {
		text += fmt.Sprintf(" Skipped %d that had changed since they matched.", changed)
	}
	if refused > 0 {
		text += fmt.Sprintf(" Left %d that are running, next for a scheduler, or awaited by a parent or a group.", refused)
	}
	return text
}
