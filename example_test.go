package yoke_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
)

type Invoice struct {
	Number int `json:"number"`
}

// demo is an empty Redis in the process, and a queue on it.
func demo() (ctx context.Context, rdb *redis.Client, queue *yoke.Queue[Invoice], stop func()) {
	server := must(miniredis.Run())
	rdb = redis.NewClient(&redis.Options{Addr: server.Addr()})
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	queue = must(yoke.NewQueue(rdb, must(yoke.NewContract[Invoice]("bull:prod", "invoices"))))
	return ctx, rdb, queue, func() {
		cancel()
		check(rdb.Close())
		server.Close()
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// start runs a worker until ctx ends.
func start(ctx context.Context, worker interface{ Run(context.Context) error }) {
	go worker.Run(ctx) //nolint:errcheck // The example is over by then.
}

func Example() {
	ctx, rdb, _, stop := demo()
	defer stop()

	// Declared once, in a package that both sides import.
	contract, err := yoke.NewContract[Invoice]("bull:prod", "extraction",
		yoke.Attempts(5), yoke.ExponentialBackoff(2*time.Second))
	check(err)

	// The producer.
	queue, err := yoke.NewQueue(rdb, contract)
	check(err)
	added, err := queue.Add(ctx, "extracted", Invoice{42}, yoke.JobID("invoice-42"))
	check(err) // A refused id or a duplicate is an error.

	// The consumer.
	worker, err := yoke.NewWorker(rdb, contract, func(_ context.Context, job *yoke.Job[Invoice]) error {
		fmt.Println("posting invoice", job.Data.Number)
		return nil
	}, yoke.WorkerConfig{Concurrency: 50})
	check(err)
	start(ctx, worker) // worker.Run(ctx), on a goroutine.

	must(yoke.Await[any](ctx, queue, added.ID))
	// Output: posting invoice 42
}

func ExampleParseContract() {
	file := []byte(`{"name": "extraction", "prefix": "bull:${env}", "defaultJobOptions": {"attempts": 5}}`)
	contract := must(yoke.ParseContract[Invoice](file, map[string]string{"env": "prod"}))
	fmt.Println(contract)
	// Output: bull:prod:extraction
}

func ExampleKeyspace() {
	sessions := must(yoke.NewKeyspace("shop:prod:session:<id>"))
	fmt.Println(must(sessions.Key(42)))
	// Output: shop:prod:session:42
}

func ExampleOnDuplicate() {
	ctx, _, queue, stop := demo()
	defer stop()

	id := must(yoke.BuildJobID("invoice", 42))
	must(queue.Add(ctx, "post", Invoice{42}, yoke.JobID(id)))

	_, err := queue.Add(ctx, "post", Invoice{42}, yoke.JobID(id))
	if duplicate, ok := errors.AsType[*yoke.DuplicateError](err); ok {
		fmt.Println(duplicate.ID, "is already", duplicate.State)
	}
	result := must(queue.Add(ctx, "post", Invoice{42}, yoke.JobID(id), yoke.OnDuplicate(yoke.ReplaceIfFinished)))
	fmt.Println(result.Outcome)
	// Output:
	// invoice-42 is already waiting
	// skipped
}

func ExampleDeduplicate() {
	ctx, _, queue, stop := demo()
	defer stop()

	debounce := yoke.Deduplicate(yoke.Deduplication{ID: "reindex", Replace: true})
	for number := range 2 {
		fmt.Println(must(queue.Add(ctx, "reindex", Invoice{number}, debounce, yoke.Delay(time.Minute))).Outcome)
	}
	// Output:
	// added
	// superseded
}

func ExampleQueue_AddBulk() {
	ctx, _, queue, stop := demo()
	defer stop()

	results := must(queue.AddBulk(ctx, []yoke.BulkJob[Invoice]{
		{Name: "post", Data: Invoice{1}},
		{Name: "post", Data: Invoice{2}, Options: []yoke.JobOption{yoke.Priority(5)}},
	}))
	fmt.Println(results[0].ID, results[1].ID)
	// Output: 1 2
}

func ExampleHandler() {
	ctx, rdb, queue, stop := demo()
	defer stop()

	handler := func(ctx context.Context, job *yoke.Job[Invoice]) error {
		switch {
		case job.Data.Number < 0:
			return yoke.Unrecoverable(errors.New("no such invoice"))
		case job.AttemptsStarted == 1:
			return yoke.Snooze(10 * time.Millisecond)
		}
		return errors.Join(job.Log(ctx, "posted"), job.UpdateProgress(ctx, 100), job.SetResult("ok"))
	}

	start(ctx, must(yoke.NewWorker(rdb, queue.Contract(), handler, yoke.WorkerConfig{})))
	fmt.Println(yoke.Await[string](ctx, queue, must(queue.Add(ctx, "post", Invoice{42})).ID))
	// Output: ok <nil>
}

func ExampleKind() {
	ctx, rdb, _, stop := demo()
	defer stop()

	type Media struct{ yoke.Mixed }
	contract := must(yoke.NewContract[Media]("bull:prod", "media"))
	resize := yoke.NewKind[Media, int, string]("resize")

	handler := must(yoke.Dispatch(
		resize.Handle(func(_ context.Context, job *yoke.Job[int]) (string, error) {
			return fmt.Sprint(job.Data, "px.png"), nil
		}),
	))
	start(ctx, must(yoke.NewWorker(rdb, contract, handler, yoke.WorkerConfig{})))

	queue := must(yoke.NewQueue(rdb, contract))
	added := must(resize.Add(ctx, queue, 64))
	fmt.Println(must(resize.Await(ctx, queue, added.ID)))
	// Output: 64px.png
}

func ExampleTimeout() {
	ctx, rdb, queue, stop := demo()
	defer stop()

	start(ctx, must(yoke.NewWorker(rdb, queue.Contract(), func(ctx context.Context, _ *yoke.Job[Invoice]) error {
		<-ctx.Done()
		return ctx.Err()
	}, yoke.WorkerConfig{})))
	_, err := yoke.Await[any](ctx, queue, must(queue.Add(ctx, "post", Invoice{42}, yoke.Timeout(5*time.Millisecond))).ID)
	if failed, ok := errors.AsType[*yoke.FailedError](err); ok {
		fmt.Println(failed.Reason)
	}
	// Output: job timed out after 5ms
}

func ExampleQueue_Cancel() {
	ctx, _, queue, stop := demo()
	defer stop()

	added := must(queue.Add(ctx, "post", Invoice{42}))
	fmt.Println(must(queue.Cancel(ctx, added.ID)), must(queue.State(ctx, added.ID)))
	// Output: stopped failed
}

func ExampleNewBatchWorker() {
	ctx, rdb, queue, stop := demo()
	defer stop()
	must(queue.AddBulk(ctx, []yoke.BulkJob[Invoice]{{Data: Invoice{-1}}, {Data: Invoice{2}}}))

	worker := must(yoke.NewBatchWorker(rdb, queue.Contract(), func(_ context.Context, jobs []*yoke.Job[Invoice]) error {
		failures := yoke.JobErrors{}
		for _, job := range jobs {
			if job.Data.Number < 0 {
				failures[job.ID] = errors.New("no such invoice")
			}
		}
		return failures
	}, yoke.Batch{Size: 100, Wait: 50 * time.Millisecond}, yoke.WorkerConfig{}))

	start(ctx, worker)
	for _, id := range []string{"1", "2"} {
		_, err := yoke.Await[any](ctx, queue, id)
		fmt.Println("failed:", err != nil)
	}
	// Output:
	// failed: true
	// failed: false
}

func ExampleQueue_AddFlow() {
	ctx, rdb, queue, stop := demo()
	defer stop()

	pages := must(yoke.NewContract[string]("bull:prod", "pages"))
	flow := must(queue.AddFlow(ctx, yoke.BulkJob[Invoice]{Name: "total", Data: Invoice{42}},
		pages.Flow(yoke.BulkJob[string]{Name: "read", Data: "first page"}),
		pages.Flow(yoke.BulkJob[string]{Name: "read", Data: "last page"})))

	total := func(ctx context.Context, job *yoke.Job[Invoice]) error {
		lengths, err := yoke.ChildResults[int](ctx, job, pages)
		sum := 0
		for _, length := range lengths {
			sum += length
		}
		return errors.Join(err, job.SetResult(sum))
	}

	read := func(_ context.Context, job *yoke.Job[string]) error { return job.SetResult(len(job.Data)) }
	start(ctx, must(yoke.NewWorker(rdb, queue.Contract(), total, yoke.WorkerConfig{})))
	start(ctx, must(yoke.NewWorker(rdb, pages, read, yoke.WorkerConfig{})))
	fmt.Println(must(yoke.Await[int](ctx, queue, flow[0].ID)), len(must(queue.Tree(ctx, flow[0].ID, 0)).Children))
	// Output: 19 2
}

func ExampleJob_AddChildren() {
	ctx, rdb, queue, stop := demo()
	defer stop()

	handler := func(ctx context.Context, job *yoke.Job[Invoice]) error {
		// The handler runs again from the top, and the same call then finds the same children.
		if job.Name == "split" {
			part := queue.Contract().Flow(yoke.BulkJob[Invoice]{Name: "part"})
			if _, err := job.AddChildren(ctx, part); err != nil {
				return err
			}
		}
		if err := job.WaitForChildren(ctx); err != nil {
			return err
		}
		fmt.Println(job.Name, "is done")
		return nil
	}

	start(ctx, must(yoke.NewWorker(rdb, queue.Contract(), handler, yoke.WorkerConfig{})))
	must(yoke.Await[any](ctx, queue, must(queue.Add(ctx, "split", Invoice{42})).ID))
	// Output:
	// part is done
	// split is done
}

func ExampleQueue_UpsertScheduler() {
	ctx, _, queue, stop := demo()
	defer stop()

	next := must(queue.UpsertScheduler(ctx, "weekly-report",
		yoke.Schedule{Pattern: "0 6 * * MON", TimeZone: "UTC"},
		yoke.BulkJob[Invoice]{Name: "report"}))

	fmt.Println(next.UTC().Format("Monday 15:04"))
	// Output: Monday 06:00
}

func ExampleQueue_SetRateLimit() {
	ctx, _, queue, stop := demo()
	defer stop()

	check(queue.SetRateLimit(ctx, yoke.RateLimit{Max: 100, Per: time.Second}))
	check(queue.SetConcurrency(ctx, 20))
	check(queue.Pause(ctx))
	settings := must(queue.Settings(ctx))
	fmt.Println(settings.RateLimit, settings.Concurrency, settings.Paused)
	// Output: {100 1s} 20 true
}

func ExampleQueue_Claim() {
	ctx, _, queue, stop := demo()
	defer stop()
	must(queue.Add(ctx, "post", Invoice{42}))

	claim := must(queue.Claim(ctx, yoke.WorkerConfig{MetricsMinutes: 60}))
	fmt.Println(claim.Job.Data.Number, must(claim.Finish(ctx, nil)).Ending, must(queue.Metrics(ctx, yoke.StateCompleted)).Total)
	// Output: 42 completed 1
}

func ExampleQueue_Events() {
	ctx, _, queue, stop := demo()
	defer stop()
	must(queue.Add(ctx, "post", Invoice{42}))
	check(queue.Publish(ctx, "deployed", map[string]string{"version": "7"}))

	for event, err := range queue.Events(ctx, yoke.FromOldest) {
		check(err)
		fmt.Println(event.Type, event.Fields())
		if event.Type == "deployed" {
			break
		}
	}
	// Output:
	// added map[jobId:1 name:post]
	// waiting map[jobId:1]
	// deployed map[version:7]
}

func ExampleQueue_Jobs() {
	ctx, _, queue, stop := demo()
	defer stop()
	must(queue.Add(ctx, "post", Invoice{42}, yoke.Delay(time.Hour)))

	for job, err := range queue.Jobs(ctx, yoke.StateDelayed) {
		check(err)
		check(queue.Promote(ctx, job.ID))
	}
	deleted := must(queue.Clean(ctx, yoke.StateCompleted, yoke.SweepConfig{OlderThan: 24 * time.Hour}))

	fmt.Println(must(queue.Counts(ctx)).Waiting, deleted)
	// Output: 1 0
}

func ExampleQueue_Search() {
	ctx, _, queue, stop := demo()
	defer stop()
	must(queue.Add(ctx, "post", Invoice{4711}))
	must(must(queue.Claim(ctx, yoke.WorkerConfig{})).Finish(ctx, errors.New("timeout after 5012ms")))

	filter := yoke.Filter{Where: map[string]string{"number": "4711"}}
	for match, err := range queue.Search(ctx, filter, yoke.SearchConfig{}) {
		check(err)
		fmt.Println("job", match.ID, "is", match.State)
	}
	for _, failure := range must(queue.Failures(ctx, yoke.Filter{}, yoke.SearchConfig{})) {
		fmt.Println(failure.Count, failure.Pattern)
	}
	result := must(queue.RetryMatching(ctx, yoke.Filter{Reason: "timeout"}, yoke.MatchingConfig{}))

	fmt.Println("retried", result.Done)
	// Output:
	// job 1 is failed
	// 1 timeout after #
	// retried 1
}

func ExampleHooks() {
	ctx, rdb, queue, stop := demo()
	defer stop()

	count := yoke.Hooks{AroundAdd: func(ctx context.Context, adds []yoke.Addition, next func(context.Context) error) error {
		err := next(ctx)
		fmt.Println(adds[0].Queue, adds[0].Result.Label())
		return err
	}}
	queue = must(yoke.NewQueue(rdb, queue.Contract(), yoke.WithHooks(count)))

	must(queue.Add(ctx, "post", Invoice{42}))
	// Output: bull:prod:invoices added
}

func ExampleHealthHandler() {
	ctx, rdb, queue, stop := demo()
	defer stop()
	worker := must(yoke.NewWorker(rdb, queue.Contract(), func(context.Context, *yoke.Job[Invoice]) error { return nil }, yoke.WorkerConfig{}))

	mux := http.NewServeMux()
	mux.Handle("/health/queues", yoke.HealthHandler(queue)) // Alert on this.
	mux.Handle("/health/live", yoke.HealthHandler(worker))  // Restart on this.

	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, "/health/live", nil))
	fmt.Println(response.Code, worker.Health(ctx).Checks[0].Detail)
	// Output: 503 the worker is not running
}

