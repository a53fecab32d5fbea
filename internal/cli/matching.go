package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/search"
	"github.com/yoke/yoke/internal/words"
)

// A jobChange is a command that takes either job ids or a filter.
type jobChange struct {
	verb, past string
	// usualStates says which states a filter that names none takes.
	usualStates string

	named    func(ctx context.Context, q *queue, ids []string) error
	matching func(*queue, context.Context, yoke.Filter, yoke.MatchingConfig) (yoke.MatchingResult, error)
	// isGrave, if set, says whether to ask first.
	isGrave func(yoke.Filter) bool
	// everyJob, if set, has the states that --all stands for.
	everyJob []yoke.State
	// sweep is the quickest way through the whole of a sweepable state.
	sweepable []yoke.State
	sweep     func(ctx context.Context, q *queue, state yoke.State, progress func(done int)) (int, error)
}

func (a *app) changeCommand(short string, c *jobChange) *cobra.Command {
	var flags filterFlags
	var all bool
	var cfg yoke.MatchingConfig
	cmd := a.queueCommand(c.verb+" QUEUE [ID...]", short, 0, -1, func(ctx context.Context, q *queue, ids []string) error {
		filter, err := flags.filter()
		if err != nil {
			return err
		}
		// Where there is --all, a state alone is no filter.
		hasFilter := all || flags.isNarrow() || c.everyJob == nil && filter.States != nil
		switch {
		case hasFilter == (len(ids) > 0) && c.everyJob == nil:
			return errors.New("give either job ids or a filter")
		case hasFilter == (len(ids) > 0):
			return errors.New("give either job ids or --all or a filter")
		case !hasFilter && (cfg.DryRun || cfg.Limit != 0 || cfg.Cursor != ""):
			return errors.New("--dry-run, --limit and --cursor need a filter: for one job, give --id")
		case !hasFilter:
			return c.named(ctx, q, ids)
		case filter.States == nil:
			filter.States = c.everyJob
		}
		return a.changeMatching(ctx, q, c, filter, cfg, !flags.isNarrow())
	})
	flags.bind(cmd, c.usualStates)
	if c.everyJob != nil {
		cmd.Flags().BoolVar(&all, "all", false, "every job in --state")
	}
	cmd.Flags().BoolVar(&cfg.DryRun, "dry-run", false, "only count the jobs that match")
	cmd.Flags().IntVar(&cfg.Limit, "limit", 0, "the most jobs to "+c.verb)
	cmd.Flags().StringVar(&cfg.Cursor, "cursor", "", "go on from where an earlier run has stopped")
	return cmd
}

func (a *app) changeMatching(ctx context.Context, q *queue, c *jobChange, filter yoke.Filter, cfg yoke.MatchingConfig, isWholeState bool) error {
	cursor := cfg.Cursor
	cfg.Progress = a.searchProgress(&cursor)
	if cfg.DryRun || !a.yes && c.isGrave != nil && c.isGrave(filter) {
		dry := cfg
		dry.DryRun = true
		counted, err := c.matching(q, ctx, filter, dry)
		if err != nil {
			return err
		}
		if cfg.DryRun {
			return a.report(map[string]any{"matched": counted.Matched, "dryRun": true}, "Would %s %d jobs. Nothing was changed.", c.verb, counted.Matched)
		}
		if counted.Matched == 0 {
			return a.reportChange(c, counted)
		}
		a.endProgress()
		if err := a.confirm(ctx, c.past, "%s the %d jobs of %s that match?", words.Capitalized(c.verb), counted.Matched, q); err != nil {
			return err
		}
		cursor = cfg.Cursor
		// The jobs that have come while the user was thinking are not those that were agreed to.
		cfg.Limit = counted.Matched
		filter.Before = counted.Newest.Add(time.Millisecond)
	}
	canSweep := len(filter.States) == 1 && slices.Contains(c.sweepable, filter.States[0])
	if isWholeState && canSweep && cfg.Limit == 0 && cfg.Cursor == "" {
		return a.sweep(words.Capitalized(c.past), func(progress func(int)) (int, error) { return c.sweep(ctx, q, filter.States[0], progress) })
	}
	result, err := c.matching(q, ctx, filter, cfg)
	if err != nil && result.Matched == 0 {
		return resumable(err, cursor)
	}
	return errors.Join(a.reportChange(c, result), resumable(err, cursor))
}

func (a *app) reportChange(c *jobChange, result yoke.MatchingResult) error {
	counts := map[string]int{"matched": result.Matched, c.past: result.Done, "changed": result.Changed, "refused": result.Refused}
	return a.report(counts, "%s", search.Summary(c.past, result.Done, result.Changed, result.Refused))
}
