package behaviour

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

// threeSteps notes each step that runs, and calls before ahead of each point at which a worker could die.
func threeSteps(ran *string, before func(point int)) yoke.Handler[int] {
	return func(ctx context.Context, j *job) error {
		sum := 0
		for i, name := range []string{"a", "b", "c"} {
			before(2 * i)
			n, err := yoke.Step(ctx, j, name, func(context.Context) (int, error) {
				*ran += name
				before(2*i + 1)
				return i + 1, nil
			})
			if err != nil {
				return err
			}
			sum += n
		}
		before(6)
		return j.SetResult(sum)
	}
}

func TestStoredStepIsNeverRepeated(t *testing.T) {
	each(t, func(e *env) {
		// A step in which the worker dies runs again, and no other does.
		for point, want := range []string{"abc", "aabc", "abc", "abbc", "abc", "abcc", "abc"} {
			id, ran := e.add(0), ""
			_, err := e.claim().Run(ctx, threeSteps(&ran, func(at int) {
				if at == point {
					OK(e, e.store().Revoke(ctx, id))
					panic("the worker has died")
				}
			}))
			Is(e, err, yoke.ErrLockLost)
			end := Must(e.claim().Run(ctx, threeSteps(&ran, func(int) {})))
			Equal(e, fmt.Sprint("after dying at ", point), ran+string(end.Result), want+"6")
		}
	})
}

func TestRetryKeepsStepsAndRestartClearsThem(t *testing.T) {
	each(t, func(e *env) {
		ran := ""
		run := func() { Must(e.claim().Run(ctx, threeSteps(&ran, func(int) {}))) }
		id := e.add(0, yoke.JobID("x"))
		run()
		OK(e, e.q.Retry(ctx, id))
		run()
		Equal(e, "after a retry", ran, "abc")
		OK(e, e.q.Restart(ctx, id))
		run()
		e.add(0, yoke.JobID("x"), yoke.OnDuplicate(yoke.ReplaceIfFinished))
		run()
		Equal(e, "after a restart and a replacement", ran, "abcabcabc")
	})
}

func TestCheckpointResumesALoop(t *testing.T) {
	each(t, func(e *env) {
		e.add(0, yoke.Attempts(3))
		var pages []int
		e.work(yoke.WorkerConfig{}, func(ctx context.Context, j *job) error {
			cursor := Must(yoke.NewCheckpoint[int](j, "page"))
			for page := cursor.Value; page < 5; page++ {
				pages = append(pages, page)
				ended, cancel := context.WithCancel(ctx)
				cancel()
				OK(e, cursor.Save(ended, page+1))
				if page%2 == 1 {
					return errBoom
				}
			}
			return nil
		}).expect(yoke.EndRetried, yoke.EndRetried, yoke.EndCompleted)
		Equal(e, "pages", pages, []int{0, 1, 2, 3, 4})
	})
}

func TestMistakesWithSteps(t *testing.T) {
	each(t, func(e *env) {
		text := func(s string) func(context.Context) (string, error) {
			return func(context.Context) (string, error) { return s, nil }
		}
		id := e.add(0, yoke.Attempts(2))
		claim := e.claim()
		events := e.inspector.XLen(ctx, e.key("events")).Val()
		Is(e, Err(yoke.Step(ctx, claim.Job, "a", func(context.Context) (string, error) { return "", errBoom })), errBoom)
		Must(yoke.Step(ctx, claim.Job, "a", text("secret")))
		Equal(e, "events", e.inspector.XLen(ctx, e.key("events")).Val(), events)
		Fails(e, Err(yoke.Step(ctx, claim.Job, "a", text(""))), "already used")
		Fails(e, Err(yoke.Step(ctx, claim.Job, "", text(""))), "its name")
		Fails(e, Err(yoke.Step(ctx, e.job(id), "b", text(""))), "only a running attempt")
		if strings.HasSuffix(e.Name(), "fake") {
			Fails(e, Err(yoke.Step(ctx, claim.Job, "large", text(strings.Repeat("x", yoke.DefaultSizeLimit)))), "limit")
		}
		Must(claim.Finish(ctx, errBoom))
		Is(e, Err(yoke.Step(ctx, claim.Job, "late", text(""))), yoke.ErrLockLost)

		_, err := yoke.NewCheckpoint[int](e.claim().Job, "a")
		Is(e, err, yoke.ErrMisfit)
		if strings.Contains(err.Error(), "secret") {
			e.Errorf("the result is in %q", err)
		}
	})
}

