// Command producer adds a job for examples/worker. Both need REDIS_URL and APP_ENV.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/examples/queues"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	rdb, contract, err := queues.FromEnvironment()
	if err != nil {
		return err
	}
	defer rdb.Close()
	queue, err := yoke.NewQueue(rdb, contract)
	if err != nil {
		return err
	}

	invoice := queues.Invoice{Number: 42, Cents: 129_900}
	id, err := yoke.BuildJobID("invoice", invoice.Number)
	if err != nil {
		return err
	}
	result, err := queue.Add(ctx, "extracted", invoice, yoke.JobID(id), yoke.OnDuplicate(yoke.ReplaceIfFinished))
	if err != nil {
		return err
	}
	fmt.Println(result.ID, result.Outcome)
	return nil
}
