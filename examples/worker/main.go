// Command worker runs the jobs of examples/producer until it is interrupted. Both need REDIS_URL and APP_ENV.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/examples/queues"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	rdb, contract, err := queues.FromEnvironment()
	if err != nil {
		return err
	}
	defer rdb.Close()

	worker, err := yoke.NewWorker(rdb, contract, post, yoke.WorkerConfig{Concurrency: 50})
	if err != nil {
		return err
	}
	return worker.Run(ctx)
}

func post(_ context.Context, job *yoke.Job[queues.Invoice]) error {
	fmt.Println("posted invoice", job.Data.Number)
	return nil
}
