package damage

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/store"
	. "github.com/yoke/yoke/internal/testenv"
	"github.com/yoke/yoke/internal/wire"
)

// A scenario is one operation on the queue pages:jobs. The job "victim" stands between the neighbours "n1" and "n2",
// and its parent, if it has one, is "parent" in billing:jobs.
type scenario struct {
	// arrange runs before the damage is done. act returns, or passes to world.report, each error that it meets.
	arrange func(w *world)
	act     func(w *world) error
}

var (
	batch    = []string{"n1", "victim", "n2"}
	errBoom  = errors.New("boom")
	ofParent = yoke.ChildOf(billing.Ref("parent"))
)

func named(id string, options ...yoke.JobOption) bulk {
	return bulk{Name: id, Options: append(options, yoke.JobID(id))}
}

// three gives the batch, in which the victim has options of its own.
func three(all []yoke.JobOption, victim ...yoke.JobOption) []bulk {
	return []bulk{named("n1", all...), named("victim", append(victim, all...)...), named("n2", all...)}
}

func with(options ...yoke.JobOption) []yoke.JobOption { return options }

// family adds the batch, with the victim as the only child of a waiting parent.
func (w *world) family(all []yoke.JobOption, parent []yoke.JobOption, child ...yoke.JobOption) {
	Must(w.pages.Add(ctx, "n1", 0, append(all, yoke.JobID("n1"))...))
	Must(w.billing.AddFlow(ctx, named("parent", parent...), pages.Flow(named("victim", append(child, all...)...))))
	Must(w.pages.Add(ctx, "n2", 0, append(all, yoke.JobID("n2"))...))
}

func (w *world) claimAll() error {
	x, err := w.store.Exchange(ctx, &store.Exchange{Room: 10, Token: store.WorkerToken("w", 1), Lock: time.Hour, RateMax: 100, RateWindow: time.Hour})
	for _, record := range x.Claimed {
		if !record.Exists {
			w.report(yoke.ErrVanished)
		}
	}
	return err
}

// endAll ends the batch in one call, as a worker does.
func (w *world) endAll(neighbours, victim wire.Ending) error {
	x := &store.Exchange{}
	for _, id := range batch {
		attempt := &store.Attempt{ID: id, Token: store.WorkerToken("w", 1), Ending: neighbours, Value: "1", Stacktrace: "[]"}
		if id == "victim" {
			attempt.Ending = victim
		}
		x.Attempts = append(x.Attempts, attempt)
	}
	answer, err := w.store.Exchange(ctx, x)
	for _, note := range answer.Notes {
		w.report(errors.New(string(note)))
	}
	return err
}

var (
	completes = wire.Ending{To: wire.Completed, Made: 1, Metrics: 5}
	fails     = wire.Ending{To: wire.Failed, Made: 1, Traced: true}
	retries   = wire.Ending{To: wire.Retry, Made: 1, Traced: true}
	keepNone  = wire.Keep{Set: true, HasCount: true}
)

func ending(neighbours, victim wire.Ending, arrange func(w *world)) scenario {
	return scenario{
		func(w *world) { arrange(w); Must(0, w.claimAll()) },
		func(w *world) error { return w.endAll(neighbours, victim) },
	}
}

func child(policy yoke.FailurePolicy, parent ...yoke.JobOption) func(w *world) {
	return func(w *world) { w.family(nil, parent, yoke.OnFailure(policy)) }
}

func plain(all ...yoke.JobOption) func(w *world) {
	return func(w *world) { Must(w.pages.AddBulk(ctx, three(all))) }
}

func then(first func(w *world), end wire.Ending) func(w *world) {
	return func(w *world) {
		first(w)
		Must(0, errors.Join(w.claimAll(), w.endAll(end, end)))
	}
}

func adding(arrange func(w *world), victim ...yoke.JobOption) scenario {
	return scenario{arrange, func(w *world) error { return Err(w.pages.AddBulk(ctx, three(nil, victim...))) }}
}

// eachJob is for the operations that take one job.
func eachJob(arrange func(w *world), do func(w *world, id string) error) scenario {
	return scenario{arrange, func(w *world) (errs error) {
		for _, id := range batch {
			errs = errors.Join(errs, do(w, id))
		}
		return errs
	}}
}

// grouped gives each job of the batch a group of its own.
func grouped(w *world) {
	w.store.GroupRules = (&wire.GroupRules{By: []string{"key"}, Concurrency: 1, RateMax: 100, RateMillis: 1000}).Encode()
	Must(w.store.RecoverStalled(ctx, time.Hour, 1))
	plain()(w)
	for _, id := range batch {
		w.admin.HSet(ctx, "pages:jobs:"+id, "opts", `{"group":{"id":"`+id+`"}}`)
	}
}

