package behaviour

import (
	"fmt"
	"testing"
	"time"

	"github.com/yoke/yoke"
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
		// The active list is searched each time, and the waiting list never.
		Contains(t, Must(server.Admin.Info(ctx, "commandstats").Result()), fmt.Sprintf("cmdstat_lpos:calls=%d,", lookups))
		e.is(late, yoke.StateWaiting)
		e.is(idOf(5000), yoke.StateUnknown)
	}
}

func TestJobLeavesALongBacklogFromTheNearerEnd(t *testing.T) {
	each(t, func(e *env) {
		e.fill(1100)
		// A second entry shows from which end Redis has searched.
		e.rdb.LPush(ctx, e.key("wait"), "3")
		e.rdb.RPush(ctx, e.key("wait"), "1099")
		OK(e, e.q.Remove(ctx, "3"))
		OK(e, e.q.ChangePriority(ctx, "1099", 1))
		wait := Must(e.rdb.LRange(ctx, e.key("wait"), 0, -1).Result())
		Equal(e, "the back", wait[:3], []string{"3", "1100", "1098"})
		Equal(e, "the front", wait[len(wait)-4:], []string{"4", "2", "1", "1099"})
	})
}

func TestLostJobBehindALongBacklogIsNotSkipped(t *testing.T) {
	each(t, func(e *env) {
		skip := opts{yoke.JobID("lost"), yoke.OnDuplicate(yoke.SkipIfPending)}
		e.rdb.HSet(ctx, e.key(e.add(0, skip...)), "timestamp", 1)
		e.rdb.Del(ctx, e.key("wait"))
		e.fill(1001)
		Fails(e, Err(e.q.Add(ctx, "job", 0, skip...)), "never run")
	})
}
