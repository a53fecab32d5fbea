package yoke

import (
	"context"
	"time"
)

// WorkerInfo is a worker that is connected to the queue.
type WorkerInfo struct {
	// Name is empty unless the worker was given one.
	Name, Addr string
	// Age is that of its connection.
	Age time.Duration
}

// Workers lists the queue's workers, Go and Node. It returns [ErrUnsupported] where CLIENT LIST is not allowed.
func (q *Queue[T]) Workers(ctx context.Context) ([]WorkerInfo, error) {
	connections, err := q.store.Workers(ctx)
	var workers []WorkerInfo
	for _, c := range connections {
		workers = append(workers, WorkerInfo(c))
	}
	return workers, q.fail("list workers", err)
}