func filed(w *world) {
	grouped(w)
	Must(0, w.store.File(ctx))
}

func nothing(*world) {}

func aParent(w *world) { Must(w.billing.Add(ctx, "parent", 0, yoke.JobID("parent"))) }

func deduplicate(d yoke.Deduplication) yoke.JobOption {
	d.ID = "victim"
	return yoke.Deduplicate(d)
}

func anOwner(options ...yoke.JobOption) func(w *world) {
	return func(w *world) { Must(w.pages.Add(ctx, "owner", 0, append(options, yoke.JobID("victim-owner"))...)) }
}

func (w *world) upsertAll(schedule yoke.Schedule) (errs error) {
	for _, id := range batch {
		errs = errors.Join(errs, Err(w.pages.UpsertScheduler(ctx, id, schedule, bulk{})))
	}
	return errs
}

// Its first run is due, and has the same id each time.
var due = yoke.Schedule{Every: time.Hour, Start: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)}

const dueMillis = "4102444800000"

func scheduled(w *world) { Must(0, w.upsertAll(due)) }

var scenarios = map[string]scenario{
	"add":                 adding(nothing),
	"add a run":           {nothing, func(w *world) error { return Err(w.pages.AddBulk(ctx, make([]bulk, 3))) }},
	"add delayed":         adding(nothing, yoke.Delay(time.Hour)),
	"add with a priority": adding(nothing, yoke.Priority(1)),
	"add a child":         adding(aParent, ofParent),
	"add a replacement": adding(func(w *world) {
		Must(w.billing.AddFlow(ctx, named("parent"), pages.Flow(named("victim"))))
		Must(Must(w.pages.Claim(ctx, yoke.WorkerConfig{})).Finish(ctx, nil))
	}, ofParent, yoke.OnDuplicate(yoke.ReplaceIfFinished)),
	"add and supersede": adding(anOwner(deduplicate(yoke.Deduplication{}), yoke.Delay(time.Hour)), deduplicate(yoke.Deduplication{Replace: true})),
	"add and park": adding(func(w *world) {
		anOwner(deduplicate(yoke.Deduplication{}))(w)
		Must(0, w.claimAll())
	}, deduplicate(yoke.Deduplication{KeepLastIfActive: true})),
	"add a flow": {nothing, func(w *world) error {
		w.isAllOrNothing = true
		return Err(w.billing.AddFlow(ctx, named("parent"), pages.Flow(named("n1")), pages.Flow(named("victim", yoke.Priority(1))), pages.Flow(named("n2", yoke.Delay(time.Hour)))))
	}},

	"claim":             {plain(), (*world).claimAll},
	"claim by priority": {plain(yoke.Priority(1)), (*world).claimAll},
	"claim what is due": {func(w *world) {
		Must(w.pages.AddBulk(ctx, three(with(yoke.Delay(time.Hour)), yoke.Priority(1))))
		for _, id := range batch {
			w.admin.ZIncrBy(ctx, "pages:jobs:delayed", -2*3600_000*4096, id)
		}
	}, (*world).claimAll},
	"claim a reopened parent": {func(w *world) {
		plain()(w)
		Must(w.billing.Add(ctx, "child", 0, yoke.JobID("child"), yoke.ChildOf(pages.Ref("victim"))))
	}, (*world).claimAll},

	"complete a child beside retries":                ending(retries, completes, child(yoke.BlockParent)),
	"complete the child of a delayed parent":         ending(completes, completes, child(yoke.BlockParent, yoke.Delay(time.Hour))),
	"complete the child of a parent with a priority": ending(completes, wire.Ending{To: wire.Completed, Keep: keepNone}, child(yoke.BlockParent, yoke.Priority(1))),
	"fail a parent":                ending(completes, fails, child(yoke.FailParent)),
	"fail and continue the parent": ending(retries, fails, child(yoke.ContinueParent)),
	"fail and block the parent":    ending(completes, wire.Ending{To: wire.Failed, Keep: keepNone}, child(yoke.BlockParent)),
	"fail with retention": ending(wire.Ending{To: wire.Failed, Keep: wire.Keep{Set: true, HasCount: true, Count: 5}}, fails, func(w *world) {
		child(yoke.BlockParent)(w)
	}),
	"back off":  ending(completes, wire.Ending{To: wire.Retry, Delay: 3600_000}, plain()),
	"hand back": ending(completes, wire.Ending{To: wire.Ready, Limit: 1}, plain()),
	"wait for children": {func(w *world) {
		plain()(w)
		Must(0, w.claimAll())
		Must(w.billing.Add(ctx, "child", 0, yoke.JobID("child"), yoke.ChildOf(pages.Ref("victim"))))
	}, func(w *world) error { return w.endAll(completes, wire.Ending{To: wire.Children}) }},
	"unpark": {func(w *world) {
		keepLast := deduplicate(yoke.Deduplication{KeepLastIfActive: true})
		Must(w.pages.AddBulk(ctx, three(nil, keepLast)))
		Must(0, w.claimAll())
		Must(w.pages.Add(ctx, "parked", 0, keepLast, yoke.JobID("victim-parked")))
	}, func(w *world) error { return w.endAll(completes, completes) }},
	"evict": {func(w *world) {
		then(child(yoke.BlockParent), fails)(w)
		w.admin.ZAdd(ctx, "pages:jobs:failed", redis.Z{Member: "n1", Score: 1}, redis.Z{Member: "victim", Score: 2}, redis.Z{Member: "n2", Score: 3})
		Must(w.pages.Add(ctx, "newest", 0, yoke.JobID("newest"), yoke.RemoveOnFail(yoke.KeepLast(1))))
	}, func(w *world) error {
		claim, err := w.pages.Claim(ctx, yoke.WorkerConfig{OnError: w.report})
		if err != nil {
			return err
		}
		return Err(claim.Finish(ctx, errBoom))
	}},

	"renew": {func(w *world) { plain()(w); Must(0, w.claimAll()) }, func(w *world) error {
		var locks []store.Lock
		for _, id := range batch {
			locks = append(locks, store.Lock{ID: id, Token: store.WorkerToken("w", 1)})
		}
		statuses, _, err := w.store.Renew(ctx, locks, time.Hour, nil)
		for i, status := range statuses {
			w.answers[batch[i]] = string(status)
			if status == store.Lost {
				w.report(yoke.ErrLockLost)
			}
		}
		return err
	}},
	"recover stalled jobs": {func(w *world) {
		plain()(w)
		Must(0, w.claimAll())
		w.expireLocks()
	}, func(w *world) error {
		check, err := w.store.RecoverStalled(ctx, time.Hour, 1)
		if len(check.Vanished) > 0 {
			w.report(yoke.ErrVanished)
		}
		return err
	}},
	"log": eachJob(plain(), func(w *world, id string) error {
		j, err := w.pages.Job(ctx, id)
		if err != nil {
			return err
		}
		return errors.Join(j.Log(ctx, "line"), j.UpdateProgress(ctx, 1))
	}),

	"file":               {grouped, func(w *world) error { return w.store.File(ctx) }},
	"claim from groups":  {filed, (*world).claimAll},
	"file and claim":     {grouped, (*world).claimAll},
	"end in groups":      ending(completes, retries, filed),
	"remove from groups": eachJob(filed, func(w *world, id string) error { return w.pages.Remove(ctx, id) }),
	"pause and resume a group": {filed, func(w *world) error {
		return errors.Join(w.store.PauseGroup(ctx, "other"), w.store.ResumeGroup(ctx, "other"))
	}},
	"nudge":             {nothing, func(w *world) error { return w.store.Nudge(ctx, "w") }},
	"tend groups":       {filed, func(w *world) error { return w.store.TendGroups(ctx) }},
	"switch groups off": {filed, func(w *world) error { return w.store.Ungroup(ctx, true) }},

	"promote":              eachJob(plain(yoke.Delay(time.Hour)), func(w *world, id string) error { return w.pages.Promote(ctx, id) }),
	"change the delay":     eachJob(plain(yoke.Delay(time.Hour)), func(w *world, id string) error { return w.pages.ChangeDelay(ctx, id, time.Minute) }),
	"change the priority":  eachJob(plain(), func(w *world, id string) error { return w.pages.ChangePriority(ctx, id, 3) }),
	"retry":                eachJob(then(child(yoke.FailParent), fails), func(w *world, id string) error { return w.pages.Retry(ctx, id) }),
	"cancel":               eachJob(child(yoke.FailParent), func(w *world, id string) error { return Err(w.pages.Cancel(ctx, id)) }),
	"cancel while running": eachJob(func(w *world) { plain()(w); Must(0, w.claimAll()) }, func(w *world, id string) error { return Err(w.pages.Cancel(ctx, id)) }),
	"remove":               eachJob(child(yoke.BlockParent), func(w *world, id string) error { return w.pages.Remove(ctx, id) }),
	"detach":               {child(yoke.BlockParent), func(w *world) error { return w.pages.Detach(ctx, "victim") }},
	"remove pending children": {func(w *world) {
		Must(w.billing.AddFlow(ctx, named("parent"), pages.Flow(named("n1")), pages.Flow(named("victim")), pages.Flow(named("n2"))))
	}, func(w *world) error {
		w.parentIsShared = true
		return Err(w.billing.RemovePendingChildren(ctx, "parent"))
	}},

	"promote all": {func(w *world) { Must(w.pages.AddBulk(ctx, three(with(yoke.Delay(time.Hour)), yoke.Priority(1)))) },
		func(w *world) error { return Err(w.pages.PromoteAll(ctx, yoke.PromoteConfig{})) }},
	"retry matching":    matching(then(child(yoke.FailParent), fails), (*yoke.Queue[int]).RetryMatching, yoke.StateFailed),
	"promote matching":  matching(plain(yoke.Delay(time.Hour)), (*yoke.Queue[int]).PromoteMatching, yoke.StateDelayed),
	"cancel matching":   matching(child(yoke.FailParent), (*yoke.Queue[int]).CancelMatching, yoke.StateWaiting),
	"remove matching":   matching(child(yoke.BlockParent), (*yoke.Queue[int]).RemoveMatching, yoke.StateWaiting),
	"retry all":         {then(child(yoke.FailParent), fails), func(w *world) error { return Err(w.pages.RetryAll(ctx, yoke.StateFailed, yoke.SweepConfig{})) }},
	"drain":             {child(yoke.BlockParent), func(w *world) error { return Err(w.pages.Drain(ctx, yoke.DrainConfig{})) }},
	"drain and release": {child(yoke.IgnoreDependency), func(w *world) error { return Err(w.pages.Drain(ctx, yoke.DrainConfig{})) }},
	"clean":             {then(child(yoke.BlockParent), fails), func(w *world) error { return Err(w.pages.Clean(ctx, yoke.StateFailed, yoke.SweepConfig{})) }},
	"obliterate":        {child(yoke.BlockParent), func(w *world) error { return Err(w.pages.Obliterate(ctx, yoke.ObliterateConfig{})) }},
	"remove orphans": {func(w *world) {
		child(yoke.BlockParent)(w)
		w.admin.Del(ctx, "pages:jobs:wait")
		w.startsStranded = true
	}, func(w *world) error { return Err(w.pages.RemoveOrphans(ctx, yoke.OrphansConfig{})) }},
	"pause":  {plain(), func(w *world) error { return w.pages.Pause(ctx) }},
	"resume": {func(w *world) { plain()(w); Must(0, w.pages.Pause(ctx)) }, func(w *world) error { return w.pages.Resume(ctx) }},
	"configure": {plain(), func(w *world) error {
		return errors.Join(w.pages.SetConcurrency(ctx, 50), w.pages.SetMaxEvents(ctx, 500), w.pages.Publish(ctx, "custom", nil))
	}},
	"keep house": {plain(), func(w *world) error {
		return errors.Join(w.store.RecordDefaults(ctx), w.store.KeepEventsFrom(ctx, "f", time.Time{}), w.store.Expire(ctx, 1000, []string{w.store.Queue.Delivery("d")}))
	}},

	"upsert": {scheduled, func(w *world) error { return w.upsertAll(due) }},
	"relocate": {
		func(w *world) {
			w.family(nil, nil)
			Must(0, Must(w.pages.Job(ctx, "victim")).Log(ctx, "a line"))
			w.parentIsShared = true // All three jobs go to its queue.
		},
		func(w *world) error {
			results, err := w.store.Relocate(ctx, keys.Queue{Prefix: "billing", Name: "jobs"}, batch, false)
			for _, result := range results {
				if result != store.Moved {
					w.report(errors.New(string(result)))
				}
			}
			return err
		},
	},
	"unschedule": eachJob(scheduled, func(w *world, id string) error { return w.pages.RemoveScheduler(ctx, id) }),
	"advance": {scheduled, func(w *world) error {
		var claim []*store.Advance
		for _, id := range batch {
			claim = append(claim, &store.Advance{
				Scheduler: id, ClaimedID: strings.Join([]string{"repeat", id, dueMillis}, ":"), Plan: store.Plan{Every: 3600_000},
				Job: store.ScheduledJob{Opts: `{"attempts":0}`, Placement: &wire.Placement{}},
			})
		}
		return errors.Join(w.store.Advance(ctx, claim)...)
	}},
}

type matchingMethod func(*yoke.Queue[int], context.Context, yoke.Filter, yoke.MatchingConfig) (yoke.MatchingResult, error)

func matching(arrange func(w *world), method matchingMethod, state yoke.State) scenario {
	return scenario{arrange, func(w *world) error {
		return Err(method(w.pages, ctx, yoke.Filter{States: []yoke.State{state}}, yoke.MatchingConfig{}))
	}}
}
