package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

func onCall(t *testing.T) (*shell, *yoke.Queue[any]) {
	s := newShell(t)
	q := s.queue("bull")
	for i, reason := range []string{"job timed out after 5s", "job timed out after 6s", "no customer 7"} {
		Must(q.Add(ctx, "post", map[string]any{"invoice": 4710 + i, "note": strings.Repeat("注", 80)}))
		finish(q, errors.New(reason))
	}
	return s, q
}

func TestOnCall(t *testing.T) {
	t.Parallel()
	s, q := onCall(t)
	Must(q.Add(ctx, "slow", 1))
	running := Must(q.Claim(ctx, yoke.WorkerConfig{Name: "ledger-1"})).Job
	Must(yoke.Step(ctx, running, "ocr", func(context.Context) (int, error) { return 3, nil }))
	Must(running.AddChildren(ctx, q.Contract().Flow(yoke.BulkJob[any]{Options: []yoke.JobOption{yoke.JobID("page")}})))

	Equal(t, "the first reason", regexp.MustCompile(`(?m)^2 .* 2 +job timed out after #$`).MatchString(s.run(0, "failures bull:jobs")), true)
	Contains(t, s.run(0, "failures bull:jobs --reason customer --json"), `"sample":"no customer 7"`)
	var rows []jobRow
	OK(t, json.Unmarshal([]byte(s.run(0, "jobs bull:jobs --where invoice=4711 --json")), &rows))
	Equal(t, "jobs", fmt.Sprint(len(rows), " ", rows[0].ID, " ", rows[0].State), "1 2 failed")
	Equal(t, "jobs in another state", s.run(0, "jobs bull:jobs --where invoice=4711 --state ready --json"), "[]\n")
	Equal(t, "older jobs", s.run(0, "jobs bull:jobs --older-than 1h --json"), "[]\n")
	Contains(t, s.run(0, "jobs bull:jobs --state active"), "s on ledger-1")
	Contains(t, s.run(0, "show bull:jobs 4"), "on ledger-1", "Stalls", "ocr: 3", "1 pending", "bull:jobs:page (pending)")
	Contains(t, s.run(0, "show bull:jobs page"), "bull:jobs:4")

	Equal(t, "all failed jobs", s.run(0, "jobs bull:jobs --state failed --limit 0 --json"), s.run(0, "jobs bull:jobs --state failed --json"))
	_, cursor, _ := strings.Cut(s.run(0, "jobs bull:jobs --state failed --limit 2"), "--cursor ")
	Equal(t, "lines of the next page", strings.Count(s.run(0, "jobs bull:jobs --state failed --cursor "+cursor), "\n"), 2)

	Contains(t, s.run(0, "retry bull:jobs --reason timeout --dry-run"), "Would retry 2 jobs")
	Contains(t, s.run(2, "remove bull:jobs --name post"), "Remove the 3 jobs", "nothing was removed")
	for line, want := range map[string]string{
		"remove bull:jobs --yes --name=": "would match every job", "remove bull:jobs --yes --name post --state=": "--state is empty",
		"remove bull:jobs --yes --older-than 0": "would match every job", "remove bull:jobs --yes": "ids or a filter",
		"remove bull:jobs 1 --yes --dry-run": "need a filter", "retry bull:jobs 1 --reason x": "either", "retry bull:jobs --state failed": "--all",
		"promote bull:jobs --all --state failed": "must be delayed", "jobs bull:jobs --where 4711": "FIELD=VALUE",
	} {
		Contains(t, s.run(2, line), want)
	}
	Equal(t, "failed jobs", Must(q.Counts(ctx)).Failed, 3)
	Contains(t, s.run(0, "retry bull:jobs --reason timeout"), "Retried 2 jobs.")
	Contains(t, s.run(0, "cancel bull:jobs --where invoice=4710 --yes --json"), `"cancelled":1`)
	s.input = "y\n"
	Contains(t, s.run(0, "remove bull:jobs --state failed,active"), "Removed 2 jobs. Left 1")
}

// answerLater is a user who does something before answering yes.
type answerLater func()

func (meanwhile answerLater) Read(p []byte) (int, error) {
	meanwhile()
	return copy(p, "y\n"), nil
}

func TestAnAnswerCoversOnlyTheJobsThatWereCounted(t *testing.T) {
	t.Parallel()
	s, q := onCall(t)
	var out Log
	addMore := answerLater(func() { Must(q.Add(ctx, "post", 1, yoke.Delay(time.Hour))) })
	Main(ctx, strings.Fields("remove bull:jobs --name post --redis "+s.url), addMore, &out, &out)
	Contains(t, out.String(), "Remove the 3 jobs", "Removed 3 jobs.")
	Equal(t, "counts", Must(q.Counts(ctx)), yoke.Counts{Delayed: 1})
}

func TestTablesFitTheTerminal(t *testing.T) {
	s, _ := onCall(t)
	t.Setenv("COLUMNS", "80")
	for _, command := range []string{"jobs bull:jobs --state failed", "queues", "top --count 1"} {
		for line := range strings.Lines(s.run(0, command)) {
			if width := len([]rune(line)) - 1 + strings.Count(line, "注"); width > 80 {
				t.Errorf("yoke %s has a line of %d columns: %s", command, width, line)
			}
		}
	}
	Contains(t, s.run(0, "jobs bull:jobs --state failed"), "no customer 7")
	Contains(t, s.run(0, "show bull:jobs 1"), strings.Repeat("注", 80))
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	t.Parallel()
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Runnable() && cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			found, args, err := new(app).root().Find(strings.Fields(line)[1:])
			OK(t, errors.Join(err, found.ParseFlags(args)))
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(new(app).root())
}

func TestTheDashboardChecksHostAndPassword(t *testing.T) {
	s, _ := onCall(t)
	// Nothing listens there: the address is refused first.
	Contains(t, s.run(2, "ui --listen :0"), passwordVariable)
	Contains(t, s.run(2, "ui --redact="), "would redact nothing")
	t.Setenv(passwordVariable, "short")
	Contains(t, s.run(2, "ui --listen 127.0.0.1:0"), "at least 12")

	const password = "a long enough s3cret"
	t.Setenv(passwordVariable, password)
	var out Log
	stop := Run(t, func(ctx context.Context) error {
		if code := Main(ctx, strings.Fields("ui --listen 127.0.0.1:0 --host queues.test --redis "+s.url), nil, &out, &out); code != 0 {
			return errors.New(out.String())
		}
		return nil
	})
	out.Await(t, "read-only")
	link := regexp.MustCompile(`http://\S+`).FindString(out.String())
	status := func(method, query, host, password string) int {
		request := Must(http.NewRequestWithContext(ctx, method, link+"?queue=bull:jobs&"+query, nil))
		request.Host = host
		request.SetBasicAuth("anyone", password)
		response := Must(http.DefaultClient.Do(request))
		defer response.Body.Close()
		Must(io.Copy(io.Discard, response.Body))
		return response.StatusCode
	}
	Equal(t, "statuses", []int{
		status("GET", "view=jobs", "localhost:1", password), status("GET", "view=jobs", "Queues.test", password), status("GET", "view=jobs", "[::1]:1", password),
		status("GET", "view=jobs", "localhost", "wrong"), status("GET", "view=jobs", "other.test", password),
		status("POST", "view=change&action=retry&job=1", "localhost", password),
	}, []int{200, 200, 200, 401, 421, 403})
	OK(t, stop())
}
