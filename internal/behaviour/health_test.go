package behaviour

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

func check(h yoke.Health, name string) yoke.Check {
	for _, c := range h.Checks {
		if c.Name == name {
			return c
		}
	}
	return yoke.Check{}
}

func serve(sources ...yoke.HealthSource) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	yoke.HealthHandler(sources...).ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	return response
}

func TestHealthLooksAtAge(t *testing.T) {
	each(t, func(e *env) {
		hourAgo := time.Now().Add(-time.Hour).UnixMilli()
		e.add(0, yoke.Priority(1))
		e.rdb.HSet(ctx, e.key(e.add(0, yoke.Priority(9))), "timestamp", hourAgo)
		e.rdb.ZIncrBy(ctx, e.key("delayed"), -2*3600_000*4096, e.add(0, yoke.Delay(time.Hour)))

		stats := Must(e.q.Stats(ctx))
		Equal(e, "ages", []time.Duration{stats.OldestWaiting.Round(time.Hour), stats.Overdue.Round(time.Hour)}, []time.Duration{time.Hour, time.Hour})
		h := e.q.Health(ctx)
		for _, name := range []string{"oldest-waiting", "overdue-delayed", "completions"} {
			Equal(e, name, check(h, name).Status, yoke.StatusProblem)
		}
		if e.diagnosable {
			Equal(e, "diagnostics", []yoke.Status{check(h, "workers").Status, check(h, "eviction").Status}, []yoke.Status{"problem", "ok"})
		} else {
			Equal(e, "diagnostics", []yoke.Status{check(h, "workers").Status, check(h, "eviction").Status}, []yoke.Status{"unknown", "unknown"})
		}
		Equal(e, "status code", serve(e.q).Code, http.StatusServiceUnavailable)
		patient := Must(yoke.NewQueue(e.rdb, e.c, yoke.WithMaxWait(2*time.Hour)))
		Equal(e, "with more patience", check(patient.Health(ctx), "oldest-waiting").Status, yoke.StatusOK)

		OK(e, e.q.Pause(ctx))
		Equal(e, "paused", e.q.Health(ctx).Status(), yoke.StatusWarning)
		OK(e, e.q.Resume(ctx))
		w := e.work(yoke.WorkerConfig{}, succeed)
		w.completes(3)
		Eventually(e, "all is well", func() bool { return serve(e.q, w).Code == http.StatusOK })
		OK(e, w.stop())
		Contains(e, serve(w).Body.String(), `"status":"problem"`, "not running")
	})
}

func TestRetriedJobIsNotTakenForAnOldOne(t *testing.T) {
	each(t, func(e *env) {
		id := e.add(0)
		e.rdb.HSet(ctx, e.key(id), "timestamp", time.Now().Add(-time.Hour).UnixMilli())
		e.finish(errBoom)
		OK(e, e.q.Retry(ctx, id))
		Equal(e, "age", Must(e.q.Stats(ctx)).OldestWaiting.Round(time.Hour), 0)
	})
}

func TestStrandedTwinIsNamed(t *testing.T) {
	each(t, func(e *env) {
		twin := *e
		twin.prefix = strings.TrimSuffix(e.prefix, ":prod")
		twin.with("jobs").fill(3)
		var log Log
		e.work(yoke.WorkerConfig{Logger: log.Logger()}, succeed)
		log.Await(e, "stranded")
		Contains(e, log.String(), "3 jobs wait under the prefix \\\""+twin.prefix+"\\\"", "yoke rescue")
		Equal(e, "health", check(e.q.Health(ctx), "stranded").Status, yoke.StatusProblem)

		// With a worker of its own, a busy twin is another environment.
		started := make(chan string, 1)
		twin.with("jobs").work(yoke.WorkerConfig{ShutdownGrace: time.Millisecond}, blocking(started, make(chan error, 1)))
		Eventually(e, "the twin counts as attended", func() bool { return check(e.q.Health(ctx), "stranded").Status != yoke.StatusProblem })
	})
}

func TestDifferingDefaultsAreReportedAndBlockNothing(t *testing.T) {
	each(t, func(e *env) {
		e.with("jobs", yoke.Attempts(3)).add(0)
		var log Log
		e.q = Must(yoke.NewQueue(e.rdb, Must(yoke.NewContract[int](e.prefix, "jobs", yoke.Attempts(5))), yoke.WithLogger(log.Logger())))
		e.add(0)
		e.add(0)
		Equal(e, "warnings", strings.Count(log.String(), "other default job options"), 1)
		Contains(e, log.String(), `attempts\":3`, "keys="+e.key("*"))
		Equal(e, "health", check(e.q.Health(ctx), "contract").Status, yoke.StatusWarning)
	})
}
