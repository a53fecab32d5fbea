package behaviour

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/invariants"
	. "github.com/yoke/yoke/internal/testenv"
)

// grouped returns the same test with groups. Its payload is a number, so its jobs name their groups with InGroup.
func (e *env) grouped(groups yoke.Groups, defaults ...yoke.DefaultOption) *env {
	other := e.with(e.c.Name(), defaults...)
	groups.By = "tenant.id"
	other.c = Must(other.c.WithGroups(groups))
	other.q = Must(yoke.NewQueue(e.rdb, other.c))
	return other
}

// addTo adds a job for each letter, to the group with that letter. Its data counts from 1, as its id does in a new queue.
func (e *env) addTo(letters string, options ...yoke.JobOption) {
	e.Helper()
	var jobs []bulk
	for i, letter := range letters {
		jobs = append(jobs, bulk{Name: "job", Data: i + 1, Options: append(opts{yoke.InGroup(string(letter))}, options...)})
	}
	OK(e, Err(e.q.AddBulk(ctx, jobs)))
}

// runAll completes every job that can be claimed, and gives each as its group and its id, as in "a1 b2".
func (e *env) runAll() string {
	e.Helper()
	var ran []string
	for {
		claim, err := e.q.Claim(ctx, yoke.WorkerConfig{})
		if errors.Is(err, yoke.ErrNoJob) {
			return strings.Join(ran, " ")
		}
		OK(e, err)
		ran = append(ran, claim.Job.Group+claim.Job.ID)
		OK(e, Err(claim.Finish(ctx, nil)))
	}
}

func (e *env) runs(want string) {
	e.Helper()
	Equal(e, "jobs that ran", e.runAll(), want)
}

// file has the ready jobs filed, and claims none.
func (e *env) file() {
	e.Helper()
	s := e.store()
	s.GroupRules = Must(e.inspector.HGet(ctx, e.key("meta"), "groupRules").Result())
	Must(s.RecoverStalled(ctx, time.Hour, 1))
	OK(e, s.File(ctx))
}

// switchOn has the groups declared, on a queue that has no job.
func (e *env) switchOn() *env {
	e.Helper()
	e.noJob()
	return e
}

// nextStallCheck lets the next claim or worker make one at once.
func (e *env) nextStallCheck() { e.rdb.Del(ctx, e.key("stalled-check")) }

func (e *env) groupKey(suffix string) string {
	return e.prefix + "::yoke:" + e.c.Name() + ":groups" + suffix
}

func (e *env) hasNoGroups(keys ...string) {
	e.Helper()
	all := []string{e.groupKey(""), e.groupKey(":ring"), e.groupKey(":timers"), e.groupKey(":slots"), e.groupKey(":halted")}
	for _, key := range keys {
		all = append(all, e.groupKey(":"+key+":line"))
	}
	for _, key := range all {
		Equal(e, "the existence of "+key, e.inspector.Exists(ctx, key).Val(), 0)
	}
}

func (e *env) groupCheck(name string) yoke.Check {
	e.Helper()
	for _, check := range e.q.Health(ctx).Checks {
		if check.Name == name {
			return check
		}
	}
	return yoke.Check{}
}

func TestGroupsTakeTurnsByWeight(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{})
		e.addTo("aaaabbc")
		e.runs("a1 b5 c7 a2 b6 a3 a4")
		e.hasNoGroups("a", "b", "c")

		OK(e, e.q.SetGroupLimits(ctx, "b", yoke.GroupLimits{Weight: 3}))
		e.addTo("aaabbbbb")
		e.runs("a8 b11 b12 b13 a9 b14 b15 a10")
		OK(e, e.q.SetGroupLimits(ctx, "b", yoke.GroupLimits{}))
		e.hasNoGroups("a", "b")
	})
}

func TestOneClaimDealsItsJobsRoundTheGroups(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{})
		OK(e, e.q.SetGroupLimits(ctx, "b", yoke.GroupLimits{Weight: 2}))
		e.addTo("aaaaaaaabbbbbbbbc")
		batches := make(chan string, 20)
		e.start(yoke.WorkerConfig{}, func(cfg yoke.WorkerConfig) (*yoke.Worker[int], error) {
			return yoke.NewBatchWorker(e.rdb, e.c, func(_ context.Context, jobs []*job) error {
				counts := map[string]int{}
				for _, j := range jobs {
					counts[j.Group]++
				}
				batches <- fmt.Sprint(counts)
				return nil
			}, yoke.Batch{Size: 5, Wait: time.Hour}, cfg)
		})
		Equal(e, "the first batch", Receive(e, batches), "map[a:2 b:2 c:1]")
	})
}

