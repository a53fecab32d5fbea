package yokeui

import (
	"context"
	"encoding/json"
	"errors"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
	"github.com/yoke/yoke/yoketest"
)

var ctx = context.Background()

func TestMain(m *testing.M) {
	slog.SetDefault(Quiet)
	os.Exit(m.Run())
}

const ofJobs = "?queue=bull:jobs&view="

// site is a dashboard, and the queue bull:jobs on its Redis.
type site struct {
	testing.TB
	handler http.Handler
	rdb     redis.UniversalClient
	q       *yoke.Queue[json.RawMessage]
	log     Log
}

func newSite(t testing.TB, rdb redis.UniversalClient, cfg Config) *site {
	s := &site{TB: t, rdb: rdb}
	cfg.Logger = s.log.Logger()
	if cfg.Authorize == nil {
		cfg.Authorize = func(*http.Request) (string, error) { return "operator", nil }
	}
	s.handler = Must(New(rdb, cfg))
	s.q = s.queue("bull", "jobs")
	return s
}

func onBoth(t *testing.T, cfg Config, test func(s *site)) {
	t.Parallel()
	t.Run("fake", func(t *testing.T) {
		fake := yoketest.New(t)
		fake.Lenient()
		test(newSite(t, fake.Client(), cfg))
	})
	t.Run("redis", func(t *testing.T) { test(newSite(t, NewRedis(t).Client(t), cfg)) })
}

func (s *site) queue(prefix, name string) *yoke.Queue[json.RawMessage] {
	return Must(yoke.NewQueue(s.rdb, Must(yoke.NewContract[json.RawMessage](prefix, name))))
}

func (s *site) fail(data, reason string) {
	Must(s.q.Add(ctx, "job", json.RawMessage(data)))
	Must(Must(s.q.Claim(ctx, yoke.WorkerConfig{})).Finish(ctx, errors.New(reason)))
}

func (s *site) send(method, query string, headers ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, "/"+query, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	s.handler.ServeHTTP(response, request)
	return response
}

var tags = regexp.MustCompile(`<[^>]*>`)

// text gives what a reader sees of a page.
func (s *site) text(status int, query string) string {
	s.Helper()
	response := s.send("GET", query)
	text := strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(response.Body.String(), ""))), " ")
	if response.Code != status {
		s.Errorf("%s gave %d, want %d: %s", query, response.Code, status, text)
	}
	return text
}

// target gives the URL in the page's first attribute that matches.
func (s *site) target(query, pattern string) string {
	s.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(s.send("GET", query).Body.String())
	if found == nil {
		s.Fatalf("%s has nothing like %s", query, pattern)
	}
	return html.UnescapeString(found[1])
}

func (s *site) confirmation(query string) string { return s.target(query, `action="([^"]*)"`) }

func (s *site) awaitOverview(text string) {
	s.Helper()
	Eventually(s, "the overview has "+text, func() bool { return strings.Contains(s.send("GET", "").Body.String(), text) })
}

func TestConfigIsChecked(t *testing.T) {
	rdb, allow := yoketest.New(t).Client(), func(*http.Request) (string, error) { return "", nil }
	Fails(t, Err(New(rdb, Config{})), "Authorize")
	Fails(t, Err(New(rdb, Config{Authorize: allow, Queues: []string{"jobs"}})), "PREFIX:NAME")
	Fails(t, Err(New(rdb, Config{Authorize: allow, Redact: []string{"customer.email"}})), "no paths")
}

func TestTheRootPackageCompilesNoneOfTheDashboard(t *testing.T) {
	for dependency := range strings.FieldsSeq(string(Must(exec.Command("go", "list", "-deps", "..").Output()))) {
		if strings.Contains(dependency, "yokeui") || dependency == "html/template" {
			t.Errorf("the root package compiles %s", dependency)
		}
	}
}

func TestNothingIsServedWithoutAuthorization(t *testing.T) {
	refuse := func(*http.Request) (string, error) { return "", errors.New("no session") }
	onBoth(t, Config{Authorize: refuse, AllowChanges: true}, func(s *site) {
		s.fail(`1`, "boom")
		for _, query := range []string{"", "?asset=app.js", ofJobs + "job&id=1", ofJobs + "data&id=1"} {
			Equal(s, "page", s.text(403, query), "You are not allowed to do this.")
		}
		Equal(s, "status", s.send("POST", ofJobs+"change&action=retry&job=1").Code, 403)
		Equal(s, "failed jobs", Must(s.q.Counts(ctx)).Failed, 1)
	})
}

