package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/words"
)

type jobRow struct {
	ID           string          `json:"id"`
	Name         string          `json:"name"`
	State        yoke.State      `json:"state"`
	Data         json.RawMessage `json:"data"`
	AttemptsMade int             `json:"attemptsMade"`
	MaxAttempts  int             `json:"maxAttempts"`
	Priority     int             `json:"priority"`
	CreatedAt    time.Time       `json:"createdAt"`
	DueAt        time.Time       `json:"dueAt,omitzero"`
	ProcessedAt  time.Time       `json:"processedAt,omitzero"`
	FinishedAt   time.Time       `json:"finishedAt,omitzero"`
	Progress     json.RawMessage `json:"progress,omitempty"`
	Result       json.RawMessage `json:"result,omitempty"`
	FailedReason string          `json:"failedReason,omitempty"`
	Stacktrace   []string        `json:"stacktrace,omitempty"`
	Parent       string          `json:"parent,omitempty"`
	Scheduler    string          `json:"scheduler,omitempty"`
	Group        string          `json:"group,omitempty"`
	Stalls       int             `json:"stalls,omitempty"`
	// Worker and RunningSeconds are those of an active job.
	Worker         string                     `json:"worker,omitempty"`
	RunningSeconds float64                    `json:"runningSeconds,omitempty"`
	Steps          map[string]json.RawMessage `json:"steps,omitempty"`
	Children       []childRow                 `json:"children,omitempty"`
	ChildCounts    map[yoke.ChildStatus]int   `json:"childCounts,omitempty"`
	Logs           []string                   `json:"logs,omitempty"`
	// Error is why Data is null.
	Error string `json:"error,omitempty"`
}

type match = yoke.Match[json.RawMessage]

func rowOf(m match, err error) jobRow {
	row := jobRow{
		ID: m.ID, Name: m.Name, State: m.State, Data: m.Data, AttemptsMade: m.AttemptsMade, MaxAttempts: m.MaxAttempts, Priority: m.Priority,
		CreatedAt: m.CreatedAt, DueAt: m.DueAt, ProcessedAt: m.ProcessedAt, FinishedAt: m.FinishedAt,
		Progress: asJSON(m.Progress), Result: asJSON(m.Result), FailedReason: m.FailedReason, Stacktrace: m.Stacktrace,
		Scheduler: m.SchedulerID, Group: m.Group, Stalls: m.Stalls, Worker: m.Worker,
	}
	if m.State == yoke.StateActive {
		row.RunningSeconds = max(0, time.Since(m.ProcessedAt).Seconds())
	}
	if m.Parent.ID != "" {
		row.Parent = m.Parent.Queue + ":" + m.Parent.ID
	}
	if err != nil {
		row.Error = err.Error()
	}
	return row
}

// running says who runs an active job, and for how long.
func (r *jobRow) running() string {
	if r.State != yoke.StateActive {
		return ""
	}
	if r.Worker == "" {
		return "stalled, claimed " + words.Brief(time.Since(r.ProcessedAt)) + " ago"
	}
	return words.Brief(time.Since(r.ProcessedAt)) + " on " + r.Worker
}

// detail is what matters most about a job in its state.
func (r *jobRow) detail() string {
	switch {
	case r.State == yoke.StateActive:
		return r.running()
	case r.State == yoke.StateCompleted:
		return string(r.Result)
	case !r.DueAt.IsZero():
		return "due " + when(r.DueAt)
	}
	return r.FailedReason + r.Error
}

// asJSON quotes what another client has stored that is not JSON.
func asJSON(text json.RawMessage) json.RawMessage {
	if text != nil && !json.Valid(text) {
		text, _ = json.Marshal(string(text)) // A string always encodes.
	}
	return text
}

func (a *app) jobs() *cobra.Command {
	var flags filterFlags
	var limit int
	var cursor string
	cmd := a.queueCommand("jobs QUEUE", "List or search jobs", 0, 0, func(ctx context.Context, q *queue, _ []string) error {
		filter, err := flags.filter()
		if err != nil {
			return err
		}
		if !flags.isNarrow() && filter.States == nil {
			filter.States = readyStates
		}
		l := a.list("ID", "NAME", "STATE", "TRIES", "AGE", "DATA", "DETAIL")
		listed, behindLast := 0, ""
		matches := q.Search(ctx, filter, yoke.SearchConfig{Cursor: cursor, Progress: a.searchProgress(&cursor)})
		if limit == 0 && cursor == "" && !flags.isNarrow() && !slices.Contains(filter.States, yoke.StateActive) {
			matches = everyJob(ctx, q, filter.States)
		}
		for m, err := range matches {
			if m.Job == nil {
				return errors.Join(l.close(), resumable(err, cursor))
			}
			if limit > 0 && listed == limit {
				defer a.note("There are more: raise --limit, give 0 for all, or go on with --cursor %s", behindLast)
				break
			}
			listed++
			behindLast = m.Cursor
			row := rowOf(m, err)
			if a.json {
				l.add(row)
				continue
			}
			l.add(nil, row.ID, clip(row.Name), row.State, fmt.Sprintf("%d/%d", row.AttemptsMade, row.MaxAttempts),
				words.Brief(time.Since(row.CreatedAt)), clip(string(row.Data)), clip(row.detail()))
		}
		return l.close()
	})
	flags.bind(cmd, "the ready ones, or with any other filter, all")
	cmd.Flags().IntVar(&limit, "limit", 50, "the most jobs to list; 0 is all")
	cmd.Flags().StringVar(&cursor, "cursor", "", "go on from where an earlier search has stopped")
	return cmd
}

// everyJob lists whole states twice as fast as a search does, since it gives no cursor and no worker.
func everyJob(ctx context.Context, q *queue, states []yoke.State) iter.Seq2[match, error] {
	return func(yield func(match, error) bool) {
		for _, state := range states {
			for job, err := range q.Jobs(ctx, state) {
				if !yield(match{Job: job, State: state}, err) {
					return
				}
			}
		}
	}
}

func (a *app) failures() *cobra.Command {
	var flags filterFlags
	cmd := a.queueCommand("failures QUEUE", "Count the failed jobs by reason", 0, 0, func(ctx context.Context, q *queue, _ []string) error {
		filter, err := flags.filter()
		if err != nil {
			return err
		}
		failures, err := q.Failures(ctx, filter, yoke.SearchConfig{Progress: a.searchProgress(new(string))})
		if err != nil {
			return err
		}
		l := a.list("COUNT", "FIRST", "LAST", "SAMPLE", "PATTERN")
		l.width = 0 // --pattern needs the whole text, and the last column may wrap.
		for _, f := range failures {
			l.add(map[string]any{"pattern": f.Pattern, "count": f.Count, "first": f.First, "last": f.Last, "sampleId": f.SampleID, "sample": f.Sample},
				f.Count, words.Brief(time.Since(f.First))+" ago", words.Brief(time.Since(f.Last))+" ago", f.SampleID, cmp.Or(f.Pattern, "(all others)"))
		}
		return l.close()
	})
	flags.bind(cmd, "failed")
	return cmd
}
