// Package prefix is a producer and a ledger that must agree on their queue's prefix.
// With "bull" on one side and "bull:prod" on the other, adds succeed and the worker idles.
package prefix

import (
	"context"
	"log/slog"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
)

func invoices(env string) (yoke.Contract[int], error) {
	return yoke.NewContract[int]("bull:"+env, "invoices")
}

// Extracted announces an invoice.
func Extracted(ctx context.Context, rdb redis.UniversalClient, env string, invoice int) {
	c, err := invoices(env) // The producer's.
	var queue *yoke.Queue[int]
	if err == nil {
		queue, err = yoke.NewQueue(rdb, c)
	}
	if err == nil {
		_, err = queue.Add(ctx, "extracted", invoice)
	}
	if err != nil {
		slog.Error("could not announce the invoice", "error", err)
	}
}

// NewLedger returns the worker that posts invoices.
func NewLedger(rdb redis.UniversalClient, env string, post func(invoice int)) (*yoke.Worker[int], error) {
	c, err := invoices(env)
	if err != nil {
		return nil, err
	}
	return yoke.NewWorker(rdb, c, func(_ context.Context, job *yoke.Job[int]) error {
		post(job.Data)
		return nil
	}, yoke.WorkerConfig{})
}
