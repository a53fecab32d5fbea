package behaviour

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/store"
	. "github.com/yoke/yoke/internal/testenv"
)

type where = map[string]string

func inStates(states ...yoke.State) yoke.Filter { return yoke.Filter{States: states} }

// counted drops the time from a result.
func counted(result yoke.MatchingResult, err error) yoke.MatchingResult {
	result.Newest = time.Time{}
	return Must(result, err)
}

// raw is the test's queue with any data.
func (e *env) raw() *yoke.Queue[json.RawMessage] {
	return Must(yoke.NewQueue(e.rdb, Must(yoke.NewContract[json.RawMessage](e.prefix, e.c.Name()))))
}

// finds checks the ids of the jobs that match, in their order.
func (e *env) finds(f yoke.Filter, want string) {
	e.Helper()
	var ids []string
	for _, m := range Collect(e.raw().Search(ctx, f, yoke.SearchConfig{})) {
		ids = append(ids, m.ID)
	}
	Equal(e, fmt.Sprintf("jobs that match %+v", f), strings.Join(ids, " "), want)
}

func (e *env) failWith(reasons ...string) {
	for _, reason := range reasons {
		e.add(0)
		e.finish(errors.New(reason))
	}
}

func TestSearchLooksInEveryState(t *testing.T) {
	each(t, func(e *env) {
		e.add(7)
		e.finish(nil)
		e.add(7)
		e.finish(errBoom)
		e.add(7)
		Must(e.q.Claim(ctx, yoke.WorkerConfig{Name: "ledger"}))
		e.add(7, yoke.Priority(2))
		e.add(7, yoke.Delay(time.Hour))
		Must(e.q.AddFlow(ctx, bulk{Name: "parent", Data: 7, Options: opts{yoke.JobID("p")}}, e.c.Flow(bulk{Name: "child", Options: opts{yoke.JobID("c")}})))

		var found []string
		for _, m := range Collect(e.q.Search(ctx, yoke.Filter{}, yoke.SearchConfig{})) {
			found = append(found, strings.TrimSpace(fmt.Sprint(m.ID, " ", m.State, " ", m.Worker)))
			Equal(e, "whether job "+m.ID+" has a due time", !m.DueAt.IsZero(), m.State == yoke.StateDelayed)
		}
		Equal(e, "jobs", found, []string{"p waiting-children", "5 delayed", "c waiting", "4 prioritized", "3 active ledger", "1 completed", "2 failed"})
		e.finds(inStates(yoke.StateFailed, yoke.StateDelayed), "5 2")
		e.finds(yoke.Filter{Name: "child"}, "c")
		e.finds(yoke.Filter{Name: "chil"}, "")
		e.finds(yoke.Filter{ID: "4"}, "4")
		e.finds(yoke.Filter{ID: "4", Name: "other"}, "")
		e.finds(yoke.Filter{ID: "4", States: []yoke.State{yoke.StateFailed}}, "")
		e.finds(yoke.Filter{ID: "meta"}, "")
		e.finds(yoke.Filter{Reason: `BOOM "É"`}, "2")
		e.finds(yoke.Filter{Reason: "b%a+m"}, "")

		finished := e.job("2").FinishedAt
		e.finds(yoke.Filter{ID: "2", After: finished, Before: finished.Add(time.Millisecond)}, "2")
		e.finds(yoke.Filter{ID: "2", Before: finished}, "")
		e.finds(yoke.Filter{After: time.Now().Add(time.Minute)}, "")
	})
}

func TestSearchByData(t *testing.T) {
	each(t, func(e *env) {
		for _, data := range []string{
			`{"invoice":4711,"customer":{"id":"a<b"}}`, `{"invoice":"4711"}`, `{"invoice":47110,"note":"4711"}`,
			`{"items":[{"sku":"x"},{"sku":"Müller"}],"tags":["a","b"]}`, `{"a.b":null,"big":9007199254740993}`, `4711`,
		} {
			Must(e.raw().Add(ctx, "job", json.RawMessage(data)))
		}
		// This is how Python writes it.
		OK(e, e.rdb.HSet(ctx, e.key(e.add(0)), "data", `{"invoice": 4711.0, "name": "M\u00fcller", "path": "a\/b"}`).Err())
		for want, conditions := range map[string][]where{
			"1 2 7": {{"invoice": "4711"}},
			"1":     {{"customer.id": "a<b"}, {"invoice": "4711", "customer.id": "a<b"}},
			"4":     {{"items.sku": "Müller"}, {"tags": "b"}},
			"5":     {{"a.b": "null"}, {"big": "9007199254740993"}},
			"7":     {{"name": "Müller"}, {"path": "a/b"}},
			"":      {{"big": "9007199254740992"}, {"invoice": "471"}, {"customer": "a<b"}, {"id": "a<b"}, {"invoice.x": "4711"}, {"items": "x"}},
		} {
			for _, condition := range conditions {
				e.finds(yoke.Filter{Where: condition}, want)
			}
		}
	})
}