func ExampleStep() {
	ctx, rdb, queue, stop := demo()
	defer stop()
	start(ctx, must(yoke.NewWorker(rdb, queue.Contract(), func(ctx context.Context, job *yoke.Job[Invoice]) error {
		text, err := yoke.Step(ctx, job, "ocr", func(context.Context) (string, error) {
			fmt.Println("reading invoice", job.Data.Number)
			return "total: 12", nil
		})
		if err != nil {
			return err
		}
		page := must(yoke.NewCheckpoint[int](job, "page"))
		for next := page.Value; next < 3; next++ {
			fmt.Println("posting page", next)
			if err := page.Save(ctx, next+1); err != nil {
				return err
			}
			if job.AttemptsMade == 0 {
				return errors.New("the ledger has gone down")
			}
		}
		return job.SetResult(text)
	}, yoke.WorkerConfig{})))

	added := must(queue.Add(ctx, "post", Invoice{42}, yoke.Attempts(2)))
	fmt.Println(must(yoke.Await[string](ctx, queue, added.ID)))
	// Output:
	// reading invoice 42
	// posting page 0
	// posting page 1
	// posting page 2
	// total: 12
}

func ExampleExpireAfter() {
	ctx, rdb, _, stop := demo()
	defer stop()
	// A sign-in code is worth retrying often, and is of no use after ten minutes.
	contract := must(yoke.NewContract[string]("bull:prod", "codes", yoke.ExpireAfter(10*time.Minute),
		yoke.Attempts(20), yoke.ExponentialBackoff(time.Second), yoke.MaxBackoff(30*time.Second),
		yoke.RemoveOnComplete(yoke.KeepFor(time.Hour)), yoke.RemoveOnFail(yoke.KeepFor(24*time.Hour))))
	queue := must(yoke.NewQueue(rdb, contract))
	check(queue.SetMaxEventAge(ctx, time.Hour))

	options := must(queue.Job(ctx, must(queue.Add(ctx, "send", "user-7")).ID)).Options()
	fmt.Println(options.ExpireAfter, options.MaxBackoff)
	// Output: 10m0s 30s
}

