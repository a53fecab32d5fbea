package main

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/hibiken/asynq"

	. "github.com/yoke/yoke/internal/testenv"
)

func prepareAsynq(w *workload) timed {
	// A connection for each caller: asynq is faster so than with go-redis's default pool.
	connection := asynq.RedisClientOpt{Addr: w.Addr, PoolSize: min(w.Concurrency, 100) + 10}
	client, payloadOf := asynq.NewClient(connection), w.payloads()
	add := func(i int) {
		var options []asynq.Option
		switch w.Feature {
		case "custom ids":
			options = append(options, asynq.TaskID("job-"+strconv.Itoa(i)))
		case "duplicates":
			options = append(options, asynq.TaskID("job-"+strconv.Itoa(i%2000)))
		case "delays":
			options = append(options, asynq.ProcessIn(spreadDelay(i)))
		case "keep all":
			options = append(options, asynq.Retention(time.Hour))
		}
		if _, err := client.EnqueueContext(ctx, asynq.NewTask("job", Must(json.Marshal(payloadOf(i)))), options...); !errors.Is(err, asynq.ErrTaskIDConflict) {
			Must(0, err)
		}
	}
	serve := func(ran func()) {
		server := asynq.NewServer(connection, asynq.Config{Concurrency: w.Concurrency, LogLevel: asynq.FatalLevel})
		Must(0, server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
			defer ran()
			w.work()
			return json.Unmarshal(task.Payload(), new(payload))
		})))
	}
	switch w.Kind {
	case "add":
		return w.inParallel(add)
	case "pickup":
		began := make(chan time.Time)
		serve(func() { began <- time.Now() })
		return latencies(3, 0, func() { add(0) }, began) // It polls about once a second.
	}
	(&workload{Jobs: w.Jobs, Concurrency: 16}).inParallel(add)()
	return func() (int, float64) {
		tick, done := countdown(w.Jobs)
		serve(tick)
		<-done
		return w.Jobs, 0
	}
}