func TestSearchByGroup(t *testing.T) {
	each(t, func(e *env) {
		e = e.grouped(yoke.Groups{Ordered: true})
		e.addTo("aba")
		e.finish(yoke.Unrecoverable(errBoom))
		e.add(0, yoke.InGroup("a"), yoke.Delay(time.Hour))
		Must(e.raw().Add(ctx, "job", json.RawMessage(`{"tenant":{"id":"a"}}`)))
		e.finds(yoke.Filter{Group: "a"}, "4 5 3 1")

		Equal(e, "removal", counted(e.q.RemoveMatching(ctx, yoke.Filter{Group: "a"}, yoke.MatchingConfig{})), yoke.MatchingResult{Matched: 4, Done: 3, Refused: 1})
		Equal(e, "retry", counted(e.q.RetryMatching(ctx, yoke.Filter{Group: "a"}, yoke.MatchingConfig{})), yoke.MatchingResult{Matched: 1, Done: 1})
		e.runs("b2 a1")
	})
}

func TestSearchResumesWhileTheQueueIsWorked(t *testing.T) {
	each(t, func(e *env) {
		e.fill(300)
		var got []int
		cfg := yoke.SearchConfig{}
		for len(got) < 300 {
			before := len(got)
			for m, err := range e.q.Search(ctx, inStates(yoke.StateWaiting), cfg) {
				OK(e, err)
				got = append(got, m.Data)
				cfg.Cursor = m.Cursor
				if len(got)%70 == 0 {
					break
				}
			}
			if len(got) == before {
				break
			}
			e.finish(nil)
		}
		Equal(e, "jobs, each once and in order", len(slices.Compact(got)) == 300 && slices.IsSorted(got), true)

		cancelled, cancel := context.WithCancel(ctx)
		defer cancel()
		var last yoke.SearchProgress
		stop := func(p yoke.SearchProgress) {
			last = p
			if p.Seen > 0 {
				cancel()
			}
		}
		for _, err := range e.q.Search(cancelled, yoke.Filter{Name: "none"}, yoke.SearchConfig{Progress: stop}) {
			Is(e, err, context.Canceled)
		}
		Equal(e, "progress", []int{last.Seen, last.Total}, []int{64, 300})
		rest := Collect(e.q.Search(ctx, yoke.Filter{}, yoke.SearchConfig{Cursor: last.Cursor, Progress: func(p yoke.SearchProgress) { last = p }}))
		Equal(e, "the rest", []int{len(rest), last.Seen}, []int{236, 300})
	})
}

func TestASearchLosesNoJobToARequeueOrAPause(t *testing.T) {
	each(t, func(e *env) {
		e.fill(40, yoke.Attempts(2))
		waiting := inStates(yoke.StateWaiting)
		afterTwo := func() yoke.SearchConfig {
			return yoke.SearchConfig{Cursor: Collect(e.q.Search(ctx, waiting, yoke.SearchConfig{}))[1].Cursor}
		}
		cfg := afterTwo()
		for range 4 {
			e.finish(errBoom)
		}
		Equal(e, "jobs after the next one has gone to the back", len(Collect(e.q.Search(ctx, waiting, cfg))), 40)
		cfg = afterTwo()
		OK(e, e.q.Pause(ctx))
		Equal(e, "jobs after a pause", len(Collect(e.q.Search(ctx, waiting, cfg))), 38)
		cfg = afterTwo()
		OK(e, e.q.Resume(ctx))
		Equal(e, "jobs after a resume", len(Collect(e.q.Search(ctx, waiting, cfg))), 38)

		// A listing has the same cursor. Its first page has 32 jobs, and here the 33rd goes to the back.
		seen := map[string]bool{}
		for j, err := range e.q.Jobs(ctx, yoke.StateWaiting) {
			OK(e, err)
			for i := 0; len(seen) == 0 && i < 33; i++ {
				e.finish(errBoom)
			}
			seen[j.ID] = true
		}
		Equal(e, "jobs that were listed", len(seen), 40)
	})
}

