package faults

import (
	"context"
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

func TestKeysAndStreamLevelOff(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	OK(t, r.outside.SetMaxEvents(ctx, 1000))
	result := strings.Repeat("x", 10_000)
	w := work(t, r.server.Admin, yoke.WorkerConfig{Concurrency: 50}, func(_ context.Context, j *job) error { return j.SetResult(result) })
	for range 10 {
		Must(r.outside.AddBulk(ctx, numbered(2000, yoke.RemoveOnComplete(yoke.KeepLast(100)))))
		w.completes(2000)
		keys, events := r.server.Admin.DBSize(ctx).Val(), r.server.Admin.XLen(ctx, contract.String()+":events").Val()
		if keys > 200 || events > 1200 {
			t.Fatalf("%d keys and %d events", keys, events)
		}
	}
}

// TestSoak runs for three seconds, or for YOKE_SOAK. It is not parallel, since it measures the process.
func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(os.Getenv("YOKE_SOAK"))
	if err != nil {
		length = 3 * time.Second
	}
	r := newRig(t)
	r.proxy.DropShare(0.001, 1)
	Run(t, Must(yoke.NewWorker(r.rdb, contract, func(ctx context.Context, j *job) error {
		if j.Data%10 == 0 && j.AttemptsMade == 0 {
			return errors.New("first attempt")
		}
		return j.Log(ctx, "line")
	}, yoke.WorkerConfig{Concurrency: 50, RemoveOnComplete: yoke.KeepLast(100)})).Run)

	var first [4]int
	for stage, total := 0, 0; stage < 5; stage++ {
		for end := time.Now().Add(length / 5); time.Now().Before(end); total += 200 {
			results := Must(r.q.AddBulk(ctx, numbered(200, yoke.Attempts(2), yoke.FixedBackoff(time.Millisecond), yoke.Timeout(time.Minute))))
			Must(yoke.Await[any](ctx, r.q, results[190].ID))
			time.Sleep(20 * time.Millisecond) // The pace of the load.
		}
		Eventually(t, "the queue is empty", func() bool { c := Must(r.q.Counts(ctx)); return c.Pending()+c.Active == 0 })
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		now := [4]int{int(memory.HeapAlloc >> 20), runtime.NumGoroutine(), Must(strconv.Atoi(r.server.Info("connected_clients"))), int(r.server.Admin.DBSize(ctx).Val())}
		t.Logf("after %d jobs: heap MB, goroutines, connections, keys: %v", total, now)
		if stage == 0 {
			first = now
		}
		// Pools fill up to their bounds at their own pace.
		for i, slack := range [4]int{16, 100, 20, 20} {
			if now[i] > first[i]+slack {
				t.Errorf("figure %d has grown from %d to %d", i, first[i], now[i])
			}
		}
	}
}