func TestAChangeTakesOnlyWhatWasConfirmed(t *testing.T) {
	onBoth(t, Config{AllowChanges: true}, func(s *site) {
		s.fail(`{"who":"s3cret"}`, "timeout 1")
		s.fail(`{"who":"s3cret"}`, "timeout 2")
		s.fail(`{"who":"s3cret"}`, "other")
		question := ofJobs + "change&action=retry&reason=timeout&where=who%3Ds3cret"
		Contains(s, s.text(200, question), "Retry 2 jobs?")
		submit := s.confirmation(question)
		Eventually(s, "a millisecond has passed", func() bool { return time.Since(Must(s.q.Job(ctx, "3")).FinishedAt) > time.Millisecond })
		s.fail(`{"who":"s3cret"}`, "timeout 3")

		Equal(s, "refusals", []int{
			s.send("POST", question).Code, s.send("POST", submit, "Sec-Fetch-Site", "cross-site").Code, s.send("POST", submit, "Origin", "http://other.test").Code,
			s.send("PUT", submit).Code, s.send("POST", submit+"&name=a;b").Code, s.send("POST", ofJobs+"change&action=remove&limit=9&until=9").Code,
		}, []int{400, 403, 403, 405, 400, 400})
		s.text(200, submit)
		Equal(s, "failed jobs", Must(s.q.Counts(ctx)).Failed, 4)

		Contains(s, s.text(200, s.send("POST", submit).Header().Get("Location")), "Retried 2 jobs.")
		Equal(s, "the newer job", Must(s.q.State(ctx, "4")), yoke.StateFailed)
		Contains(s, s.log.String(), "user=operator queue=bull:jobs action=retry done=2")
		Equal(s, "whether the log has a payload", strings.Contains(s.log.String(), "s3cret"), false)
	})
}

func TestEachChangeOfOneThing(t *testing.T) {
	onBoth(t, Config{AllowChanges: true}, func(s *site) {
		change := func(what string) int { return s.send("POST", s.confirmation(ofJobs+"change&"+what)).Code }
		Must(s.q.Add(ctx, "job", json.RawMessage(`1`), yoke.Delay(time.Hour)))
		for _, step := range [][2]string{{"promote", "waiting"}, {"cancel", "failed"}, {"retry", "waiting"}} {
			change("job=1&action=" + step[0])
			Equal(s, "the state after "+step[0], string(Must(s.q.State(ctx, "1"))), step[1])
		}
		Equal(s, "status of a second retry", change("job=1&action=retry"), 409)
		change("job=1&action=remove")
		Contains(s, s.text(404, ofJobs+"job&id=1"), "There is no job")
		change("action=pause")
		Equal(s, "paused", Must(s.q.Settings(ctx)).Paused, true)
		change("action=resume")
		OK(s, errors.Join(s.q.SetConcurrency(ctx, 3), s.q.SetRateLimit(ctx, yoke.RateLimit{Max: 1000, Per: time.Second})))
		Contains(s, s.text(200, ofJobs), "At most 3 jobs run at once. At most 1,000 start in 1s.")

		grouped := Must(yoke.NewQueue(s.rdb, Must(s.q.Contract().WithGroups(yoke.Groups{By: "t"}))))
		Must(grouped.Add(ctx, "job", json.RawMessage(`{"t":"a&b c"}`)))
		Must(grouped.Claim(ctx, yoke.WorkerConfig{}))
		s.send("POST", s.confirmation(s.target(ofJobs+"groups", `href="([^"]*action=pause[^"]*)"`)))
		Equal(s, "group paused", Must(s.q.Group(ctx, "a&b c")).Paused, true)
	})
}

func TestPayloadsCanBeKeptFromSight(t *testing.T) {
	for name, cfg := range map[string]Config{"hidden": {HidePayloads: true}, "redacted": {Redact: []string{"Email"}}} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, cfg, func(s *site) {
				data := json.RawMessage(`{"n":4711,"to":[{"e\u004dail":{"home":"s3cret"}}],"user.email":"s3cret"}`)
				Must(s.q.UpsertScheduler(ctx, "yearly", yoke.Schedule{Pattern: "@yearly"}, yoke.BulkJob[json.RawMessage]{Data: data}))
				Must(s.q.Add(ctx, "job", data, yoke.JobID("a")))
				claim := Must(s.q.Claim(ctx, yoke.WorkerConfig{}))
				Must(yoke.Step(ctx, claim.Job, "step", func(context.Context) (json.RawMessage, error) { return data, nil }))
				OK(s, errors.Join(claim.Job.UpdateProgress(ctx, data), claim.Job.SetResult(data)))
				seen := s.text(200, ofJobs+"workers")
				Must(claim.Finish(ctx, nil))
				Must(s.q.Add(ctx, "job", data, yoke.JobID("b")))
				OK(s, s.rdb.HSet(ctx, "bull:jobs:b", "data", `email: s3cret`).Err())
				for _, view := range []string{"jobs", "job&id=a", "job&id=b", "schedulers"} {
					seen += s.text(200, ofJobs+view)
				}
				seen += s.text(403, ofJobs+"data&id=a")
				Equal(s, "whether the secret is seen", strings.Contains(seen, "s3cret"), false)
				Equal(s, "whether the rest is seen", strings.Contains(seen, `"n": 4711`), name == "redacted")
				for _, view := range []string{"jobs", "failures"} {
					Contains(s, s.text(400, ofJobs+view+"&where=to.eMail.home%3Dx"), "cannot be searched")
				}
				s.text(map[string]int{"hidden": 400, "redacted": 200}[name], ofJobs+"jobs&where=n%3D4711")
			})
		})
	}
}