func TestAPatternTakesOnlyTheJobsOfItsRow(t *testing.T) {
	each(t, func(e *env) {
		e.failWith("", "user 1 not found")
		e.add(0, yoke.Attempts(2))
		e.finish(errors.New("user 2 not found"))
		e.finish(nil)
		OK(e, e.rdb.HSet(ctx, e.key(e.add(0)), "data", "").Err())
		OK(e, e.rdb.HDel(ctx, e.key("1"), "failedReason").Err())
		for _, failure := range Must(e.q.Failures(ctx, yoke.Filter{}, yoke.SearchConfig{})) {
			Equal(e, "removed for "+failure.Pattern, counted(e.q.RemoveMatching(ctx, yoke.Filter{Pattern: failure.Pattern}, yoke.MatchingConfig{})).Done, 1)
			e.finds(yoke.Filter{Pattern: failure.Pattern, States: []yoke.State{yoke.StateWaiting}}, "")
		}
		e.counts(yoke.Counts{Completed: 1, Waiting: 1})
		Equal(e, "jobs with empty data", counted(e.q.RemoveMatching(ctx, inStates(yoke.StateWaiting), yoke.MatchingConfig{})).Done, 1)
	})
}

func TestARetryOfBothStatesTakesAJobOnce(t *testing.T) {
	each(t, func(e *env) {
		e.add(1)
		e.finish(nil)
		failAgain := func(p yoke.SearchProgress) {
			if Must(e.q.Counts(ctx)).Waiting > 0 && p.Seen == 1 {
				e.finish(errBoom)
			}
		}
		result := counted(e.q.RetryMatching(ctx, inStates(yoke.StateCompleted, yoke.StateFailed), yoke.MatchingConfig{Progress: failAgain}))
		Equal(e, "retry", result, yoke.MatchingResult{Matched: 2, Done: 1, Changed: 1})
	})
}

func TestFailuresAreGroupedByReason(t *testing.T) {
	each(t, func(e *env) {
		e.failWith("user 12 not found", "job timed out after 5s", "user 9000 not found", "Read Timeout", "context deadline exceeded")
		failures := Must(e.q.Failures(ctx, yoke.Filter{}, yoke.SearchConfig{}))
		Equal(e, "patterns", len(failures), 4)
		Equal(e, "the most frequent", failures[0], yoke.Failure{
			Pattern: "user # not found", Count: 2, First: e.job("1").FinishedAt, Last: e.job("3").FinishedAt, SampleID: "3", Sample: "user 9000 not found",
		})
		e.finds(yoke.Filter{Pattern: failures[0].Pattern}, "3 1")

		timeouts := yoke.Filter{Reason: "timeout"}
		Equal(e, "dry run", counted(e.q.RetryMatching(ctx, timeouts, yoke.MatchingConfig{DryRun: true})), yoke.MatchingResult{Matched: 3})
		e.counts(yoke.Counts{Failed: 5})
		Equal(e, "retry", counted(e.q.RetryMatching(ctx, timeouts, yoke.MatchingConfig{Limit: 2})), yoke.MatchingResult{Matched: 2, Done: 2})
		e.finds(inStates(yoke.StateWaiting), "5 4")
	})
}

func TestChangesTakeEveryMatchOfManySteps(t *testing.T) {
	each(t, func(e *env) {
		const half = 130
		jobs := make([]bulk, 2*half)
		for i := range jobs {
			jobs[i] = bulk{Name: []string{"even", "odd"}[i%2], Options: opts{yoke.Delay(time.Hour)}}
		}
		Must(e.q.AddBulk(ctx, jobs))
		all, odd, cfg := yoke.MatchingResult{Matched: half, Done: half}, yoke.Filter{Name: "odd"}, yoke.MatchingConfig{}
		Equal(e, "promoted", counted(e.q.PromoteMatching(ctx, odd, cfg)), all)
		Equal(e, "cancelled", counted(e.q.CancelMatching(ctx, odd, cfg)), all)
		e.counts(yoke.Counts{Delayed: half, Failed: half})
		Equal(e, "retried", counted(e.q.RetryMatching(ctx, odd, cfg)), all)
		Must(e.q.PromoteAll(ctx, yoke.PromoteConfig{}))
		Equal(e, "removed", counted(e.q.RemoveMatching(ctx, yoke.Filter{Name: "even"}, cfg)), all)
		e.counts(yoke.Counts{Waiting: half})
	})
}

func TestRemovalFromTheMiddleOfALongList(t *testing.T) {
	each(t, func(e *env) {
		jobs := make([]bulk, 1300)
		for i := range jobs {
			jobs[i].Name = map[bool]string{true: "drop", false: "keep"}[i > 700 && i%4 == 0]
		}
		Must(e.q.AddBulk(ctx, jobs))
		Equal(e, "removed", counted(e.q.RemoveMatching(ctx, yoke.Filter{Name: "drop"}, yoke.MatchingConfig{})).Done, 149)
		e.counts(yoke.Counts{Waiting: 1151})
		e.finds(yoke.Filter{Name: "drop"}, "")
	})
}

