package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
)

// Order is the payload of every queue.
type Order struct {
	Invoice int    `json:"invoice"`
	Tenant  string `json:"tenant"`
	Cents   int    `json:"cents"`
	IBAN    string `json:"iban"`
}

type (
	job   = yoke.Job[Order]
	queue = yoke.Queue[Order]
)

var tenants = []string{"acme", "acme", "acme", "acme", "globex", "globex", "initech", "umbrella"}

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// pick gives a number below n.
func pick(n int) int { return rand.IntN(n) } //nolint:gosec // It only varies the traffic.

// runShop adds and works jobs until ctx ends. tick lets time pass in the embedded Redis, whose keys do not expire by themselves.
func runShop(ctx context.Context, rdb *redis.Client, tick func(time.Duration)) error {
	keep := []yoke.DefaultOption{yoke.RemoveOnComplete(yoke.KeepLast(300)), yoke.RemoveOnFail(yoke.KeepLast(300))}
	invoices := must(yoke.NewContract[Order]("shop:prod", "invoices", append(keep, yoke.Attempts(2), yoke.FixedBackoff(3*time.Second))...))
	reports := must(yoke.NewContract[Order]("shop:prod", "reports", keep...))
	webhooks := must(must(yoke.NewContract[Order]("shop:prod", "webhooks", keep...)).WithGroups(yoke.Groups{By: "tenant", Concurrency: 2}))
	// A producer has left the environment out of its prefix, so no worker sees its jobs.
	mistaken := must(yoke.NewContract[Order]("shop", "invoices"))

	pool := must(yoke.NewPool(rdb, yoke.PoolConfig{WorkerConfig: yoke.WorkerConfig{Concurrency: 20, Name: "shop-1", ShutdownGrace: time.Millisecond}}))
	err := errors.Join(
		yoke.Serve(pool, invoices, postInvoice, yoke.Share{Concurrency: 4}),
		yoke.Serve(pool, reports, buildReport, yoke.Share{}),
		yoke.Serve(pool, webhooks, deliver, yoke.Share{}))
	if err != nil {
		return err
	}
	stopped := make(chan error, 1)
	go func() { stopped <- pool.Run(ctx) }()

	open := func(c yoke.Contract[Order]) *queue { return must(yoke.NewQueue(rdb, c)) }
	err = errors.Join(addOnce(ctx, open(reports), open(mistaken)), addTraffic(ctx, open(invoices), open(webhooks), tick))
	if ctx.Err() != nil {
		return <-stopped
	}
	return err
}

func order(number int) Order {
	return Order{Invoice: number, Tenant: tenants[pick(len(tenants))], Cents: 500 + pick(90_000), IBAN: "XX00 0000 0000 0000"}
}

func addOnce(ctx context.Context, reports, mistaken *queue) error {
	part := func(name string, children ...yoke.Flow) yoke.Flow {
		return reports.Contract().Flow(yoke.BulkJob[Order]{Name: name, Data: order(0)}, children...)
	}
	closing := yoke.BulkJob[Order]{Name: "close-month", Data: order(0), Options: []yoke.JobOption{yoke.JobID("close-month")}}
	_, flowErr := reports.AddFlow(ctx, closing, part("sum-sales", part("sum-europe"), part("sum-asia")), part("sum-refunds"), part("export-ledger"))
	_, schedulerErr := reports.UpsertScheduler(ctx, "sales", yoke.Schedule{Every: time.Minute}, yoke.BulkJob[Order]{Name: "sum-sales", Data: order(0)})
	_, addErr := mistaken.AddBulk(ctx, []yoke.BulkJob[Order]{{Name: "post", Data: order(1)}, {Name: "post", Data: order(2)}})
	return errors.Join(flowErr, schedulerErr, addErr)
}

func addTraffic(ctx context.Context, invoices, webhooks *queue, tick func(time.Duration)) error {
	for number := 4700; ctx.Err() == nil; number++ {
		data := order(number)
		_, invoiceErr := invoices.Add(ctx, "post", data)
		_, webhookErr := webhooks.Add(ctx, "invoice.created", data)
		if err := errors.Join(invoiceErr, webhookErr); err != nil {
			return err
		}
		// Orders come in waves.
		pause := time.Duration(170+110*math.Sin(float64(number)/45)) * time.Millisecond
		time.Sleep(pause)
		tick(pause)
	}
	return nil
}

// work stands for a call that takes up to so long.
func work(ctx context.Context, longest time.Duration) error {
	select {
	case <-time.After(longest/2 + time.Duration(pick(int(longest/2)))):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func postInvoice(ctx context.Context, j *job) error {
	pages, err := yoke.Step(ctx, j, "render", func(ctx context.Context) (int, error) { return 1 + pick(4), work(ctx, 600*time.Millisecond) })
	if err == nil {
		err = j.Log(ctx, fmt.Sprintf("rendered %d pages", pages))
	}
	switch number := j.Data.Invoice; {
	case err != nil:
		return err
	case number%14 == 7 && j.AttemptsMade < 2:
		return fmt.Errorf("ledger: request %08x timed out after %dms", pick(math.MaxInt32), 5000+pick(40))
	case number%37 == 0:
		return yoke.Unrecoverable(fmt.Errorf("customer %d has no tax id", 100+pick(900)))
	case number%61 == 0:
		return fmt.Errorf("ledger: period %s is closed", time.Now().Format("2006-01"))
	}
	return j.SetResult(map[string]int{"entry": 90_000 + j.Data.Invoice})
}

func buildReport(ctx context.Context, j *job) error {
	if j.Name == "export-ledger" {
		return work(ctx, time.Hour)
	}
	return work(ctx, 4*time.Second)
}

func deliver(ctx context.Context, _ *job) error { return work(ctx, 900*time.Millisecond) }