func ExamplePool() {
	ctx, rdb, invoices, stop := demo()
	defer stop()
	mails := must(yoke.NewQueue(rdb, must(yoke.NewContract[string]("bull:prod", "mails"))))
	post := func(_ context.Context, job *yoke.Job[Invoice]) error { return job.SetResult(job.Data.Number) }
	send := func(_ context.Context, job *yoke.Job[string]) error { return job.SetResult("sent to " + job.Data) }

	pool := must(yoke.NewPool(rdb, yoke.PoolConfig{WorkerConfig: yoke.WorkerConfig{Concurrency: 50}}))
	check(yoke.Serve(pool, invoices.Contract(), post, yoke.Share{Weight: 3}))
	check(yoke.Serve(pool, mails.Contract(), send, yoke.Share{Concurrency: 10}))
	start(ctx, pool) // pool.Run(ctx), on a goroutine.

	fmt.Println(must(yoke.Await[int](ctx, invoices, must(invoices.Add(ctx, "post", Invoice{42})).ID)))
	fmt.Println(must(yoke.Await[string](ctx, mails, must(mails.Add(ctx, "send", "user-7")).ID)))
	// Output:
	// 42
	// sent to user-7
}

func ExamplePartitionedQueue() {
	ctx, rdb, _, stop := demo()
	defer stop()
	contract := must(must(yoke.NewContract[Invoice]("bull:prod", "postings")).WithPartitions(4))
	queue := must(yoke.NewPartitionedQueue(rdb, contract))

	added := must(queue.Add(ctx, "post", Invoice{42}, yoke.JobID("invoice-42")))
	_, err := queue.Add(ctx, "post", Invoice{42}, yoke.JobID("invoice-42"))
	fmt.Println("one partition has the id:", errors.Is(err, yoke.ErrDuplicate))

	pool := must(yoke.NewPool(rdb, yoke.PoolConfig{}))
	check(yoke.Serve(pool, contract, func(_ context.Context, job *yoke.Job[Invoice]) error { return job.SetResult("posted") }, yoke.Share{}))
	start(ctx, pool)
	fmt.Println(must(yoke.Await[string](ctx, added.Queue, added.ID)))
	// Output:
	// one partition has the id: true
	// posted
}