func TestCapHoldsOverAllWorkersAndIdlesNoSlot(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{Concurrency: 2})
		e.addTo(strings.Repeat("a", 30) + "bbbbb")
		started, release := make(chan string, 40), make(chan bool)
		var runningOfA atomic.Int32
		handle := func(_ context.Context, j *job) error {
			if j.Group == "a" {
				if runningOfA.Add(1) > 2 {
					e.Error("the cap was passed")
				}
				defer runningOfA.Add(-1)
				started <- j.ID
				<-release
			}
			return nil
		}
		e.work(yoke.WorkerConfig{Concurrency: 8}, handle)
		e.work(yoke.WorkerConfig{Concurrency: 8}, handle)
		Receive(e, started)
		Receive(e, started)
		Eventually(e, "b is done", func() bool { return Must(e.q.Counts(ctx)) == yoke.Counts{Waiting: 28, Active: 2, Completed: 5} })
		close(release)
		Eventually(e, "all is done", func() bool { return Must(e.q.Counts(ctx)).Completed == 35 })
		e.hasNoGroups("a", "b")
	})
}

func TestOverrideNeedsNoDefault(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{})
		OK(e, e.q.SetGroupLimits(ctx, "a", yoke.GroupLimits{Concurrency: 1}))
		e.addTo("aab")
		first := e.claim()
		e.runs("b3")
		OK(e, e.q.SetGroupLimits(ctx, "a", yoke.GroupLimits{Concurrency: 2}))
		e.runs("a2")
		Must(first.Finish(ctx, nil))
	})
}

func TestGroupsRateLimitAndRest(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{RateLimit: yoke.RateLimit{Max: 2, Per: time.Hour}})
		e.addTo("aaabbb")
		e.runs("a1 b4 a2 b5")
		if left := Must(e.q.Group(ctx, "a")).LimitedFor; left < 59*time.Minute {
			e.Errorf("it is limited for %v", left)
		}
		OK(e, e.q.SetGroupLimits(ctx, "b", yoke.GroupLimits{RateLimit: yoke.RateLimit{Max: 9, Per: time.Hour}}))
		e.addTo("bc")
		Equal(e, "ending", e.finish(yoke.GroupRateLimited(time.Hour)).Ending, yoke.EndRequeued)
		e.runs("c8")
		OK(e, e.q.ResumeGroup(ctx, "b"))
		e.runs("b6 b7")
	})
}

func TestWorkerWakesWhenAGroupsWindowEnds(t *testing.T) {
	each(t, func(e *env) {
		const window = 60 * time.Millisecond
		e = e.grouped(yoke.Groups{RateLimit: yoke.RateLimit{Max: 2, Per: window}})
		e.addTo("aaaaaa")
		e.work(yoke.WorkerConfig{Concurrency: 4}, succeed).completes(6)
		if took := e.job("5").ProcessedAt.Sub(e.job("1").ProcessedAt); took < 2*window {
			e.Errorf("three windows began within %v", took)
		}
		Eventually(e, "the group is forgotten", func() bool { return e.inspector.Exists(ctx, e.groupKey(""), e.groupKey(":timers")).Val() == 0 })
	})
}

func TestGroupRateLimitedRestsAQueueWithoutGroups(t *testing.T) {
	each(t, func(e *env) {
		e.add(1)
		e.finish(yoke.GroupRateLimited(time.Hour))
		e.noJob()
	})
}