func TestOnlyTheNamedQueuesAreOffered(t *testing.T) {
	onBoth(t, Config{Queues: []string{"bull:prod:jobs"}}, func(s *site) {
		named, private := s.queue("bull:prod", "jobs"), s.queue("bull:prod", "private")
		Must(s.q.Add(ctx, "stranded", json.RawMessage(`1`)))
		child := private.Contract().Flow(yoke.BulkJob[json.RawMessage]{Name: "s3cret"})
		Must(named.AddFlow(ctx, yoke.BulkJob[json.RawMessage]{Options: []yoke.JobOption{yoke.JobID("p")}}, child))
		s.awaitOverview("yoke rescue --from bull:jobs --to bull:prod:jobs")
		s.text(404, "?queue=bull:prod:private")
		page := s.text(200, "?queue=bull:prod:jobs&view=job&id=p")
		Contains(s, page, "elsewhere")
		Equal(s, "whether the child is seen", strings.Contains(page, "s3cret"), false)
	})
}

func TestLargeThingsMakeSmallPages(t *testing.T) {
	t.Parallel()
	s := newSite(t, NewRedis(t).Client(t), Config{})
	wide := `{"id":9007199254740993,"rows":[` + strings.Repeat(`{"a":1},`, 250_000) + `0]}`
	s.fail(wide, strings.Repeat("long ", 100_000))
	s.fail(strings.Repeat("[", 5000)+strings.Repeat("]", 5000), "deep")
	children := make([]yoke.Flow, 500)
	for i := range children {
		children[i] = s.q.Contract().Flow(yoke.BulkJob[json.RawMessage]{Name: "child"})
	}
	last := Must(s.q.AddFlow(ctx, yoke.BulkJob[json.RawMessage]{Name: "root"}, children...))[500].ID
	for view, want := range map[string]string{
		"job&id=1": "9007199254740993", "job&id=2": "too deep to show", "jobs&state=failed": "2.0 MB", "failures": "long long", "job&id=" + last: "and 479 more",
	} {
		Contains(t, s.text(200, ofJobs+view), want)
		if size := s.send("GET", ofJobs+view).Body.Len(); size > 500_000 {
			t.Errorf("%s has %d bytes", view, size)
		}
	}
	Equal(t, "whether the download is whole", s.send("GET", ofJobs+"data&id=1").Body.String() == wide, true)

	rows := 0
	for page := ofJobs + "jobs&name=child"; ; page = s.target(page, `href="([^"]*cursor=[^"]*)"`) {
		body := s.send("GET", page).Body.String()
		rows += strings.Count(body, `class="id"`)
		if !strings.Contains(body, "cursor=") {
			break
		}
	}
	Equal(t, "rows of all pages", rows, 500)
}

func TestChartsAndRatesComeFromEvents(t *testing.T) {
	onBoth(t, Config{}, func(s *site) {
		for range 30 {
			s.fail(`1`, "boom")
		}
		Eventually(s, "the chart of failures has a peak", func() bool {
			return regexp.MustCompile(`Failed[\d.]+/speak [1-9]`).MatchString(s.text(200, ofJobs))
		})
		Eventually(s, "the overview has the rate", func() bool { return strings.Contains(s.text(200, ""), "Failed/s1.0") })
	})
}

func TestAnOutageIsShownAndPasses(t *testing.T) {
	t.Parallel()
	proxy := NewProxy(t, NewRedis(t).Addr)
	s := newSite(t, proxy.Client(t), Config{})
	s.awaitOverview("No queue yet")
	s.fail(`1`, "boom")
	proxy.SetDown(true)
	Contains(t, s.text(503, ofJobs+"failures"), "Redis is not answering")
	s.awaitOverview("Redis is not answering")
	proxy.SetDown(false)
	s.awaitOverview("view=failures")
}
