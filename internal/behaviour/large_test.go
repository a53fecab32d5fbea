package behaviour

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/invariants"
	"github.com/yoke/yoke/internal/store"
	. "github.com/yoke/yoke/internal/testenv"
)

var largeText = strings.Repeat("é", 10_000)

// After a large job, the next claim reads its jobs outside the script. They must be just what the script would have given.
func TestALargeJobIsClaimedLikeAnyOther(t *testing.T) {
	each(t, func(e *env) {
		var seen []string
		for _, first := range []string{"small", largeText} {
			q := Must(yoke.NewQueue(e.rdb, Must(yoke.NewContract[string](e.prefix, fmt.Sprint(len(first))))))
			Must(q.Add(ctx, "job", first, yoke.Attempts(2), yoke.Priority(3)))
			claim := Must(q.Claim(ctx, yoke.WorkerConfig{Name: "earlier"}))
			Must(yoke.Step(ctx, claim.Job, "step", func(context.Context) (int, error) { return 7, nil }))
			Must(claim.Finish(ctx, errBoom))

			j := Must(q.Claim(ctx, yoke.WorkerConfig{Name: "later"})).Job
			Equal(e, "data", j.Data == first, true)
			Equal(e, "time of the claim", j.ProcessedAt, Must(q.Job(ctx, j.ID)).ProcessedAt)
			seen = append(seen, fmt.Sprint(j.AttemptsMade, j.AttemptsStarted, j.Priority, j.ProcessedBy, j.FailedReason, j.Stacktrace, j.Steps()))
		}
		Equal(e, "the large job", seen[1], seen[0])
	})
}

func TestALargeClaimReportsJobsThatAreGoneOrDamaged(t *testing.T) {
	each(t, func(e *env) {
		e.breaks(invariants.WrongType, invariants.Leftover)
		q, s := Must(yoke.NewQueue(e.rdb, Must(yoke.NewContract[string](e.prefix, "jobs")))), e.store()
		for range 5 {
			Must(q.Add(ctx, "job", largeText))
		}
		OK(e, e.rdb.Del(ctx, e.key("2")).Err())
		OK(e, e.rdb.Set(ctx, e.key("4"), "no hash", 0).Err())
		var claimed []string
		for n, room := range []int{1, 2, 2} {
			Equal(e, "whether the claim is read directly", s.HasLargeJobs(), n > 0)
			x := Must(s.Exchange(ctx, &store.Exchange{Room: room, Token: fmt.Sprint("token-", n), Lock: time.Hour}))
			for _, r := range x.Claimed {
				claimed = append(claimed, fmt.Sprint(r.ID, " ", r.Exists, " ", len(r.Data) > len(largeText)))
			}
		}
		Equal(e, "jobs", claimed, []string{"1 true true", "2 false false", "3 true true", "4 false false", "5 true true"})
	})
}

func TestLargeJobsInOrderedGroups(t *testing.T) {
	each(t, func(e *env) {
		const jobs = 60
		c := Must(Must(yoke.NewContract[string](e.prefix, "jobs")).WithGroups(yoke.Groups{By: "tenant", Ordered: true}))
		q, ran := Must(yoke.NewQueue(e.rdb, c)), make(chan *yoke.Job[string], jobs)
		for i := range jobs {
			Must(q.Add(ctx, "job", largeText+fmt.Sprint(i), yoke.InGroup(fmt.Sprint(i%3))))
		}
		Run(e, Must(yoke.NewWorker(e.rdb, c, func(_ context.Context, j *yoke.Job[string]) error {
			ran <- j
			return nil
		}, yoke.WorkerConfig{Concurrency: 64})).Run)
		next := map[string]int{"0": 0, "1": 1, "2": 2}
		for range jobs {
			j := Receive(e, ran)
			Equal(e, "the next of group "+j.Group, strings.TrimPrefix(j.Data, largeText), fmt.Sprint(next[j.Group]))
			next[j.Group] += 3
		}
	})
}
