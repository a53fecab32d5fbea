package behaviour

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/invariants"
	. "github.com/yoke/yoke/internal/testenv"
)

func TestStateIsExactInALongBacklog(t *testing.T) {
	t.Parallel()
	const backlog = 12_000
	server := NewRedis(t)
	for name, idOf := range map[string]func(int) string{
		"automatic": func(i int) string { return fmt.Sprint(i + 2) },
		"custom":    func(i int) string { return fmt.Sprint("job-", i) },
	} {
		e := (&env{T: t, rdb: server.Admin, prefix: "bull"}).with(name)
		late := e.add(0, yoke.Delay(time.Hour))
		jobs := make([]bulk, backlog)
		for i := 0; name == "custom" && i < backlog; i++ {
			jobs[i].Options = opts{yoke.JobID(idOf(i))}
		}
		Must(e.q.AddBulk(ctx, jobs))
		OK(t, e.q.Promote(ctx, late))
		e.rdb.LRem(ctx, e.key("wait"), 0, idOf(5000))

		server.Do("config", "resetstat")
		const lookups = 20
		for i := range lookups {
			e.is(idOf(i*(backlog-1)/(lookups-1)), yoke.StateWaiting)
		}
		Equal(t, "searches", server.Calls("lpos"), 0)
		e.is(late, yoke.StateWaiting)
		e.is(idOf(5000), yoke.StateUnknown)
	}
}

func TestJobLeavesALongBacklogFromTheNearerEnd(t *testing.T) {
	each(t, func(e *env) {
		e.breaks(invariants.Doubled, invariants.Vanished)
		e.fill(1100)
		// A second entry shows from which end Redis has searched.
		e.rdb.LPush(ctx, e.key("wait"), "3")
		e.rdb.RPush(ctx, e.key("wait"), "1099")
		OK(e, e.q.Remove(ctx, "3"))
		OK(e, e.q.ChangePriority(ctx, "1099", 1))
		wait := Must(e.inspector.LRange(ctx, e.key("wait"), 0, -1).Result())
		Equal(e, "the back", wait[:3], []string{"3", "1100", "1098"})
		Equal(e, "the front", wait[len(wait)-4:], []string{"4", "2", "1", "1099"})
	})
}

// longList gives a queue on a server of its own, with a backlog that is out of order. In its middle is what plant adds.
func longList(t *testing.T, plant func(e *env)) (*env, *Redis) {
	server := NewRedis(t)
	e := (&env{T: t, rdb: server.Admin, prefix: "bull"}).with("jobs")
	t.Cleanup(func() { e.checkInvariants(e.rdb) })
	for _, half := range []string{"early", "late"} {
		jobs := make([]bulk, 6000)
		for i := range jobs {
			jobs[i] = named(fmt.Sprint(half, "-", i))
		}
		Must(e.q.AddBulk(ctx, jobs))
		if half == "early" {
			plant(e)
		}
	}
	e.add(0, yoke.LIFO(true))
	server.Do("config", "resetstat")
	return e, server
}

func TestDuplicatesSearchNoLongList(t *testing.T) {
	t.Parallel()
	e, server := longList(t, func(*env) {})
	jobs := make([]bulk, 256)
	for i := range jobs {
		jobs[i] = named(fmt.Sprint("early-", 20*i), yoke.OnDuplicate(yoke.SkipIfPending))
	}
	for _, result := range Must(e.q.AddBulk(ctx, jobs)) {
		Equal(t, "outcome", result.Outcome, yoke.Skipped)
	}
	Equal(t, "searches", server.Calls("lpos"), 0)
}

func TestFlowLeavesALongListInFewSearches(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(e *env){
		"tree":     func(e *env) { OK(e, e.q.Remove(ctx, "p")) },
		"children": func(e *env) { Equal(e, "removed", Must(e.q.RemovePendingChildren(ctx, "p")), 1000) },
	} {
		e, server := longList(t, func(e *env) {
			Must(e.q.AddFlow(ctx, named("p"), slices.Repeat([]yoke.Flow{e.c.Flow(bulk{})}, 1000)...))
		})
		remove(e)
		if searches := server.Calls("lpos") + server.Calls("lrem"); searches > 20 {
			t.Errorf("removing the %s took %d searches", name, searches)
		}
		e.counts(yoke.Counts{Waiting: map[string]int{"tree": 12001, "children": 12002}[name]})
	}
}

func TestSearchesForScatteredJobsAreSpreadOverCalls(t *testing.T) {
	t.Parallel()
	e, server := longList(t, func(e *env) {
		Must(e.q.AddFlow(ctx, named("p"), e.c.Flow(bulk{})))
		for range 30 {
			e.fill(700)
			e.add(0, yoke.ChildOf(e.c.Ref("p")))
		}
	})
	OK(t, e.q.Remove(ctx, "p"))
	// Each call sets its receipt, and two are for the parent.
	if perCall := server.Calls("lrem") / (server.Calls("set") - 2); perCall > 10 {
		t.Errorf("a call made %d searches", perCall)
	}
	e.counts(yoke.Counts{Waiting: 12001 + 30*700})
}

func TestSchedulersBehindALongListAreAllUpserted(t *testing.T) {
	t.Parallel()
	upsert := func(e *env, i, data int) {
		Must(e.q.UpsertScheduler(ctx, fmt.Sprint("s", i), yoke.Schedule{Every: time.Hour}, bulk{Data: data}))
	}
	e, _ := longList(t, func(e *env) {
		for i := range 40 {
			upsert(e, i, 1)
		}
	})
	var replicas sync.WaitGroup
	for i := range 40 {
		replicas.Go(func() { upsert(e, i, 2) })
	}
	replicas.Wait()
	Equal(t, "data", slices.DeleteFunc(e.data(yoke.StateWaiting), func(n int) bool { return n == 0 }), slices.Repeat([]int{2}, 40))
}

func TestStrandedJobIsADuplicateUntilItIsRetried(t *testing.T) {
	each(t, func(e *env) {
		skip := opts{yoke.JobID("lost"), yoke.OnDuplicate(yoke.SkipIfPending)}
		e.add(0, skip...)
		e.add(0, yoke.JobID("later"), yoke.Delay(time.Hour))
		e.rdb.Del(ctx, e.key("wait"), e.key("delayed"))
		Fails(e, Err(e.q.Add(ctx, "job", 0, skip...)), "never run")
		OK(e, errors.Join(e.q.Retry(ctx, "lost"), e.q.Retry(ctx, "later")))
		e.is("later", yoke.StateDelayed)
		Equal(e, "job", e.finish(nil).ID, "lost")
	})
}