func TestAJobThatChangesAfterItsMatchIsSkipped(t *testing.T) {
	each(t, func(e *env) {
		for range 5 {
			Must(e.raw().Add(ctx, "job", json.RawMessage(`{"n":1}`), yoke.Delay(time.Hour)))
		}
		s, query := e.store(), store.Query{Stamp: true, StampData: true}
		step := Must(s.Search(ctx, store.Delayed, store.Position{}, 10, query))
		var jobs []*store.Candidate
		for i := range step.Candidates {
			jobs = append(jobs, &step.Candidates[i])
		}
		OK(e, Must(e.raw().Job(ctx, "1")).UpdateData(ctx, json.RawMessage(`{"n":2}`)))
		OK(e, e.q.Remove(ctx, "2"))
		OK(e, e.q.Promote(ctx, "3"))
		Must(Must(e.raw().Claim(ctx, yoke.WorkerConfig{})).Finish(ctx, yoke.Snooze(time.Hour)))
		OK(e, e.q.Promote(ctx, "4"))
		Equal(e, "outcomes", Must(s.Apply(ctx, store.Remove, store.Delayed, query, jobs)),
			[]store.Applied{store.Changed, store.Changed, store.Changed, store.Changed, store.Done})
		e.counts(yoke.Counts{Delayed: 2, Waiting: 1})
	})
}

func TestRemovalByFilterLetsNoParentRun(t *testing.T) {
	each(t, func(e *env) {
		child := e.c.Flow(bulk{Name: "child"})
		Must(e.q.AddFlow(ctx, bulk{Name: "parent", Options: opts{yoke.JobID("blocked")}}, child))
		e.finish(errBoom)
		Must(e.q.AddFlow(ctx, bulk{Name: "parent", Options: opts{yoke.JobID("busy")}}, child))
		e.claim()
		Must(e.q.AddFlow(ctx, bulk{Name: "parent", Options: opts{yoke.JobID("bereft")}}, child))
		result := counted(e.q.RemoveMatching(ctx, yoke.Filter{Name: "child"}, yoke.MatchingConfig{}))
		Equal(e, "removal", result, yoke.MatchingResult{Matched: 3, Done: 1, Refused: 2})
		e.is("blocked", yoke.StateWaitingChildren)
		e.is("busy", yoke.StateWaitingChildren)
		w := e.work(yoke.WorkerConfig{}, func(context.Context, *job) error {
			e.Error("a parent has run without its child")
			return nil
		})
		Eventually(e.T, "the parent has failed", func() bool { return Must(e.q.State(ctx, "bereft")) == yoke.StateFailed })
		OK(e, w.stop())
	})
}

func TestCancelByFilterReachesARunningJob(t *testing.T) {
	each(t, func(e *env) {
		started, causes := make(chan string, 1), make(chan error, 1)
		e.work(yoke.WorkerConfig{}, blocking(started, causes))
		e.add(1)
		Receive(e, started)
		Must(e.q.UpsertScheduler(ctx, "yearly", yoke.Schedule{Pattern: "@yearly"}, bulk{Name: "job"}))
		Contains(e, Collect(e.q.Search(ctx, inStates(yoke.StateActive), yoke.SearchConfig{}))[0].Worker, "unnamed-")
		Equal(e, "cancel", counted(e.q.CancelMatching(ctx, yoke.Filter{Name: "job"}, yoke.MatchingConfig{})), yoke.MatchingResult{Matched: 2, Done: 1, Refused: 1})
		Is(e, Receive(e, causes), yoke.ErrCancelled)
	})
}

func TestBadFiltersAreRefused(t *testing.T) {
	each(t, func(e *env) {
		e.add(1)
		none := yoke.MatchingConfig{}
		Fails(e, Err(e.q.RemoveMatching(ctx, yoke.Filter{}, none)), "the filter is empty")
		Fails(e, Err(e.q.RetryMatching(ctx, inStates(yoke.StateWaiting), none)), "failed or completed")
		Fails(e, Err(e.q.RemoveMatching(ctx, yoke.Filter{Where: where{"": "1"}}, none)), "path of a field")
		Fails(e, Err(e.q.RemoveMatching(ctx, yoke.Filter{Name: "job"}, yoke.MatchingConfig{Cursor: "x"})), "cursor")
		Fails(e, Err(e.q.RemoveMatching(ctx, yoke.Filter{Name: "job"}, yoke.MatchingConfig{Limit: -1})), "Limit")
		Fails(e, Err(e.q.Failures(ctx, inStates("faild"), yoke.SearchConfig{})), `"faild"`)
		Fails(e, Err(e.q.Failures(ctx, yoke.Filter{After: time.Now(), Before: time.Now().Add(-time.Hour)}, yoke.SearchConfig{})), "ends before")
		e.counts(yoke.Counts{Waiting: 1})
	})
}
