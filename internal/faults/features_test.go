package faults

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

// BenchmarkTenfold times features at a size and at ten times that. Each returns the part that is timed.
func BenchmarkTenfold(b *testing.B) {
	for _, feature := range []struct {
		name    string
		size    int
		prepare func(b *testing.B, server *Redis, size int) func()
	}{
		{"jobs of three steps", 3000, func(b *testing.B, server *Redis, size int) func() { return withSteps(b, server, size, 3) }},
		{"steps of one job", 1000, func(b *testing.B, server *Redis, size int) func() { return withSteps(b, server, 1, size) }},
		{"queues of 100 jobs in a pool", 100, poolOfBacklogs},
		{"groups of 10 jobs", 1000, groupsOfTen},
		{"jobs added to 12 partitions", 20_000, partitionedAdds},
		{"jobs of 20 KB searched", 2000, largeSearch},
	} {
		for _, size := range []int{feature.size, 10 * feature.size} {
			b.Run(fmt.Sprint(size, " ", feature.name), func(b *testing.B) {
				timed := feature.prepare(b, NewRedis(b), size)
				began := time.Now()
				timed()
				b.ReportMetric(time.Since(began).Seconds()*1e6/float64(size), "us/each")
				var memory runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.HeapAlloc)/1e6, "heap-MB")
			})
		}
	}
}

// runUntil returns a function that runs a worker or a pool until done has had so many signals.
func runUntil(b *testing.B, run func(context.Context) error, done chan bool, count int) func() {
	return func() {
		Run(b, run)
		for range count {
			<-done
		}
	}
}

func withSteps(b *testing.B, server *Redis, jobs, steps int) func() {
	Must(Must(yoke.NewQueue(server.Admin, contract)).AddBulk(ctx, numbered(jobs)))
	done := make(chan bool, jobs)
	worker := Must(yoke.NewWorker(server.Client(b), contract, func(ctx context.Context, j *job) error {
		for i := range steps {
			Must(yoke.Step(ctx, j, strconv.Itoa(i), func(context.Context) (int, error) { return i, nil }))
		}
		done <- true
		return nil
	}, yoke.WorkerConfig{Concurrency: 100}))
	return runUntil(b, worker.Run, done, jobs)
}

func poolOfBacklogs(b *testing.B, server *Redis, size int) func() {
	done := make(chan bool, 100*size)
	pool, queues := poolOf(b, server, size, func(context.Context, *job) error {
		done <- true
		return nil
	})
	for _, q := range queues {
		Must(q.AddBulk(ctx, numbered(100)))
	}
	return runUntil(b, pool.Run, done, 100*size)
}

func groupsOfTen(b *testing.B, server *Redis, size int) func() {
	c := Must(Must(yoke.NewContract[tenantJob]("bull", "groups", yoke.RemoveOnComplete(yoke.KeepNone()))).WithGroups(yoke.Groups{By: "tenant", Ordered: true}))
	(&groupsBench{B: b, server: server, q: Must(yoke.NewQueue(server.Admin, c))}).fill(10*size, func(i int) int { return 1 + i%size })
	done := make(chan bool, 10*size)
	worker := Must(yoke.NewWorker(server.Client(b), c, func(context.Context, *yoke.Job[tenantJob]) error {
		done <- true
		return nil
	}, yoke.WorkerConfig{Concurrency: 100}))
	return runUntil(b, worker.Run, done, 10*size)
}

func partitionedAdds(b *testing.B, server *Redis, size int) func() {
	q := Must(yoke.NewPartitionedQueue(server.Client(b), twelve))
	return func() {
		for range size / 1000 {
			Must(q.AddBulk(ctx, numbered(1000)))
		}
	}
}

func largeSearch(b *testing.B, server *Redis, size int) func() {
	q := Must(yoke.NewQueue(server.Client(b), Must(yoke.NewContract[map[string]string]("bull", "large"))))
	for i := range size {
		Must(q.Add(ctx, "job", map[string]string{"a": strings.Repeat("lorem 42 ", 2200), "invoice": strconv.Itoa(i)}))
	}
	return func() {
		Equal(b, "matches", len(Collect(q.Search(ctx, yoke.Filter{Where: map[string]string{"invoice": "1711"}}, yoke.SearchConfig{}))), 1)
	}
}