func TestOrderedJobKeepsItsPlace(t *testing.T) {
	each(t, func(e *env) {
		for name, interrupt := range map[string]func(e *env){
			"retry":     func(e *env) { e.finish(errBoom) },
			"hand-back": func(e *env) { e.finish(yoke.RateLimited(0)) },
			"snooze": func(e *env) {
				e.finish(yoke.Snooze(time.Hour))
				e.noJob()
				OK(e, e.q.Promote(ctx, "1"))
			},
			"stall": func(e *env) {
				e.claim()
				e.rdb.Del(ctx, e.key("1:lock"))
				e.nextStallCheck()
				e.noJob()
				e.nextStallCheck()
			},
		} {
			e := e.with(name).grouped(yoke.Groups{Ordered: true}, yoke.Attempts(9))
			e.addTo("aaa")
			interrupt(e)
			e.addTo("a")
			Equal(e, name, e.runAll(), "a1 a2 a3 a4")
			e.hasNoGroups("a")
		}
	})
}

func TestUnorderedJobFreesItsSlotAndObeysPriority(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{Concurrency: 1}, yoke.Attempts(2), yoke.FixedBackoff(time.Hour))
		e.addTo("aa")
		e.finish(errBoom)
		e.addTo("a", yoke.Priority(5))
		e.addTo("a", yoke.Priority(1))
		e.addTo("a", yoke.LIFO(true))
		e.addTo("a", yoke.Priority(9))
		e.file()
		OK(e, e.q.ChangePriority(ctx, "6", 3))
		e.runs("a5 a2 a4 a6 a3")
		e.is("1", yoke.StateDelayed)
	})
}

func TestFailureHaltsAnOrderedGroup(t *testing.T) {
	each(t, func(e *env) {
		for name, test := range map[string]struct {
			keep yoke.Retention
			lift func(e *env) error
			want string
		}{
			"retry":  {yoke.KeepNone(), func(e *env) error { return e.q.Retry(ctx, "1") }, "a1 a2"},
			"remove": {yoke.KeepLast(1), func(e *env) error { return e.q.Remove(ctx, "1") }, "a2"},
			"all":    {yoke.KeepAll(), func(e *env) error { return Err(e.q.RetryAll(ctx, yoke.StateFailed, yoke.SweepConfig{})) }, "a1 b3 a2"},
		} {
			e := e.with(name).grouped(yoke.Groups{Ordered: true}, yoke.RemoveOnFail(test.keep))
			e.addTo("aab")
			e.finish(errBoom)
			e.finish(errBoom)
			e.noJob()
			Equal(e, "cleaned", Must(e.q.Clean(ctx, yoke.StateFailed, yoke.SweepConfig{})), 0)
			e.counts(yoke.Counts{Waiting: 1, Failed: 2})
			Equal(e, "halted by", Must(e.q.Group(ctx, "a")).HaltedBy, "1")
			Equal(e, "health", e.groupCheck("halted-groups").Status, yoke.StatusProblem)
			OK(e, test.lift(e))
			Equal(e, name, e.runAll(), test.want)
			Equal(e, "halted groups", Must(e.q.Stats(ctx)).Groups.Halted, map[bool]int{false: 1}[name == "all"])
		}

		e = e.grouped(yoke.Groups{Ordered: true, ContinueOnFailure: true})
		e.addTo("aa")
		e.finish(errBoom)
		OK(e, e.q.Retry(ctx, "1"))
		e.runs("a2 a1")
	})
}

func TestFiledJobsAreWaiting(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{}).switchOn()
		e.addTo(strings.Repeat("ab", 50))
		e.addTo("a", yoke.Delay(time.Hour))
		e.file()
		e.addTo("c")
		e.counts(yoke.Counts{Waiting: 101, Delayed: 1})
		e.is("7", yoke.StateWaiting)
		Equal(e, "waiting", len(e.data(yoke.StateWaiting)), 101)
		Equal(e, "delayed", e.data(yoke.StateDelayed), []int{1})
		Fails(e, e.q.Promote(ctx, "7"), "waiting")
		Fails(e, e.q.ChangeDelay(ctx, "7", time.Hour), "waiting")
		Fails(e, Err(e.q.CountsByPriority(ctx, 0)), "within its group")
		Equal(e, "orphans", len(Collect(e.q.GroupJobs(ctx, "b"))), 50)
		if stats := Must(e.q.Stats(ctx)); stats.Overdue != 0 || stats.Groups.Count != 2 {
			e.Errorf("the stats are %+v", stats)
		}

		OK(e, e.q.Remove(ctx, "1"))
		Equal(e, "cancel", Must(e.q.Cancel(ctx, "3")), yoke.CancelStopped)
		busiest := Must(e.q.BusiestGroups(ctx, 1))
		Equal(e, "busiest", fmt.Sprint(len(busiest), busiest[0].Key, busiest[0].Waiting, Must(e.q.Group(ctx, "a")).Waiting), "1b50 48")
		for j, err := range e.q.GroupJobs(ctx, "b") {
			OK(e, e.q.Remove(ctx, Must(j, err).ID))
		}
		Equal(e, "promoted", Must(e.q.PromoteAll(ctx, yoke.PromoteConfig{})), 1)
		Equal(e, "cleaned", Must(e.q.Clean(ctx, yoke.StateDelayed, yoke.SweepConfig{})), 0)
		Equal(e, "cleaned", Must(e.q.Clean(ctx, yoke.StateWaiting, yoke.SweepConfig{Limit: 8})), 8)
		Equal(e, "drained", Must(e.q.Drain(ctx, yoke.DrainConfig{})), 42)
		e.hasNoGroups("a", "b", "c")
	})
}

