// Command outbox records an answer and notifies its asker exactly once, although the push
// fails the first time and the job is then delivered again. It needs no server.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	_ "modernc.org/sqlite"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/outbox"
)

type app struct {
	db            *sql.DB
	box           *outbox.Outbox
	notifications yoke.Contract[int]
	pushes        int
}

// recordAnswer commits the answer and its job together, or neither.
func (a *app) recordAnswer(ctx context.Context, answer int) error {
	tx, err := a.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if _, err := tx.ExecContext(ctx, `INSERT INTO answers (id) VALUES (?)`, answer); err != nil {
		return err
	}
	id, err := yoke.BuildJobID("answer-notify", answer)
	if err != nil {
		return err
	}
	job := yoke.BulkJob[int]{Name: "notify", Data: answer, Options: []yoke.JobOption{yoke.JobID(id)}}
	if err := outbox.Put(ctx, a.box, outbox.SQL(tx), a.notifications, job); err != nil {
		return err
	}
	return tx.Commit()
}

// notify is the handler.
func (a *app) notify(ctx context.Context, job *yoke.Job[int]) error {
	fmt.Printf("job %s: delivery %d\n", job.ID, job.AttemptsStarted)
	return a.box.AtMostOnce(ctx, job.ID, func(context.Context) error {
		if job.AttemptsMade == 0 {
			fmt.Println("  the push fails")
			return errors.New("the push service is down")
		}
		fmt.Println("  the push is sent")
		a.pushes++
		return nil
	})
}

func main() {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()

	rdb := redis.NewClient(&redis.Options{Addr: must(miniredis.Run()).Addr()})
	a := &app{db: must(sql.Open("sqlite", ":memory:"))}
	a.db.SetMaxOpenConns(1) // Each connection would have a database of its own.
	a.box = must(outbox.New(a.db, outbox.Config{Dialect: outbox.SQLite}))
	a.notifications = must(yoke.NewContract[int]("bull:demo", "notifications", yoke.Attempts(3), yoke.FixedBackoff(50*time.Millisecond)))
	must(a.db.ExecContext(ctx, `CREATE TABLE answers (id INTEGER PRIMARY KEY)`))
	check(a.box.Migrate(ctx))

	queue := must(yoke.NewQueue(rdb, a.notifications))
	relay := must(a.box.NewRelay(rdb, outbox.RelayConfig{}))
	ends := make(chan yoke.JobEnd, 3)
	worker := must(yoke.NewWorker(rdb, a.notifications, a.notify, yoke.WorkerConfig{
		Hooks: []yoke.Hooks{{AfterJob: func(end yoke.JobEnd) { ends <- end }}},
	}))

	check(a.recordAnswer(ctx, 7))
	fmt.Println("answer 7 is recorded, with its job in the outbox")
	running.Go(func() { check(relay.Run(ctx)) })
	running.Go(func() { check(worker.Run(ctx)) })
	end := <-ends
	for end.Ending != yoke.EndCompleted {
		end = <-ends
	}

	// Jobs arrive at least once. This stands for a worker that died before Redis heard of its success.
	check(queue.Retry(ctx, end.ID))
	<-ends
	fmt.Println("pushes sent:", a.pushes)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
