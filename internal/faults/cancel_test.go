package faults

import (
	"context"
	"testing"
	"time"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

// BenchmarkCancel reports how long after the call of Cancel a running handler's context ends.
func BenchmarkCancel(b *testing.B) {
	rdb, started, ended := NewRedis(b).Admin, make(chan string), make(chan time.Time)
	q := Must(yoke.NewQueue(rdb, contract))
	Run(b, Must(yoke.NewWorker(rdb, contract, func(ctx context.Context, j *job) error {
		started <- j.ID
		<-ctx.Done()
		ended <- time.Now()
		return ctx.Err()
	}, yoke.WorkerConfig{})).Run)
	var worst time.Duration
	for b.Loop() {
		Must(q.Add(ctx, "job", 0))
		id, asked := <-started, time.Now()
		Must(q.Cancel(ctx, id))
		worst = max(worst, (<-ended).Sub(asked))
	}
	b.ReportMetric(worst.Seconds()*1000, "worst-ms")
}
