package yokeotel_test

import (
	"context"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/yokeotel"
)

var (
	rdb      *redis.Client
	contract yoke.Contract[int]
	handler  yoke.Handler[int]
)

// The same hooks go to the producer and the consumer, so that the handler's span continues the trace of the add.
func Example() {
	telemetry, err := yokeotel.New(yokeotel.Config{}) // With the global providers.
	if err != nil {
		log.Fatal(err)
	}
	queue, err := yoke.NewQueue(rdb, contract, yoke.WithHooks(telemetry.Hooks()))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := telemetry.Observe(queue); err != nil {
		log.Fatal(err)
	}
	worker, err := yoke.NewWorker(rdb, contract, handler, yoke.WorkerConfig{Hooks: []yoke.Hooks{telemetry.Hooks()}})
	if err != nil {
		log.Fatal(err)
	}
	log.Print(worker.Run(context.Background()))
}