func TestPauseAndDrainOfOneGroup(t *testing.T) {
	each(t, func(e *env) {
		Fails(e, e.q.PauseGroup(ctx, "a"), "neither the contract nor any worker")
		e = e.grouped(yoke.Groups{})
		OK(e, e.q.PauseGroup(ctx, "a"))
		e.addTo("aab")
		e.runs("b3")
		OK(e, e.q.Pause(ctx))
		e.addTo("ab")
		e.addTo("a", yoke.Priority(1))
		Equal(e, "drained", Must(e.q.DrainGroup(ctx, "a")), 4)
		e.noJob()
		OK(e, e.q.Resume(ctx))
		e.addTo("a")
		w := e.work(yoke.WorkerConfig{}, succeed)
		Equal(e, "first", w.expect(yoke.EndCompleted).ID, "5")
		OK(e, e.q.ResumeGroup(ctx, "a"))
		Equal(e, "second", w.expect(yoke.EndCompleted).ID, "7")
	})
}

func TestObliterateLeavesNoGroup(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{Ordered: true})
		e.addTo("aabbcc")
		e.finish(errBoom)
		e.claim()
		OK(e, e.q.PauseGroup(ctx, "d"))
		Equal(e, "deleted", Must(e.q.Obliterate(ctx, yoke.ObliterateConfig{Force: true})), 6)
		e.hasNoGroups("a", "b", "c")
	})
}

func TestQueuesLimitsApplyOnTopOfGroups(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{})
		e.addTo("abc")
		OK(e, e.q.SetConcurrency(ctx, 1))
		first := e.claim()
		e.noJob()
		Must(first.Finish(ctx, nil))
		OK(e, e.q.SetRateLimit(ctx, yoke.RateLimit{Max: 1, Per: time.Hour}))
		e.runs("b2")
	})
}

func TestParentFreesItsPlaceForItsChildren(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{Ordered: true})
		e.addTo("aa")
		parent := e.claim()
		child := e.c.Flow(bulk{Name: "child", Options: opts{yoke.InGroup("a"), yoke.JobID("child")}})
		Must(parent.Job.AddChildren(ctx, child))
		Must(parent.Finish(ctx, parent.Job.WaitForChildren(ctx)))
		e.runs("a2 achild a1")
	})
}

func TestDeduplicationCannotLockAnOrderedGroup(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{Ordered: true}, yoke.Attempts(2), yoke.FixedBackoff(time.Hour))
		replacing := opts{yoke.InGroup("a"), yoke.Deduplicate(yoke.Deduplication{ID: "x", Replace: true})}
		e.add(1, replacing...)
		e.add(2, yoke.InGroup("a"), yoke.Deduplicate(yoke.Deduplication{ID: "y"}))
		e.finish(errBoom)
		e.add(3, replacing...) // It takes the place of the job that waits for its retry.
		e.file()
		e.add(4, replacing...) // A job that waits in its group is not a delayed one.
		e.runs("a2 a3")
	})
}

