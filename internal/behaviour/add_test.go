package behaviour

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/invariants"
	. "github.com/yoke/yoke/internal/testenv"
)

func TestJobsRunInBullMQsOrder(t *testing.T) {
	each(t, func(e *env) {
		e.add(6, yoke.Priority(yoke.MaxPriority))
		e.add(4, yoke.Priority(1))
		e.add(2)
		e.add(7, yoke.Priority(yoke.MaxPriority))
		e.add(5, yoke.Priority(1))
		e.add(3)
		e.add(1, yoke.LIFO(true))
		e.add(8, yoke.Delay(time.Hour))
		e.counts(yoke.Counts{Waiting: 3, Prioritized: 4, Delayed: 1})
		Equal(e, "by priority", Must(e.q.CountsByPriority(ctx, 0, 1, 2, yoke.MaxPriority)), map[int]int{0: 3, 1: 2, 2: 0, yoke.MaxPriority: 2})
		for want := 1; want <= 7; want++ {
			Equal(e, "next job", e.claim().Job.Data, want)
		}
		e.noJob()
	})
}

func TestJobsDueInOneMillisecondKeepTheirOrder(t *testing.T) {
	each(t, func(e *env) {
		e.fill(12, yoke.Delay(time.Hour))
		Equal(e, "delayed", e.data(yoke.StateDelayed), []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11})
		first := Collect(e.q.Jobs(ctx, yoke.StateDelayed))[0]
		Equal(e, "delay", first.DueAt.Sub(first.CreatedAt), time.Hour)
	})
}

func TestOptionsOverrideTheContractsDefaults(t *testing.T) {
	each(t, func(e *env) {
		e = e.with("defaults", yoke.Attempts(5), yoke.Delay(time.Hour), yoke.Priority(3))
		plain, overridden := e.add(1), e.add(2, yoke.Delay(0), yoke.Priority(0))
		e.is(plain, yoke.StateDelayed)
		e.is(overridden, yoke.StateWaiting)
		Equal(e, "attempts", e.job(overridden).MaxAttempts, 5)
		Equal(e, "priority", e.job(plain).Priority, 3)
	})
}

func TestDuplicateOfAFinishedJob(t *testing.T) {
	each(t, func(e *env) {
		for state, outcome := range map[yoke.State]error{yoke.StateCompleted: nil, yoke.StateFailed: errBoom} {
			e := e.with(string(state))
			e.add(1, yoke.JobID("u-1"))
			claim := e.claim()
			OK(e, claim.Job.Log(ctx, "old"))
			Must(claim.Finish(ctx, outcome))

			for _, policy := range []yoke.DuplicatePolicy{yoke.RefuseDuplicate, yoke.SkipIfPending} {
				result, err := e.q.Add(ctx, "job", 2, yoke.JobID("u-1"), yoke.OnDuplicate(policy))
				duplicate, _ := errors.AsType[*yoke.DuplicateError](err)
				if duplicate == nil || duplicate.State != state || duplicate.ID != "u-1" || result.Outcome != "" {
					e.Fatalf("got %+v, %v", result, err)
				}
				Is(e, err, yoke.ErrDuplicate)
				Fails(e, err, "ReplaceIfFinished")
			}
			result := Must(e.q.Add(ctx, "job", 3, yoke.JobID("u-1"), yoke.OnDuplicate(yoke.ReplaceIfFinished)))
			Equal(e, "result", result, yoke.AddResult{ID: "u-1", Outcome: yoke.Replaced})
			e.counts(yoke.Counts{Waiting: 1})
			j := e.claim().Job
			Equal(e, "fresh job", []any{j.Data, j.AttemptsMade, j.AttemptsStarted, j.FailedReason}, []any{3, 0, 1, ""})
			Equal(e, "logs", Collect(e.q.Logs(ctx, "u-1")), nil)
		}
	})
}

