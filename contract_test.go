package yoke_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
	"github.com/yoke/yoke/yoketest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(Quiet)
	os.Exit(m.Run())
}

func TestBadContractsAreRefused(t *testing.T) {
	for _, c := range []struct{ prefix, name, message string }{
		{"", "q", "no default"}, {"bull:", "q", "empty segment"}, {":bull", "q", "empty segment"}, {"a::b", "q", "empty segment"},
		{"{bull:}", "q", "empty segment"}, {"bull:prod\n", "q", "white space"}, {"bull: prod", "q", "white space"}, {"\ufeffbull", "q", "invisible"},
		{"bull:${env}", "q", "not filled in"}, {"bull", "", "Queue name must be provided"}, {"bull", "a:b", "Queue name cannot contain :"}, {"bull", "q ", "white space"},
	} {
		Fails(t, Err(yoke.NewContract[int](c.prefix, c.name)), c.message)
	}
	Fails(t, Err(yoke.NewContract[int]("bull", "q", yoke.Priority(-1))), "Priority")
	Fails(t, Err(yoke.NewContract[int]("bull", "q", yoke.RemoveOnFail(yoke.KeepFor(86400)))), "unit missing") // yokevet:ignore
	Fails(t, Err(yoke.NewContract[*struct{ hidden int }]("bull", "q")), "no exported field")
	OK(t, errors.Join(Err(yoke.NewContract[struct{}]("bull", "q")), Err(yoke.NewContract[time.Time]("bull", "q"))))

	rdb, handler := yoketest.New(t).Client(), func(context.Context, *yoke.Job[int]) error { return nil }
	Fails(t, Err(yoke.NewQueue(rdb, yoke.Contract[int]{})), "NewContract")
	Fails(t, Err(yoke.NewWorker(rdb, yoke.Contract[int]{}, handler, yoke.WorkerConfig{})), "NewContract")
	for name, cfg := range map[string]yoke.WorkerConfig{
		"Concurrency": {Concurrency: -1}, "unit missing": {LockDuration: 30}, "Name": {Name: "a b"}, "RateLimit": {RateLimit: yoke.RateLimit{Max: 1}}, // yokevet:ignore
	} {
		Fails(t, Err(yoke.NewWorker(rdb, Must(yoke.NewContract[int]("bull", "q")), handler, cfg)), name)
	}
}

func TestBuildJobID(t *testing.T) {
	at := time.Date(2027, 1, 2, 11, 30, 0, 0, time.FixedZone("", 3600))
	for want, parts := range map[string][]any{
		"invoice-42": {"invoice", 42}, "a%3Ab-%253A": {"a:b", "%3A"}, "1-2-true": {1, uint8(2), true},
		"at-2027-01-02T10%3A30%3A00Z": {"at", at}, "u-00000000-0000-0000-0000-000000000000": {"u", uuid.Nil},
	} {
		Equal(t, "id", Must(yoke.BuildJobID(parts...)), want)
	}
	for _, parts := range [][]any{{}, {"a", ""}, {"a", nil}, {42}, {"wait"}, {"a", new(1)}, {"a", (*time.Time)(nil)}} {
		Is(t, Err(yoke.BuildJobID(parts...)), yoke.ErrInvalidJobID)
	}
}

func FuzzJobID(f *testing.F) {
	for _, seed := range []string{"a:b", "0:", "12", "de:x:y", "NaN", "\xff"} {
		f.Add(seed)
	}
	suggestion := regexp.MustCompile(`: use (".*"), or make`)
	f.Fuzz(func(t *testing.T, id string) {
		if built, err := yoke.BuildJobID("job", id); err == nil {
			OK(t, yoke.ValidateJobID(built))
		}
		if err := yoke.ValidateJobID(id); err != nil {
			var suggested string
			if match := suggestion.FindStringSubmatch(err.Error()); match != nil && json.Unmarshal([]byte(match[1]), &suggested) == nil && len(id) < 1000 {
				OK(t, yoke.ValidateJobID(suggested))
			}
		}
	})
}

func parse(defaults string) (yoke.Contract[int], error) {
	return yoke.ParseContract[int]([]byte(`{"name":"q","prefix":"bull:${env}","defaultJobOptions":{`+defaults+`}}`), map[string]string{"env": "prod"})
}

func TestContractFilesTakeEverySpelling(t *testing.T) {
	for given, want := range map[string]string{
		`"backoff":500,"attempts":3.0`:                                `"attempts":3,"backoff":{"delay":500,"type":"fixed"}`,
		`"backoff":{"type":"exponential","delay":1e3,"jitter":0.5}`:   `"backoff":{"delay":1000,"jitter":0.5,"type":"exponential"}`,
		`"backoff":{"type":"custom"}`:                                 `"backoff":{"delay":0,"type":"custom"}`,
		`"removeOnComplete":true,"removeOnFail":false`:                `"removeOnComplete":true,"removeOnFail":false`,
		`"removeOnComplete":0,"removeOnFail":-1`:                      `"removeOnComplete":true,"removeOnFail":false`,
		`"removeOnComplete":100,"removeOnFail":null`:                  `"removeOnComplete":{"count":100}`,
		`"removeOnFail":{"age":0.5,"count":3,"limit":9}`:              `"removeOnFail":{"age":0.5,"count":3,"limit":9}`,
		`"keepLogs":2,"lifo":true,"delay":0,"timeout":5`:              `"delay":0,"keepLogs":2,"lifo":true,"timeout":5`,
		`"failParentOnFailure":true,"telemetry":{"omitContext":true}`: `"failParentOnFailure":true,"telemetry":{"omitContext":true}`,
	} {
		Equal(t, given, string(Must(json.Marshal(Must(parse(given))))), `{"name":"q","prefix":"bull:prod","defaultJobOptions":{`+want+`}}`)
	}

	clean := Must(os.ReadFile("examples/queues/extraction.json"))
	vars := map[string]string{"env": "prod"}
	inCode := Must(yoke.NewContract[int]("bull:prod", "extraction", yoke.Attempts(5), yoke.ExponentialBackoff(2*time.Second),
		yoke.RemoveOnComplete(yoke.KeepFor(24*time.Hour)), yoke.RemoveOnFail(yoke.KeepAll())))
	saved := []byte("\ufeff" + strings.ReplaceAll(string(clean), "\n", "\r\n"))
	Equal(t, "as Windows saves it", Must(json.Marshal(Must(yoke.ParseContract[int](saved, vars)))), Must(json.Marshal(inCode)))
	Fails(t, Err(yoke.ParseContract[int](clean, nil)), `variable "env"`)

	own := Must(json.Marshal(Must(yoke.NewContract[int]("bull", "q", yoke.CustomBackoff("mine", time.Second), yoke.OnDuplicate(yoke.SkipIfPending)))))
	Equal(t, "round trip", Must(json.Marshal(Must(yoke.ParseContract[int](own, nil)))), own)
	Fails(t, json.Unmarshal(own, new(yoke.Contract[int])), "ParseContract")
}

