package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/rescue"
)

func (a *app) rescue() *cobra.Command {
	type leftJob struct {
		ID     string `json:"id"`
		Reason string `json:"reason"`
	}
	var from, to string
	left := []leftJob{}
	r := rescue.Rescue{
		Left:     func(id, reason string) { left = append(left, leftJob{id, reason}) },
		Progress: func(moved int) { a.progress("moved %d jobs", moved) },
	}
	cmd := command("rescue --from QUEUE --to QUEUE", "Move stranded pending jobs to the queue that has the workers", 0, 0, func(ctx context.Context, _ []string) error {
		if err := a.prepareRescue(ctx, &r, from, to); err != nil {
			return err
		}
		if err := r.Run(ctx); err != nil {
			return fmt.Errorf("stopped after %d jobs, and it is safe to run again: %w", r.Moved, err)
		}
		if !a.json {
			for _, job := range left {
				a.say("Job %s stays: %s.", job.ID, job.Reason)
			}
		}
		verb := map[bool]string{false: "Moved", true: "Would move"}[r.DryRun]
		err := a.report(map[string]any{"moved": r.Moved, "left": left, "dryRun": r.DryRun}, "%s %d jobs from %s to %s; %d stay.", verb, r.Moved, from, to, len(left))
		if err == nil && len(left) > 0 {
			return errProblem
		}
		return err
	})
	cmd.Long = cmd.Short + ".\n\nJobs keep their order, data, options and due times. Automatic ids are given anew. A job that cannot\n" +
		"move safely stays, is reported, and makes the exit code 1. If interrupted, run it again within seven days."
	cmd.Flags().StringVar(&from, "from", "", "the `queue` in which the jobs are stranded")
	cmd.Flags().StringVar(&to, "to", "", "the `queue` in which the workers look")
	cmd.Flags().BoolVar(&r.DryRun, "dry-run", false, "only say what would happen")
	return cmd
}

func (a *app) prepareRescue(ctx context.Context, r *rescue.Rescue, from, to string) (err error) {
	if from == "" || to == "" {
		return errors.New("give both --from PREFIX:NAME and --to PREFIX:NAME")
	}
	if r.From, err = a.openStore(ctx, from); err != nil {
		return err
	}
	if r.To, err = a.openStore(ctx, to); err != nil {
		return err
	}
	// The source may have any prefix, since a wrong one is why it is being rescued.
	if _, err := yoke.NewContract[any](r.To.Queue.Prefix, r.To.Queue.Name); err != nil {
		return err
	}
	if workers, err := r.To.Workers(ctx); err == nil && len(workers) == 0 {
		a.note("Warning: no worker is connected to %s.", to)
	}
	return mustExist(ctx, r.From)
}