func TestDuplicateOfAPendingJob(t *testing.T) {
	each(t, func(e *env) {
		e.breaks(invariants.Stranded)
		e.add(1, yoke.JobID("is-active"))
		e.claim()
		e.add(1, yoke.JobID("is-waiting"))
		e.add(1, yoke.JobID("is-prioritized"), yoke.Priority(1))
		e.add(1, yoke.JobID("is-delayed"), yoke.Delay(time.Hour))
		for _, state := range []string{"active", "waiting", "prioritized", "delayed"} {
			id := yoke.JobID("is-" + state)
			Fails(e, Err(e.q.Add(ctx, "job", 2, id)), "and is "+state)
			for _, policy := range []yoke.DuplicatePolicy{yoke.SkipIfPending, yoke.ReplaceIfFinished} {
				Equal(e, "outcome", Must(e.q.Add(ctx, "job", 2, id, yoke.OnDuplicate(policy))).Outcome, yoke.Skipped)
			}
			Equal(e, "data", e.job("is-"+state).Data, 1)
		}
		// A job that is in no list will never run, so it cannot stand for another.
		e.rdb.LRem(ctx, e.key("wait"), 0, "is-waiting")
		Fails(e, Err(e.q.Add(ctx, "job", 2, yoke.JobID("is-waiting"), yoke.OnDuplicate(yoke.SkipIfPending))), "never run")
	})
}

func TestJobIDsGetOneVerdictOnEveryPath(t *testing.T) {
	var vectors []struct {
		ID, BullmqError string
		Accept          bool
	}
	OK(t, json.Unmarshal(Must(os.ReadFile("../../testdata/job-ids.json")), &vectors))
	each(t, func(e *env) {
		refused, accepted := e.with("refused"), 0
		for _, v := range vectors {
			j := bulk{Name: "job", Options: opts{yoke.JobID(v.ID)}}
			if v.Accept {
				accepted++
				Equal(e, "id", e.add(0, j.Options...), v.ID)
				OK(e, Err(e.with("bulk").q.AddBulk(ctx, []bulk{j})))
				Equal(e, "claimed id", e.claim().Job.ID, v.ID)
				continue
			}
			for _, err := range []error{
				yoke.ValidateJobID(v.ID),
				Err(refused.q.Add(ctx, "job", 0, j.Options...)),
				Err(refused.q.AddBulk(ctx, []bulk{{Name: "good"}, j})),
				Err(refused.q.AddFlow(ctx, bulk{Name: "good"}, refused.c.Flow(j))),
			} {
				Is(e, err, yoke.ErrInvalidJobID)
				Fails(e, err, v.BullmqError, `use "`)
			}
		}
		e.counts(yoke.Counts{Active: accepted})
		Equal(e, "keys after refusals", e.inspector.Exists(ctx, refused.key("id"), refused.key("meta"), refused.key("events")).Val(), 0)
	})
}

func TestBadOptionsAreRefusedBeforeAnyIO(t *testing.T) {
	each(t, func(e *env) {
		OK(e, e.rdb.Close())
		for name, options := range map[string]opts{
			"Jitter":                  {yoke.FixedBackoff(time.Second), yoke.Jitter(math.NaN())},
			"Jitter needs":            {yoke.Jitter(0.5)},
			"Delay":                   {yoke.Delay(-1)},
			"Delay must":              {yoke.Delay(math.MaxInt64)},
			"Priority":                {yoke.Priority(2097152)},
			"JobID":                   {yoke.JobID("")}, // yokevet:ignore
			"Attempts":                {yoke.Attempts(-1)},
			"ExponentialBackoff":      {yoke.ExponentialBackoff(math.MaxInt64)},
			"CustomBackoff":           {yoke.CustomBackoff("", 0)},
			"RemoveOnFail":            {yoke.RemoveOnFail(yoke.KeepLast(-1))},
			"RemoveOnComplete":        {yoke.RemoveOnComplete(yoke.Retention{})},
			"OnDuplicate":             {yoke.OnDuplicate("ignore")},
			"Deduplicate":             {yoke.Deduplicate(yoke.Deduplication{})},
			"needs a JobID":           {yoke.OnDuplicate(yoke.SkipIfPending)},
			"unit missing":            {yoke.Timeout(30000)},                                     // yokevet:ignore
			"FixedBackoff is 500ns":   {yoke.FixedBackoff(500)},                                  // yokevet:ignore
			"TTL is 500ns":            {yoke.Deduplicate(yoke.Deduplication{ID: "d", TTL: 500})}, // yokevet:ignore
			"Extend needs":            {yoke.Deduplicate(yoke.Deduplication{ID: "d", Extend: true})},
			"ChildOf":                 {yoke.ChildOf(yoke.JobRef{})},
			"Deduplication and paren": {yoke.ChildOf(e.c.Ref("p")), yoke.Deduplicate(yoke.Deduplication{ID: "d"})},
			"exceeds the limit 2":     {yoke.SizeLimit(2)},
			"UTF-8":                   {yoke.JobID("\xff")}, // yokevet:ignore
			"nil":                     {nil},
		} {
			err := Err(e.q.Add(ctx, "job", 100, options...))
			Is(e, err, yoke.ErrInvalidJob)
			Fails(e, err, name)
		}
		text := Must(yoke.NewQueue(e.rdb, Must(yoke.NewContract[any](e.prefix, "text"))))
		Fails(e, Err(text.Add(ctx, "job", math.Inf(1))), "cannot be encoded")
	})
}

