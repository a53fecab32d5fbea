package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yoke/yoke"
)

// eachJob applies do to every id, also after one has failed.
func (a *app) eachJob(ids []string, do func(id string) (outcome string, err error)) (errs error) {
	l := a.list()
	for _, id := range ids {
		if outcome, err := do(id); err != nil {
			errs = errors.Join(errs, err)
		} else {
			l.add(map[string]string{"id": id, "outcome": outcome}, id, outcome)
		}
	}
	return errors.Join(errs, l.close())
}

// sweep runs an operation on many jobs, and says how far it got also if it fails.
func (a *app) sweep(verb string, do func(progress func(done int)) (int, error)) error {
	n, err := do(func(done int) { a.progress("%s %d jobs", verb, done) })
	if err != nil && n == 0 {
		return err
	}
	return errors.Join(a.report(map[string]int{strings.ToLower(verb): n}, "%s %d jobs.", verb, n), err)
}

func (a *app) retry() *cobra.Command {
	var restart bool
	c := &jobChange{
		verb: "retry", past: "retried", usualStates: "failed", everyJob: []yoke.State{yoke.StateFailed}, matching: (*queue).RetryMatching,
		isGrave: func(f yoke.Filter) bool { return slices.Contains(f.States, yoke.StateCompleted) },
	}
	c.named = func(ctx context.Context, q *queue, ids []string) error {
		if restart {
			return a.eachJob(ids, func(id string) (string, error) { return "restarted", q.Restart(ctx, id) })
		}
		return a.eachJob(ids, func(id string) (string, error) { return "retried", q.Retry(ctx, id) })
	}
	c.sweepable = []yoke.State{yoke.StateFailed, yoke.StateCompleted}
	c.sweep = func(ctx context.Context, q *queue, state yoke.State, progress func(int)) (int, error) {
		return q.RetryAll(ctx, state, yoke.SweepConfig{Progress: progress})
	}
	cmd := a.changeCommand("Run failed or completed jobs again", c)
	cmd.Flags().BoolVar(&restart, "restart", false, "give the jobs with these ids all their attempts again")
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if restart && len(args) < 2 {
			return errors.New("--restart needs job ids")
		}
		return nil
	}
	return cmd
}

func (a *app) promote() *cobra.Command {
	c := &jobChange{verb: "promote", past: "promoted", usualStates: "delayed", everyJob: []yoke.State{yoke.StateDelayed}, matching: (*queue).PromoteMatching}
	c.named = func(ctx context.Context, q *queue, ids []string) error {
		return a.eachJob(ids, func(id string) (string, error) { return "promoted", q.Promote(ctx, id) })
	}
	c.sweepable = c.everyJob
	c.sweep = func(ctx context.Context, q *queue, _ yoke.State, progress func(int)) (int, error) {
		return q.PromoteAll(ctx, yoke.PromoteConfig{Progress: progress})
	}
	return a.changeCommand("Make delayed jobs ready now", c)
}

func always(yoke.Filter) bool { return true }

func (a *app) cancel() *cobra.Command {
	c := &jobChange{verb: "cancel", past: "cancelled", usualStates: "all but completed and failed", matching: (*queue).CancelMatching, isGrave: always}
	c.named = func(ctx context.Context, q *queue, ids []string) error {
		return a.eachJob(ids, func(id string) (string, error) {
			outcome, err := q.Cancel(ctx, id)
			if outcome == yoke.CancelUnreachable {
				a.note("Job %s is held by a worker that cannot be told, such as a Node worker. It runs on, but will not be retried.", id)
			}
			return string(outcome), err
		})
	}
	return a.changeCommand("Stop pending or running jobs, which then count as failed", c)
}

func (a *app) remove() *cobra.Command {
	c := &jobChange{verb: "remove", past: "removed", usualStates: "all", matching: (*queue).RemoveMatching, isGrave: always}
	c.named = func(ctx context.Context, q *queue, ids []string) error {
		if err := a.confirm(ctx, "deleted", "Delete %d jobs of %s, with their descendants?", len(ids), q); err != nil {
			return err
		}
		return a.eachJob(ids, func(id string) (string, error) { return "removed", q.Remove(ctx, id) })
	}
	return a.changeCommand("Delete jobs: by id with their descendants, or by a filter as clean does", c)
}

func (a *app) pause() *cobra.Command {
	return a.pauseCommand("pause QUEUE", "Stop every worker's claims", true, (*queue).Pause)
}

func (a *app) resume() *cobra.Command {
	return a.pauseCommand("resume QUEUE", "Undo pause", false, (*queue).Resume)
}

func (a *app) pauseCommand(use, short string, paused bool, do func(*queue, context.Context) error) *cobra.Command {
	return a.queueCommand(use, short, 0, 0, func(ctx context.Context, q *queue, _ []string) error {
		if err := do(q, ctx); err != nil {
			return err
		}
		return a.report(map[string]bool{"paused": paused}, "%s is %s.", q, map[bool]string{true: "paused", false: "running"}[paused])
	})
}

func (a *app) clean() *cobra.Command {
	var state string
	var sweep yoke.SweepConfig
	cmd := a.queueCommand("clean QUEUE --state STATE", "Delete the jobs in a state", 0, 0, func(ctx context.Context, q *queue, _ []string) error {
		if state == "" {
			return errors.New("give --state, such as completed or failed")
		}
		if err := a.confirm(ctx, "deleted", "Delete the %s jobs of %s that are older than %v?", state, q, sweep.OlderThan); err != nil {
			return err
		}
		return a.sweep("Deleted", func(progress func(int)) (int, error) {
			sweep.Progress = progress
			return q.Clean(ctx, yoke.State(state), sweep)
		})
	})
	cmd.Flags().StringVar(&state, "state", "", "the state to clean")
	cmd.Flags().DurationVar(&sweep.OlderThan, "older-than", 0, "keep the jobs that are younger")
	cmd.Flags().IntVar(&sweep.Limit, "limit", 0, "the most jobs to delete")
	return cmd
}

func (a *app) drain() *cobra.Command {
	var delayed bool
	cmd := a.queueCommand("drain QUEUE", "Delete the jobs that are ready", 0, 0, func(ctx context.Context, q *queue, _ []string) error {
		if err := a.confirm(ctx, "deleted", "Delete the ready%s jobs of %s?", map[bool]string{true: " and the delayed"}[delayed], q); err != nil {
			return err
		}
		return a.sweep("Deleted", func(progress func(int)) (int, error) {
			return q.Drain(ctx, yoke.DrainConfig{Delayed: delayed, Progress: progress})
		})
	})
	cmd.Flags().BoolVar(&delayed, "delayed", false, "the delayed jobs too")
	return cmd
}

func (a *app) obliterate() *cobra.Command {
	var force bool
	cmd := a.queueCommand("obliterate QUEUE", "Delete a whole queue", 0, 0, func(ctx context.Context, q *queue, _ []string) error {
		if err := a.confirm(ctx, "deleted", "Delete %s with all its jobs, schedulers and settings?", q); err != nil {
			return err
		}
		return a.sweep("Deleted", func(progress func(int)) (int, error) {
			return q.Obliterate(ctx, yoke.ObliterateConfig{Force: force, Progress: progress})
		})
	})
	cmd.Flags().BoolVar(&force, "force", false, "even if jobs are running")
	return cmd
}
