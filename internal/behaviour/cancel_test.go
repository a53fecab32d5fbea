package behaviour

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

func TestRetryClearsACancelThatAnOldWorkerLeftInPlace(t *testing.T) {
	each(t, func(e *env) {
		id := e.add(0)
		e.finish(errBoom)
		e.rdb.HSet(ctx, e.key(id), "defa", "job was cancelled")
		OK(e, e.q.Retry(ctx, id))
		Equal(e, "ending", e.finish(nil).Ending, yoke.EndCompleted)
	})
}

func TestCancelPendingJobs(t *testing.T) {
	each(t, func(e *env) {
		Must(e.q.AddFlow(ctx, named("parent"), e.c.Flow(named("child", yoke.OnFailure(yoke.FailParent)))))
		for _, id := range []string{"child", e.add(0, yoke.Attempts(3)), e.add(0, yoke.Priority(1)), e.add(0, yoke.Delay(time.Hour))} {
			Equal(e, "outcome", Must(e.q.Cancel(ctx, id)), yoke.CancelStopped)
			Fails(e, Err(yoke.Await[any](ctx, e.q, id)), "job was cancelled")
			Fails(e, Err(e.q.Cancel(ctx, id)), "while the job is failed")
		}
		e.noJob()
		e.counts(yoke.Counts{Failed: 5})
	})
}

func TestCancelRunningJob(t *testing.T) {
	each(t, func(e *env) {
		started, causes := make(chan string, 1), make(chan error, 1)
		w := e.work(yoke.WorkerConfig{LockDuration: time.Hour}, blocking(started, causes))
		e.add(0, yoke.Attempts(5))
		Equal(e, "outcome", Must(e.q.Cancel(ctx, Receive(e, started))), yoke.CancelSignalled)
		Is(e, Receive(e, causes), yoke.ErrCancelled)
		Is(e, w.expect(yoke.EndFailed).Err, yoke.ErrCancelled)
		e.counts(yoke.Counts{Failed: 1})
	})
}

func TestCancelAgainstFinishAndStall(t *testing.T) {
	each(t, func(e *env) {
		cancelled := func(cfg yoke.WorkerConfig) *yoke.Claim[int] {
			id := e.add(0, yoke.Attempts(5), yoke.FixedBackoff(time.Hour))
			claim := Must(e.q.Claim(ctx, cfg))
			Equal(e, "outcome", Must(e.q.Cancel(ctx, id)), yoke.CancelUnreachable)
			return claim
		}
		brisk := yoke.WorkerConfig{StalledInterval: time.Millisecond}
		for _, err := range []error{errBoom, yoke.Snooze(time.Hour)} {
			claim := cancelled(brisk)
			Is(e, claim.Renew(ctx), yoke.ErrCancelled)
			Equal(e, "ending", Must(claim.Finish(ctx, err)).Ending, yoke.EndFailed)
		}

		claim := cancelled(brisk)
		Equal(e, "ending", Must(claim.Finish(ctx, nil)).Ending, yoke.EndCompleted)
		OK(e, e.q.Retry(ctx, claim.Job.ID))
		Equal(e, "ending of a deliberate retry", Must(Must(e.q.Claim(ctx, brisk)).Finish(ctx, nil)).Ending, yoke.EndCompleted)

		e.rdb.Del(ctx, e.key(cancelled(brisk).Job.ID+":lock"))
		Is(e, e.work(brisk, succeed).expect(yoke.EndFailed).Err, yoke.ErrCancelled)
	})
}

func TestCancelAgainstClaim(t *testing.T) {
	each(t, func(e *env) {
		const jobs = 60
		var ran [jobs]atomic.Bool
		e.work(yoke.WorkerConfig{Concurrency: jobs, LockDuration: time.Hour}, func(ctx context.Context, j *job) error {
			ran[j.Data].Store(true)
			<-ctx.Done()
			return ctx.Err()
		})
		var callers sync.WaitGroup
		for i := range jobs {
			callers.Go(func() {
				id := e.add(i, yoke.Attempts(5))
				outcome := Must(e.q.Cancel(ctx, id))
				Fails(e, Err(yoke.Await[any](ctx, e.q, id)), "job was cancelled")
				if outcome == yoke.CancelUnreachable || outcome == yoke.CancelStopped && ran[i].Load() {
					e.Errorf("job %s was %s, and ran: %v", id, outcome, ran[i].Load())
				}
			})
		}
		callers.Wait()
	})
}

func TestTimeouts(t *testing.T) {
	each(t, func(e *env) {
		w := e.work(yoke.WorkerConfig{Timeout: 5 * time.Millisecond}, func(ctx context.Context, _ *job) error {
			select {
			case <-ctx.Done():
				Is(e, context.Cause(ctx), yoke.ErrTimeout)
			case <-time.After(300 * time.Millisecond):
			}
			return nil
		})
		e.add(0, yoke.Attempts(2))
		Fails(e, w.expect(yoke.EndRetried, yoke.EndFailed).Err, "timed out after 5ms")
		e.with("jobs", yoke.Timeout(7*time.Millisecond)).add(0)
		Fails(e, w.expect(yoke.EndFailed).Err, "timed out after 7ms")
		e.add(0, yoke.Timeout(0))
		w.completes(1)
	})
}

func TestHandlerThatIgnoresItsTimeoutRunsAlone(t *testing.T) {
	each(t, func(e *env) {
		release := make(chan bool)
		var runs atomic.Int32
		w := e.work(yoke.WorkerConfig{Concurrency: 2, LockDuration: 900 * time.Millisecond, StalledInterval: 20 * time.Millisecond},
			func(context.Context, *job) error {
				runs.Add(1)
				<-release
				return nil
			})
		id := e.add(0, yoke.Timeout(time.Millisecond), yoke.Attempts(2))
		Fails(e, Receive(e, w.errors), "ignoring its context")
		e.is(id, yoke.StateActive)
		Equal(e, "runs", runs.Load(), 1)
		close(release)
		if end := w.expect(yoke.EndRetried); !errors.Is(end.Err, yoke.ErrTimeout) {
			e.Errorf("got %v", end.Err)
		}
	})
}
