package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/rescue"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/transport"
)

func (a *app) rescue() *cobra.Command {
	var from, to string
	r := rescue.Rescue{Progress: func(moved int) { a.progress("moved %d jobs", moved) }}
	cmd := command("rescue --from QUEUE --to QUEUE", "Move stranded jobs to the queue that has the workers", 0, 0, func(ctx context.Context, _ []string) error {
		if err := a.prepareRescue(ctx, &r, from, to); err != nil {
			return err
		}
		if err := r.Run(ctx); err != nil {
			return fmt.Errorf("stopped after %d jobs, and it is safe to run again: %w", r.Moved, err)
		}
		return a.reportRescue(&r)
	})
	cmd.Long = cmd.Short + ".\n\nJobs keep their order, data, options, logs, due times and flows. Automatic ids are given anew. A job that cannot\n" +
		"move safely stays, is reported, and makes the exit code 1. If it is interrupted, run it again."
	cmd.Flags().StringVar(&from, "from", "", "the `queue` in which the jobs are stranded")
	cmd.Flags().StringVar(&to, "to", "", "the `queue` in which the workers look")
	cmd.Flags().BoolVar(&r.DryRun, "dry-run", false, "only say what would happen")
	return cmd
}

func (a *app) reportRescue(r *rescue.Rescue) error {
	if !a.json {
		for _, job := range r.Left {
			a.say("Job %s stays: %s.", job.ID, job.Reason)
		}
		if r.Arrived > 0 {
			a.say("%d more jobs are in %s, so something still writes to it: give that the right prefix, and run this again.", r.Arrived, r.From.Queue)
		}
	}
	verb := "Moved"
	if r.DryRun {
		verb = "Would move"
	}
	summary := map[string]any{"moved": r.Moved, "left": append([]rescue.LeftJob{}, r.Left...), "arrived": r.Arrived, "dryRun": r.DryRun}
	err := a.report(summary, "%s %d jobs from %s to %s; %d stay.", verb, r.Moved, r.From.Queue, r.To.Queue, len(r.Left))
	if err == nil && len(r.Left)+r.Arrived > 0 {
		return errProblem
	}
	return err
}

func (a *app) prepareRescue(ctx context.Context, r *rescue.Rescue, from, to string) (err error) {
	if from == "" || to == "" {
		return errors.New("give both --from PREFIX:NAME and --to PREFIX:NAME")
	}
	r.From, err = a.openStore(ctx, from)
	if err != nil {
		return err
	}
	r.To, err = a.openStore(ctx, to)
	if err != nil {
		return err
	}
	// The source may have any prefix, since a wrong one is why it is being rescued.
	if _, err := yoke.NewContract[any](r.To.Queue.Prefix, r.To.Queue.Name); err != nil {
		return err
	}
	if err := mustExist(ctx, r.From); err != nil {
		return err
	}
	ask := func(format string, args ...any) error {
		if r.DryRun {
			a.note("Warning: "+format, args...)
			return nil
		}
		return a.confirm(ctx, "moved", format+" Move the jobs all the same?", args...)
	}
	if err := checkSource(ctx, r.From, ask); err != nil {
		return err
	}
	return a.checkTarget(ctx, r.To, ask)
}

func checkSource(ctx context.Context, from *store.Store, ask func(string, ...any) error) error {
	workers, err := from.Workers(ctx)
	switch {
	case len(workers) > 0:
		return fmt.Errorf("%q has %d workers, so its jobs are not stranded: to move them all the same, stop those workers first", from.Queue, len(workers))
	case errors.Is(err, transport.ErrUnsupported):
		return ask("The server does not show whether %s has workers of its own.", from.Queue)
	}
	return err
}

func (a *app) checkTarget(ctx context.Context, to *store.Store, ask func(string, ...any) error) error {
	workers, workersErr := to.Workers(ctx)
	if len(workers) > 0 {
		return nil
	}
	exists, err := to.Exists(ctx)
	if err != nil {
		return err
	}
	if !exists {
		return ask("There is no queue %s, so its name may be mistyped.", to.Queue)
	}
	if workersErr == nil {
		a.note("Warning: no worker is connected to %s.", to.Queue)
	}
	return nil
}