func TestSchedulerRunsInItsGroup(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{Ordered: true}).switchOn()
		upsert := func() {
			Must(e.q.UpsertScheduler(ctx, "s", yoke.Schedule{Every: time.Hour}, bulk{Options: opts{yoke.InGroup("a")}}))
		}
		upsert()
		e.file()
		upsert()
		e.file()
		Equal(e, "drained", Must(e.q.DrainGroup(ctx, "a")), 0)
		for range 2 {
			claim := e.claim()
			Equal(e, "group", claim.Job.Group, "a")
			Must(claim.Finish(ctx, nil))
			e.counts(yoke.Counts{Delayed: 1, Completed: int(e.inspector.ZCard(ctx, e.key("completed")).Val()), Schedulers: 1})
			Must(e.q.PromoteAll(ctx, yoke.PromoteConfig{}))
		}
	})
}

// addForeign adds a job as a client with no contract would.
func (e *env) addForeign(data, options string) string {
	raw := Must(yoke.NewQueue(e.rdb, Must(yoke.NewContract[json.RawMessage](e.prefix, e.c.Name()))))
	id := Must(raw.Add(ctx, "job", json.RawMessage("0"))).ID
	e.rdb.HSet(ctx, e.key(id), "data", data, "opts", options)
	return id
}

func TestGroupKeyOfAForeignJob(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{}).switchOn()
		odd := "a*[b]:{c}\n\"é\":meta"
		for _, test := range []struct{ data, options, want string }{
			{`{"tenant":{"id":"acme"}}`, `{}`, "acme"},
			{`{"tenant":{"id":42}}`, `{}`, "42"},
			{`{"tenant":{"id":"42"},"cut":"\ud83d"}`, `{}`, "42"},
			{`{"tenant":{"id":` + string(Must(json.Marshal(odd))) + `}}`, `{}`, odd},
			{`{"tenant":{"id":"acme"}}`, `{"group":{"id":"other"}}`, "other"},
			{`7`, `{"group":{"id":7}}`, "7"},
			{`{"tenant":{"id":123456789012345}}`, `{"group":{"id":1.2345678901234e+14}}`, "123456789012345"},
			{`{"tenant":{"id":9007199254740993}}`, `{}`, "9007199254740992"},
			{`{"tenant":{"id":9007199254740992}}`, `{}`, "9007199254740992"},
			{`{"tenant":{"id":"` + strings.Repeat("x", 300) + `"}}`, `{}`, "sha1:"},
			{`{"tenant":{"id":1.5}}`, `{}`, ""},
			{`{"tenant":"acme"}`, `{}`, ""},
			{`not json`, `not json "group"`, ""},
		} {
			id := e.addForeign(test.data, test.options)
			e.file()
			got := e.inspector.HGet(ctx, e.key(id), "group").Val()
			if strings.HasPrefix(test.want, "sha1:") {
				Equal(e, "a long key", fmt.Sprint(got[:5], len(got)), "sha1:45")
			} else {
				Equal(e, test.data, got, test.want)
			}
		}
		Contains(e, e.groupCheck("keyless-jobs").Detail, "3 jobs")
		Equal(e, "the odd group", Must(e.q.DrainGroup(ctx, odd)), 1)
	})
}

func TestGroupKeyAtTheTopOfTheData(t *testing.T) {
	each(t, func(e *env) {
		e.c = Must(e.c.WithGroups(yoke.Groups{By: "t"}))
		e.q = Must(yoke.NewQueue(e.rdb, e.c))
		e.switchOn()
		for data, want := range map[string]string{
			`{"t":"a"}`: "a", `{"n":1,"t":42}`: "42", `{"t":-7}`: "-7", `{"t":1e2}`: "100", `{"t":1.5}`: "", `{"t":0}`: "0", `{"t":""}`: "",
			`{"in":{"t":"x"},"t":"a"}`: "a", `{"in":[{"n":1,"t":"x"}]}`: "", `[{"t":"x"}]`: "", `{"at":"x","t":"a"}`: "a", `{"a\"t":"x","t":"a"}`: "a",
			`{"t":"a\u0062\"c"}`: `ab"c`, `{ "t": "a" }`: "a", `{"t":9007199254740993}`: "9007199254740992", `{"t":{"t":"x"}}`: "",
		} {
			id := e.addForeign(data, `{}`)
			e.file()
			Equal(e, data, e.inspector.HGet(ctx, e.key(id), "group").Val(), want)
		}
	})
}

