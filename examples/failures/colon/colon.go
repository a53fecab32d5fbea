// Package colon notifies a user of an answer. With the id "answer-notify:7" no job is ever added.
package colon

import (
	"context"
	"log/slog"

	"github.com/yoke/yoke"
)

// Notifications is the contract of the queue.
func Notifications() (yoke.Contract[int], error) {
	return yoke.NewContract[int]("bull:prod", "notifications")
}

// Answered records an answer. A notification that fails must not fail the request.
func Answered(ctx context.Context, queue *yoke.Queue[int], answer int) (status string) {
	id, err := yoke.BuildJobID("answer-notify", answer)
	if err == nil {
		_, err = queue.Add(ctx, "notify", answer, yoke.JobID(id))
	}
	if err != nil {
		slog.Error("could not queue the notification", "error", err)
	}
	return "recorded"
}
