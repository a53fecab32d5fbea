package cli

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/yoke/yoke"
)

func (a *app) events() *cobra.Command {
	var after string
	var count int
	cmd := a.queueCommand("events QUEUE", "Follow a queue's events", 0, 0, func(ctx context.Context, q *queue, _ []string) error {
		for event, err := range q.Events(ctx, after) {
			if errors.Is(err, yoke.ErrEventsMissed) {
				a.note("Warning: %v", err)
				continue
			}
			if err != nil {
				return err
			}
			fields, text := event.Fields(), ""
			for _, name := range slices.Sorted(maps.Keys(fields)) {
				text += " " + name + "=" + clip(fields[name])
			}
			err := a.report(map[string]any{"id": event.ID, "event": event.Type, "fields": fields}, "%s %s%s", when(event.Time), event.Type, text)
			count--
			if err != nil || count == 0 {
				return err
			}
		}
		return nil
	})
	cmd.Flags().StringVar(&after, "after", yoke.FromNow, "start after the event with this `id`, or with "+yoke.FromOldest+" at the oldest")
	cmd.Flags().IntVar(&count, "count", 0, "stop after this many events")
	return cmd
}
