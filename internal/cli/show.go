package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yoke/yoke"
)

// shownChildren is how many of a job's children show lists. It counts them all.
const shownChildren = 100

type childRow struct {
	Queue  string           `json:"queue"`
	ID     string           `json:"id"`
	Status yoke.ChildStatus `json:"status"`
}

func (a *app) show() *cobra.Command {
	return a.queueCommand("show QUEUE ID", "Show one job, with its steps, children and log", 1, 1, func(ctx context.Context, q *queue, args []string) error {
		if args[0] == "" {
			return errors.New("the job id is empty")
		}
		for m, err := range q.Search(ctx, yoke.Filter{ID: args[0]}, yoke.SearchConfig{}) {
			if m.Job == nil {
				return err
			}
			row := rowOf(m, err)
			if err := row.addDetails(ctx, q, m.Job); err != nil {
				return err
			}
			if a.json {
				return a.printJSON(row)
			}
			return a.printJob(&row)
		}
		return fmt.Errorf("job %q of %s: %w", args[0], q, yoke.ErrNotFound)
	})
}

func (r *jobRow) addDetails(ctx context.Context, q *queue, job *yoke.RawJob) error {
	r.Steps = map[string]json.RawMessage{}
	for name, result := range job.Steps() {
		r.Steps[name] = asJSON(result)
	}
	for line, err := range q.Logs(ctx, job.ID) {
		if err != nil {
			return err
		}
		r.Logs = append(r.Logs, line)
	}
	for child, err := range job.Children(ctx) {
		if err != nil {
			return err
		}
		r.Children = append(r.Children, childRow{child.Queue, child.ID, child.Status})
		if len(r.Children) == shownChildren {
			break
		}
	}
	var err error
	if r.Children != nil {
		r.ChildCounts, err = job.ChildCounts(ctx)
	}
	return err
}

func (a *app) printJob(r *jobRow) error {
	var counts []string
	for _, status := range slices.Sorted(maps.Keys(r.ChildCounts)) {
		if n := r.ChildCounts[status]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, status))
		}
	}
	l := a.list()
	for _, field := range [][2]string{
		{"ID", r.ID}, {"Name", r.Name}, {"State", string(r.State)}, {"Running", r.running()}, {"Data", string(r.Data)}, {"Error", r.Error},
		{"Attempts", fmt.Sprintf("%d of %d", r.AttemptsMade, r.MaxAttempts)}, {"Stalls", fmt.Sprint(r.Stalls)}, {"Priority", fmt.Sprint(r.Priority)},
		{"Created", when(r.CreatedAt)}, {"Processed", when(r.ProcessedAt)}, {"Finished", when(r.FinishedAt)},
		{"Scheduler", r.Scheduler}, {"Group", r.Group}, {"Progress", string(r.Progress)}, {"Result", string(r.Result)},
		{"Last error", r.FailedReason}, {"Parent", r.Parent}, {"Children", strings.Join(counts, ", ")},
	} {
		if field[1] != "" {
			l.add(nil, field[0], field[1])
		}
	}
	for _, child := range r.Children {
		l.add(nil, "Child", fmt.Sprintf("%s:%s (%s)", child.Queue, child.ID, child.Status))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Steps)) {
		l.add(nil, "Step", name+": "+string(r.Steps[name]))
	}
	for line := range strings.Lines(strings.Join(r.Stacktrace, "\n")) {
		l.add(nil, "Trace", strings.ReplaceAll(strings.TrimRight(line, "\n"), "\t", "    "))
	}
	for _, line := range r.Logs {
		l.add(nil, "Log", line)
	}
	return l.close()
}
