// Command quickstart shows an add, a worker, a refused id and a reported duplicate.
// It uses a Redis inside the process, unless REDIS_URL is set.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
)

// Invoice is the payload.
type Invoice struct {
	Number int `json:"number"`
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	rdb, err := connect()
	if err != nil {
		return err
	}
	defer rdb.Close()

	// Producer and consumer are both made from this.
	contract, err := yoke.NewContract[Invoice]("bull:quickstart", "invoices",
		yoke.Attempts(3), yoke.ExponentialBackoff(time.Second), yoke.RemoveOnComplete(yoke.KeepLast(100)))
	if err != nil {
		return err
	}
	queue, err := yoke.NewQueue(rdb, contract)
	if err != nil {
		return err
	}
	worker, err := yoke.NewWorker(rdb, contract, func(_ context.Context, job *yoke.Job[Invoice]) error {
		return job.SetResult(fmt.Sprintf("invoice %d is posted", job.Data.Number))
	}, yoke.WorkerConfig{Concurrency: 10})
	if err != nil {
		return err
	}

	ctx, stop := context.WithTimeout(ctx, 30*time.Second)
	stopped := make(chan error)
	go func() { stopped <- worker.Run(ctx) }()
	err = produce(ctx, queue)
	stop()
	return errors.Join(err, <-stopped)
}

func produce(ctx context.Context, queue *yoke.Queue[Invoice]) error {
	added, err := queue.Add(ctx, "post", Invoice{42}, yoke.JobID("invoice-42"), yoke.OnDuplicate(yoke.ReplaceIfFinished))
	if err != nil {
		return err
	}
	fmt.Println("add:      ", added.ID, added.Outcome)

	result, err := yoke.Await[string](ctx, queue, added.ID)
	if err != nil {
		return err
	}
	fmt.Println("worker:   ", result)

	_, err = queue.Add(ctx, "post", Invoice{43}, yoke.JobID("invoice:43")) // yokevet:ignore: wrong on purpose.
	fmt.Println("refused:  ", err)

	_, err = queue.Add(ctx, "post", Invoice{42}, yoke.JobID("invoice-42"))
	fmt.Println("duplicate:", err)
	return nil
}

func connect() (*redis.Client, error) {
	url := os.Getenv("REDIS_URL")
	if url == "" {
		server, err := miniredis.Run()
		if err != nil {
			return nil, err
		}
		url = "redis://" + server.Addr()
	}
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, errors.New("REDIS_URL must look like redis://user:password@host:6379/0")
	}
	return redis.NewClient(options), nil
}