func TestContractFileErrorsNameTheirCause(t *testing.T) {
	for given, message := range map[string]string{
		`"Attempts":3`: `"defaultJobOptions.Attempts" is an unknown key`, `"attempts":3,"attempts":4`: "given twice",
		`"attempts":"3"`: "no quotes", `"attempts":1.5`: "whole number", `"priority":2097152`: "Priority", `"delay":1e300`: "Delay",
		`"backoff":{"type":"expnential"}`: `"defaultJobOptions.backoff.type" is "expnential"`, `"backoff":{"type":"fixed","dealy":1}`: "backoff.dealy",
		`"removeOnFail":{"age":-1}`: "RemoveOnFail", `"jobId":"x"`: "jobId", "\n\"lifo\":true,": "line 2",
		`"failParentOnFailure":true,"ignoreDependencyOnFailure":true`: "together",
	} {
		Fails(t, Err(parse(given)), message)
	}
	for file, message := range map[string]string{
		`{"name":"q"}`: `"prefix" must be given`, `{"name":"q","prefix":"bull:$env"}`: "${name}", "\xff\xfe{\x00": "UTF-8",
		`[]`: "one JSON object", ``: "line 1", strings.Repeat(" ", 2<<20): "larger",
	} {
		Fails(t, Err(yoke.ParseContract[int]([]byte(file), nil)), message)
	}
}

func FuzzContractFile(f *testing.F) {
	f.Add(Must(os.ReadFile("examples/queues/extraction.json")))
	f.Add([]byte(`{"name":"q","prefix":"p","defaultJobOptions":{"backoff":1,"removeOnFail":{"count":1,"age":2}}}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		c, err := yoke.ParseContract[int](file, map[string]string{"env": "prod"})
		if written := Must(json.Marshal(map[bool]any{true: c}[err == nil])); err == nil && !strings.Contains(c.String(), "$") {
			Equal(t, "round trip", Must(json.Marshal(Must(yoke.ParseContract[int](written, nil)))), written)
		}
	})
}

func TestKeyspace(t *testing.T) {
	k := Must(yoke.ParseKeyspace([]byte(`{"keyspace":"sh[o]p:${env}:session:<user>:<id>"}`), map[string]string{"env": "prod"}))
	Equal(t, "key", Must(k.Key(7, "a:b")), "sh[o]p:prod:session:7:a:b")
	Equal(t, "pattern", k.Pattern(), `sh\[o\]p:prod:session:*:*`)
	Equal(t, "round trip", Must(yoke.ParseKeyspace(Must(json.Marshal(k)), nil)).String(), k.String())
	Fails(t, Err(k.Key(7)), "takes 2 parts")
	Fails(t, Err(k.Key("a:b", 1)), "<user> has a colon")
	Fails(t, Err(k.Key(7, "")), "<id> is empty")
	for _, layout := range []string{"shop::<id>", "shop:x<id>", "shop:<id>:<id>"} {
		Fails(t, Err(yoke.NewKeyspace(layout)), "keyspace")
	}
}

func TestContractUsesItsCodec(t *testing.T) {
	fake, errCodec := yoketest.New(t), errors.New("the other codec")
	c := Must(Must(yoke.NewContract[int]("bull", "q")).WithCodec(yoke.Codec{
		Marshal: func(any) ([]byte, error) { return []byte("7"), nil }, Unmarshal: func([]byte, any) error { return errCodec },
	}))
	q := Must(yoke.NewQueue(fake.Client(), c))
	Is(t, Err(q.Job(t.Context(), Must(q.Add(t.Context(), "job", 1)).ID)), errCodec)
	yoketest.AssertEnqueued(fake, Must(yoke.NewContract[int]("bull", "q")), yoketest.Want[int]{Name: "job", Data: 7})
}

func TestImportsStaySmall(t *testing.T) {
	modules := func(packages ...string) map[string]bool {
		set := map[string]bool{}
		for module := range strings.FieldsSeq(string(Must(exec.Command("go", append([]string{"list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}"}, packages...)...).Output()))) {
			set[module] = true
		}
		delete(set, "github.com/yoke/yoke")
		return set
	}
	Equal(t, "outside modules", modules(".", "./outbox"), modules("github.com/redis/go-redis/v9", "github.com/google/uuid", "github.com/goccy/go-json"))
}