func TestUpkeepFreesWhatAnotherClientHasRemoved(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{Ordered: true})
		e.addTo("aaaab")
		e.finish(errBoom)
		e.runs("b5")
		e.rdb.ZRem(ctx, e.key("failed"), "1")
		e.rdb.ZRem(ctx, e.key("delayed"), "2")
		e.rdb.Del(ctx, e.key("1"), e.key("2"))
		e.noJob()
		e.nextStallCheck()
		e.runs("a3 a4")
		e.hasNoGroups("a")
	})
}

func TestUpkeepMendsDamagedGroups(t *testing.T) {
	each(t, func(e *env) {
		for _, lost := range []string{":ring", ":a:line", ""} {
			e := e.with("q" + strings.ReplaceAll(lost, ":", "-")).grouped(yoke.Groups{Ordered: true}).switchOn()
			e.addTo("aaa")
			e.file()
			e.rdb.Del(ctx, e.groupKey(lost))
			if e.scannable && len(Must(invariants.Check(ctx, e.store(), func(int) {}))) == 0 {
				e.Errorf("the checker has not missed the key %q", lost)
			}
			e.nextStallCheck()
			Equal(e, lost, e.runAll(), "a1 a2 a3")
		}
	})
}

func TestDamagedLineHoldsUpNoOtherGroup(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{})
		e.rdb.Set(ctx, e.groupKey(":a:line"), "x", 0)
		e.addTo("ab")
		Equal(e, "first", e.finish(nil).ID, "2")
		e.is("1", yoke.StateWaiting)
		e.rdb.Del(ctx, e.groupKey(":a:line"))
		e.nextStallCheck()
		e.runs("a1")
	})
}

func TestSwitchingGroupsOnAndOffLosesNoJob(t *testing.T) {
	each(t, func(e *env) {
		plain, grouped := e, e.grouped(yoke.Groups{Ordered: true})
		grouped.addTo("aaabb")
		first := grouped.claim()
		// While a worker with groups is about, one without obeys them.
		Equal(e, "the other's claim", plain.finish(nil).ID, "4")
		grouped.addTo("c")

		e.rdb.Del(ctx, e.groupKey(":served"))
		Equal(e, "health", e.groupCheck("groups").Status, yoke.StatusProblem)
		e.nextStallCheck()
		plain.runs("a2 a3 b5 6")
		Must(first.Finish(ctx, nil))
		e.hasNoGroups("a", "b")
		Equal(e, "health", e.groupCheck("groups"), yoke.Check{})
	})
}

func TestWorkerFilesWhileItsSlotsAreFull(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{})
		started, release := make(chan string, 1000), make(chan bool)
		e.addTo("a")
		e.work(yoke.WorkerConfig{}, func(_ context.Context, j *job) error {
			started <- j.Group
			<-release
			return nil
		})
		defer close(release)
		Receive(e, started)
		e.addTo(strings.Repeat("a", 450) + "b")
		Eventually(e, "b is filed", func() bool { return Must(e.q.Group(ctx, "b")).Waiting == 1 })
		release <- true
		second := Receive(e, started)
		release <- true
		Equal(e, "the next two", second+Receive(e, started), "ab")
		Must(e.q.DrainGroup(ctx, "a"))
	})
}

func TestCancelAndTimeoutInAnOrderedGroup(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{Ordered: true, ContinueOnFailure: true})
		e.addTo("a")
		e.addTo("a", yoke.Timeout(time.Millisecond))
		started, causes := make(chan string, 2), make(chan error, 2)
		w := e.work(yoke.WorkerConfig{Concurrency: 2}, blocking(started, causes))
		Must(e.q.Cancel(ctx, Receive(e, started)))
		Is(e, Receive(e, causes), yoke.ErrCancelled)
		Is(e, Receive(e, causes), yoke.ErrTimeout)
		w.expect(yoke.EndFailed, yoke.EndFailed)
		e.hasNoGroups("a")
	})
}

func TestSwitchingOffKeepsTheOrder(t *testing.T) {
	each(t, func(e *env) {
		grouped := e.grouped(yoke.Groups{}).switchOn()
		grouped.addTo(strings.Repeat("a", 250), yoke.Priority(1))
		e.file()
		OK(e, e.store().Ungroup(ctx, true))
		data := e.data(yoke.StateWaiting)
		Equal(e, "sorted", len(data) == 250 && slices.IsSorted(data), true)
	})
}
