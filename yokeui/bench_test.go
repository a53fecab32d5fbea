package yokeui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

// fill adds jobs of about 110 bytes, whose invoices count up.
func fill(q *yoke.Queue[json.RawMessage], count int) {
	for from := 0; from < count; from += 1000 {
		jobs := make([]yoke.BulkJob[json.RawMessage], min(1000, count-from))
		for i := range jobs {
			jobs[i] = yoke.BulkJob[json.RawMessage]{Name: "post", Data: fmt.Appendf(nil, `{"invoice":%d,"note":%q}`, from+i, strings.Repeat("x", 80))}
		}
		Must(q.AddBulk(ctx, jobs))
	}
}

// BenchmarkSearch compares a search of the data with a listing, and then changes every job by a filter.
func BenchmarkSearch(b *testing.B) {
	for _, size := range []int{100_000, 1_000_000} {
		server := NewRedis(b, "--slowlog-log-slower-than", "500", "--slowlog-max-len", "100000")
		q := newSite(b, server.Client(b), Config{}).q
		fill(q, size)
		measure := func(name string, want int, do func(count func()) int) {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				server.Do("slowlog", "reset")
				runtime.GC()
				counted := 0
				Equal(b, "jobs", do(func() { counted++ })+counted, want)
				b.StopTimer()
				var memory runtime.MemStats
				runtime.ReadMemStats(&memory)
				var longest time.Duration
				for _, entry := range server.Admin.SlowLogGet(ctx, 100000).Val() {
					if entry.Args[0] == "evalsha" {
						longest = max(longest, entry.Duration)
					}
				}
				b.ReportMetric(float64(memory.Sys)/1e6, "MB")
				b.ReportMetric(longest.Seconds()*1000, "longest-ms")
			})
		}
		list := func(count func()) int {
			for _, state := range []yoke.State{yoke.StateWaiting, yoke.StateFailed} {
				for _, err := range q.Jobs(ctx, state) {
					OK(b, err)
					count()
				}
			}
			return 0
		}
		find := func(func()) int {
			return len(Collect(q.Search(ctx, yoke.Filter{Where: map[string]string{"invoice": "4711"}}, yoke.SearchConfig{})))
		}
		posts := yoke.Filter{Name: "post"}
		measure("list waiting", size, list)
		measure("search waiting", 1, find)
		measure("cancel", size, func(func()) int { return Must(q.CancelMatching(ctx, posts, yoke.MatchingConfig{})).Done })
		measure("list failed", size, list)
		measure("search failed", 1, find)
		measure("failures", size, func(func()) int { return Must(q.Failures(ctx, yoke.Filter{}, yoke.SearchConfig{}))[0].Count })
		measure("retry", size, func(func()) int { return Must(q.RetryMatching(ctx, posts, yoke.MatchingConfig{})).Done })
		measure("remove", size, func(func()) int { return Must(q.RemoveMatching(ctx, posts, yoke.MatchingConfig{})).Done })
	}
}

// BenchmarkPages gives the slowest of ten requests for each page, with 1,000,000 jobs in one queue and 199 more queues.
func BenchmarkPages(b *testing.B) {
	s := newSite(b, NewRedis(b).Client(b), Config{AllowChanges: true})
	fill(s.q, 1_000_000)
	Must(s.q.CancelMatching(ctx, yoke.Filter{Name: "post"}, yoke.MatchingConfig{Limit: 300_000}))
	Must(s.q.Add(ctx, "large", fmt.Appendf(nil, "%q", strings.Repeat("x", 30<<20)), yoke.JobID("large")))
	for i := range 199 {
		fill(s.queue("bull", fmt.Sprint("queue-", i)), 500)
	}
	began := time.Now()
	s.text(200, "")
	b.ReportMetric(time.Since(began).Seconds()*1000, "first-page-ms")
	s.awaitOverview("queue-198")
	b.ReportMetric(time.Since(began).Seconds()*1000, "first-survey-ms")
	for _, view := range []string{"overview", "", "jobs", "jobs&state=failed", "failures", "workers", "groups", "schedulers", "job&id=7", "job&id=654321", "job&id=large"} {
		query := ofJobs + view
		if view == "overview" {
			query = ""
		}
		var slowest time.Duration
		for range 10 {
			s.handler.(*dashboard).survey.expire() // The worst case has a survey running beside the request.
			began := time.Now()
			Equal(b, "status", s.send("GET", query).Code, 200)
			slowest = max(slowest, time.Since(began))
		}
		b.ReportMetric(slowest.Seconds()*1000, cmp.Or(view, "summary")+"-ms")
	}
}
