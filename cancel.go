package yoke

import (
	"context"

	"github.com/yoke/yoke/internal/wire"
)

// CancelOutcome is what [Queue.Cancel] did.
type CancelOutcome string

const (
	// CancelStopped means that the job was pending. It has failed, and will not run.
	CancelStopped CancelOutcome = "stopped"
	// CancelSignalled means that the job is running on a Go worker, whose handler's context now ends with
	// [ErrCancelled]. If the handler returns nil all the same, the job completes. It is not retried.
	CancelSignalled CancelOutcome = "signalled"
	// CancelUnreachable means that the job is held by a Node worker or a [Claim], or has stalled, so this
	// attempt cannot be interrupted. It may complete, but no worker will run it again.
	CancelUnreachable CancelOutcome = "unreachable"
)

// Cancel stops a job, from any process. The job fails with the reason "job was
// cancelled", and for its parent and its retention that is a failure like any other.
func (q *Queue[T]) Cancel(ctx context.Context, id string) (CancelOutcome, error) {
	record, err := q.store.Job(ctx, id)
	if err != nil {
		return "", q.failOn("cancel job", id, err)
	}
	options, _ := wire.ParseOptions(record.Opts) // Without them the job is kept.
	outcome, err := q.store.Cancel(ctx, id, options.KeepFailed)
	if err != nil {
		return "", q.failOn("cancel job", id, err)
	}
	return CancelOutcome(outcome), nil
}