func TestMaxBackoffCapsTheWait(t *testing.T) {
	each(t, func(e *env) {
		id := e.add(0, yoke.Attempts(9), yoke.ExponentialBackoff(time.Hour), yoke.MaxBackoff(3*time.Hour))
		for _, want := range []time.Duration{time.Hour, 2 * time.Hour, 3 * time.Hour, 3 * time.Hour} {
			e.finish(errBoom)
			Equal(e, "the wait", e.job(id).Delay, want)
			OK(e, e.q.Promote(ctx, id))
		}
	})
}

// backdate makes a job look as if it had been added that long ago.
func (e *env) backdate(id string, by time.Duration) {
	e.rdb.HIncrBy(ctx, e.key(id), "timestamp", -by.Milliseconds())
}

func TestJobThatStartsTooLateExpires(t *testing.T) {
	each(t, func(e *env) {
		e = e.with("jobs", yoke.ExpireAfter(time.Hour), yoke.Attempts(3))
		late, delayed := e.add(1), e.add(2, yoke.Delay(2*time.Hour))
		e.backdate(late, 61*time.Minute)
		e.backdate(delayed, 179*time.Minute)
		OK(e, e.q.Promote(ctx, delayed))
		Equal(e, "the job that runs", e.finish(errBoom).ID, delayed)
		Contains(e, e.job(late).FailedReason, "job expired: it had not started 1h0m0s after it was due")
		// Neither a retry of a job that has started, nor one by hand, expires.
		e.backdate(delayed, 9*time.Hour)
		OK(e, e.q.Retry(ctx, late))
		e.runs(delayed + " " + late)
	})
}

func TestRunsOfASchedulerNeverOverlap(t *testing.T) {
	each(t, func(e *env) {
		schedule := yoke.Schedule{Every: time.Hour, NoOverlap: true, Limit: 2}
		Must(e.q.UpsertScheduler(ctx, "s", schedule, bulk{}))
		first := e.claim()
		for range 2 {
			Must(e.q.PromoteAll(ctx, yoke.PromoteConfig{}))
			e.noJob()
			e.counts(yoke.Counts{Active: 1, Delayed: 1, Schedulers: 1})
			Must(e.q.UpsertScheduler(ctx, "s", schedule, bulk{})) // As a replica that starts does.
		}
		Must(first.Finish(ctx, nil))
		Must(e.q.PromoteAll(ctx, yoke.PromoteConfig{}))
		e.finish(nil)
		Equal(e, "NoOverlap", Must(e.q.Scheduler(ctx, "s")).Schedule.NoOverlap, true)
	})
}

func TestQuietQueueIsTrimmedByAge(t *testing.T) {
	each(t, func(e *env) {
		e.fill(450, yoke.RemoveOnComplete(yoke.KeepFor(time.Hour)))
		w := e.work(yoke.WorkerConfig{Concurrency: 50}, succeed)
		w.completes(450)
		OK(e, w.stop())
		failed, young := e.add(0), e.add(0)
		e.finish(errBoom)
		e.finish(errBoom)
		for _, id := range e.inspector.ZRange(ctx, e.key("completed"), 0, 448).Val() {
			e.rdb.ZIncrBy(ctx, e.key("completed"), -2*float64(time.Hour.Milliseconds()), id)
		}
		e.rdb.ZIncrBy(ctx, e.key("failed"), -2*float64(time.Hour.Milliseconds()), failed)
		OK(e, e.q.SetMaxEventAge(ctx, time.Millisecond))
		Equal(e, "the setting", Must(e.q.Settings(ctx)).MaxEventAge, time.Millisecond)

		e.nextStallCheck()
		e.work(yoke.WorkerConfig{RemoveOnFail: yoke.KeepFor(time.Hour)}, succeed)
		Eventually(e, "the old jobs and events are gone", func() bool {
			return Must(e.q.Counts(ctx)) == yoke.Counts{Completed: 1, Failed: 1} && e.inspector.XLen(ctx, e.key("events")).Val() < 100
		})
		e.gone(failed)
		e.is(young, yoke.StateFailed)
	})
}
