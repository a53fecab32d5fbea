package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/search"
)

// readyStates are what the command's word "ready" stands for.
var readyStates = []yoke.State{yoke.StateWaiting, yoke.StatePrioritized}

// filterFlags are a yoke.Filter on the command line.
type filterFlags struct {
	texts                yoke.Filter
	states, where        []string
	olderThan, newerThan time.Duration
	cmd                  *cobra.Command
}

// narrowingFlags are those that ask for more than a state.
var narrowingFlags = []string{"id", "name", "group", "reason", "pattern", "where", "older-than", "newer-than"}

func (f *filterFlags) bind(cmd *cobra.Command, usualStates string) {
	f.cmd = cmd
	flags := cmd.Flags()
	flags.StringSliceVar(&f.states, "state", nil,
		"waiting, prioritized, ready (both of those), delayed, waiting-children, active, completed or failed; the default is "+usualStates)
	flags.StringVar(&f.texts.ID, "id", "", "only the job with this id")
	flags.StringVar(&f.texts.Name, "name", "", "only jobs with this name")
	flags.StringVar(&f.texts.Group, "group", "", "only jobs in the group with this `key`")
	flags.StringVar(&f.texts.Reason, "reason", "", "only jobs with this `text` in their last error, in any case")
	flags.StringVar(&f.texts.Pattern, "pattern", "", "only jobs that yoke failures counts under this pattern")
	flags.StringArrayVar(&f.where, "where", nil, "only jobs whose data has this `FIELD=VALUE`, as in customer.id=7; may be repeated")
	flags.DurationVar(&f.olderThan, "older-than", 0, "only jobs that finished, or else were last claimed or added, longer ago")
	flags.DurationVar(&f.newerThan, "newer-than", 0, "the opposite of --older-than")
}

func (f *filterFlags) isNarrow() bool {
	for _, name := range narrowingFlags {
		if f.cmd.Flags().Changed(name) {
			return true
		}
	}
	return false
}

func (f *filterFlags) filter() (filter yoke.Filter, err error) {
	for _, name := range narrowingFlags {
		// An unset variable in a script would otherwise widen the filter.
		flag := f.cmd.Flags().Lookup(name)
		if text := flag.Value.String(); flag.Changed && (text == "" || flag.Value.Type() == "duration" && (text == "0s" || text[0] == '-')) {
			return filter, fmt.Errorf("--%s is %q, which would match every job: give it a value, or leave it out", name, text)
		}
	}
	if f.cmd.Flags().Changed("state") && len(f.states) == 0 {
		return filter, errors.New("--state is empty: give it a state, or leave it out")
	}
	filter = f.texts
	for _, state := range f.states {
		if state == "ready" {
			filter.States = append(filter.States, readyStates...)
		} else {
			filter.States = append(filter.States, yoke.State(state))
		}
	}
	if f.olderThan > 0 {
		filter.Before = time.Now().Add(-f.olderThan)
	}
	if f.newerThan > 0 {
		filter.After = time.Now().Add(-f.newerThan)
	}
	filter.Where, err = search.ParseWhere(f.where)
	return filter, err
}

// searchProgress shows how far a search has come, and keeps its cursor.
func (a *app) searchProgress(cursor *string) func(yoke.SearchProgress) {
	return func(p yoke.SearchProgress) {
		*cursor = p.Cursor
		a.progress("searched %d of %d jobs, and %d match", p.Seen, p.Total, p.Matched)
	}
}

// resumable adds to the error that has ended a search how to go on with it.
func resumable(err error, cursor string) error {
	if cursor == "" || !errors.Is(err, context.Canceled) && !errors.Is(err, yoke.ErrUnavailable) {
		return err
	}
	return fmt.Errorf("%w: go on with --cursor %s", err, cursor)
}
