package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/yoke/yoke/internal/cron"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/wire"
)

// continueSchedule creates the next job of the claimed job's scheduler. Nothing
// else does, so if Redis cannot be asked, the job goes back for the next claim to try.
func (t *Task) continueSchedule() error {
	e := t.engine
	advance, err := t.nextIteration()
	if err == nil && advance != nil {
		// A cancel must stop this job alone, not its schedule.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), e.cfg.LockDuration)
		defer cancel()
		if err = e.store.Advance(ctx, *advance); err != nil && !errors.Is(err, store.ErrSlotTaken) {
			e.report(jobError(t.ID, fmt.Errorf("handed back, since the next job of its scheduler could not be created: %w", err)))
			return &Requeue{To: wire.Delayed, Delay: overdueAfter}
		}
	}
	if err != nil {
		e.report(jobError(t.ID, fmt.Errorf("%w: scheduler %q: %w", ErrScheduleStopped, t.SchedulerID, err)))
	}
	return nil
}

// nextIteration is nil if the schedule has come to its end.
func (t *Task) nextIteration() (*store.Advance, error) {
	repeat := t.Options.Repeat
	if repeat == nil || t.SchedulerID == "" {
		return nil, errors.New("the job lacks its repeat options or its scheduler's id: upsert the scheduler again")
	}
	now, end := t.ProcessedOn, wire.Int(repeat.EndDate)
	if repeat.Limit != nil && repeat.Count >= *repeat.Limit || end > 0 && now > end {
		return nil, nil
	}

	plan := store.Plan{Every: repeat.Every, Offset: repeat.Offset}
	after := max(now, t.Options.PrevMillis)
	if pattern := cmp.Or(repeat.Pattern, repeat.Cron); pattern != "" {
		schedule, err := cron.Parse(pattern, repeat.TimeZone)
		if err != nil {
			return nil, err
		}
		next, ok := schedule.Next(max(after, wire.Int(repeat.StartDate)).Time())
		if plan.Next = wire.Int(next.UnixMilli()); !ok || end > 0 && plan.Next > end {
			return nil, nil
		}
	} else if repeat.Every <= 0 {
		return nil, errors.New("it has neither an interval nor a pattern")
	}
	if stem, ok := wire.LegacyStem(t.Record); ok {
		plan.Legacy = &store.LegacyPlan{Stem: stem, Next: plan.Next}
		if plan.Next == 0 {
			plan.Legacy.Next = (after/repeat.Every + 1) * repeat.Every
		}
	}
	next := store.ScheduledJob{Opts: wire.NextOptions(t.Opts, t.SchedulerID, repeat.Count+1), Placement: wire.Place(t.Options)}
	return &store.Advance{Scheduler: t.SchedulerID, ClaimedID: t.ID, Plan: plan, Job: next}, nil
}
