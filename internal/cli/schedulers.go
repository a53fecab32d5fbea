package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/yoke/yoke/internal/words"
)

func (a *app) schedulers() *cobra.Command {
	return a.queueCommand("schedulers QUEUE", "List a queue's job schedulers", 0, 0, func(ctx context.Context, q *queue, _ []string) error {
		l := a.list("ID", "NAME", "SCHEDULE", "NEXT", "ITERATIONS")
		for s, err := range q.Schedulers(ctx) {
			if err != nil && s.Next.IsZero() {
				return err
			}
			schedule := words.Schedule(s.Schedule.Every, s.Schedule.Pattern, s.Schedule.TimeZone)
			l.add(map[string]any{
				"id": s.ID, "name": s.Name, "everyMs": s.Schedule.Every.Milliseconds(), "pattern": s.Schedule.Pattern,
				"timeZone": s.Schedule.TimeZone, "next": s.Next, "iterations": s.Iterations, "data": s.Data,
			}, s.ID, clip(s.Name), schedule, when(s.Next), s.Iterations)
		}
		return l.close()
	})
}
