package behaviour

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

// mixture has runs of like jobs, each of which differs from the last in some way.
func mixture(seed uint64, parent yoke.JobRef) []bulk {
	random := rand.New(rand.NewPCG(seed, 0))
	var jobs []bulk
	for len(jobs) < 60 {
		key := fmt.Sprint("k", random.IntN(4))
		choices := []opts{
			nil, nil, nil,
			{yoke.JobID(key)},
			{yoke.JobID(key), yoke.OnDuplicate(yoke.SkipIfPending)},
			{yoke.Priority(1 + random.IntN(2))},
			{yoke.Delay(time.Hour)},
			{yoke.LIFO(true)},
			{yoke.Deduplicate(yoke.Deduplication{ID: key})},
			{yoke.Deduplicate(yoke.Deduplication{ID: key, TTL: time.Hour, Extend: true})},
			{yoke.Deduplicate(yoke.Deduplication{ID: key, Replace: true}), yoke.Delay(time.Hour)},
			{yoke.ChildOf(parent)},
			{yoke.ChildOf(yoke.JobRef{Queue: parent.Queue, ID: "missing"})},
		}
		name, options := []string{"", "a", "b"}[random.IntN(3)], choices[random.IntN(len(choices))]
		for range 1 + random.IntN(3) {
			jobs = append(jobs, bulk{Name: name, Data: len(jobs), Options: options})
		}
	}
	return jobs
}

// portrait is what a job has that does not depend on its queue or on the time.
func portrait(j *job) string {
	return string(Must(json.Marshal([]any{j.ID, j.Name, j.Data, j.Priority, j.Delay, j.DeduplicationID, j.Parent, j.Progress})))
}

// A batch tells of each job only how it differs from its neighbour, on the way to Redis and back.
func TestJobsTakeNothingFromTheirNeighbours(t *testing.T) {
	each(t, func(e *env) {
		for seed := range uint64(3) {
			together, apart := e.with(fmt.Sprint("together", seed)), e.with(fmt.Sprint("apart", seed))
			jobs := mixture(seed, e.c.Ref(e.add(0)))
			results, _ := together.q.AddBulk(ctx, jobs) //yokevet:ignore Each result has its part of the error.
			for i, j := range jobs {
				want, err := apart.q.Add(ctx, j.Name, j.Data, j.Options...)
				got := results[i]
				Equal(e, fmt.Sprint("result ", i), []any{got.ID, got.Outcome, got.OwnerID, got.Err == nil}, []any{want.ID, want.Outcome, want.OwnerID, err == nil})
			}

			var ready []string
			for _, state := range []yoke.State{yoke.StateDelayed, yoke.StateWaiting, yoke.StatePrioritized} {
				Equal(e, "order of the "+string(state), together.data(state), apart.data(state))
				for i, j := range Collect(together.q.Jobs(ctx, state)) {
					Equal(e, "listed job", portrait(j), portrait(apart.job(j.ID)))
					if i%5 == 0 { // It then has as many fields as one with a deduplication id.
						OK(e, j.UpdateProgress(ctx, i))
					}
					if state != yoke.StateDelayed {
						ready = append(ready, portrait(together.job(j.ID)))
					}
				}
			}

			claimed := make(chan string, len(ready))
			together.work(yoke.WorkerConfig{Concurrency: 40}, func(_ context.Context, j *job) error {
				claimed <- portrait(j)
				return nil
			})
			var seen []string
			for range ready {
				seen = append(seen, Receive(e, claimed))
			}
			Equal(e, "claimed jobs", slices.Sorted(slices.Values(seen)), slices.Sorted(slices.Values(ready)))
		}
	})
}