func TestAddBulkAnswersForEachJob(t *testing.T) {
	each(t, func(e *env) {
		jobs := make([]bulk, 600)
		jobs[1].Options, jobs[400].Options = opts{yoke.JobID("x")}, opts{yoke.JobID("x")}
		jobs[2].Options = opts{yoke.ChildOf(e.c.Ref("nobody"))}
		results, err := e.q.AddBulk(ctx, jobs)
		failures, _ := errors.AsType[*yoke.BulkError](err)
		Equal(e, "indexes", failures.Indexes, []int{2, 400})
		Is(e, results[2].Err, yoke.ErrNotFound)
		Is(e, results[400].Err, yoke.ErrDuplicate)
		var added []string
		for _, r := range results {
			if r.Outcome == yoke.Added {
				added = append(added, r.ID)
			}
		}
		var stored []string
		for _, j := range Collect(e.q.Jobs(ctx, yoke.StateWaiting)) {
			stored = append(stored, j.ID)
		}
		Equal(e, "jobs", stored, added)
		Equal(e, "next id", e.add(0), "600")
	})
}

func TestConcurrentAddsDoNotDisturbEachOther(t *testing.T) {
	each(t, func(e *env) {
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		var callers sync.WaitGroup
		var winners sync.Map
		for i := range 60 {
			callers.Go(func() {
				Is(e, Err(e.q.Add(cancelled, "job", i)), context.Canceled)
				id := "shared-" + strconv.Itoa(i%10)
				if err := Err(e.q.Add(ctx, "job", i, yoke.JobID(id))); err != nil {
					Is(e, err, yoke.ErrDuplicate)
				} else if _, twice := winners.LoadOrStore(id, i); twice {
					e.Errorf("%s was added twice", id)
				}
				Equal(e, "data under the reported id", e.job(e.add(i)).Data, i)
			})
		}
		callers.Wait()
		e.counts(yoke.Counts{Waiting: 70})
	})
}

func TestPayloadsPassThroughUntouched(t *testing.T) {
	each(t, func(e *env) {
		q := Must(yoke.NewQueue(e.rdb, Must(yoke.NewContract[json.RawMessage](e.prefix, "raw"))))
		for _, data := range []string{`{"n":12345678901234567890,"e":[],"o":{},"s":"<é/\u0000>"}`, `null`, `"` + strings.Repeat("x", 3<<20) + `"`} {
			Must(q.Add(ctx, "na\nme", json.RawMessage(data)))
			j := Must(q.Claim(ctx, yoke.WorkerConfig{})).Job
			if string(j.Data) != data || j.Name != "na\nme" {
				e.Errorf("got %.80s as %q, want %.80s", j.Data, j.Name, data)
			}
		}
	})
}

func TestDamagedRecordOfContractsIsReportedAndStopsNoAdd(t *testing.T) {
	each(t, func(e *env) {
		var log Log
		e.q = Must(yoke.NewQueue(e.rdb, e.c, yoke.WithLogger(log.Logger())))
		e.rdb.Set(ctx, e.store().Queue.Contracts(), "not a sorted set", 0)
		e.is(e.add(0, yoke.JobID("a")), yoke.StateWaiting)
		Contains(e, log.String(), "WRONGTYPE")
	})
}
