package integration

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
	"github.com/yoke/yoke/outbox"
	"github.com/yoke/yoke/yoketest"
)

var relayed = Must(yoke.NewContract[int]("bull:prod", "relayed", yoke.Attempts(100)))

func (d *database) put(jobs ...bulk) error {
	return d.inTx(func(tx *sql.Tx) error { return outbox.Put(ctx, d.box, outbox.SQL(tx), relayed, jobs...) })
}

func (d *database) flush(rdb redis.UniversalClient) int {
	return Must(Must(d.box.NewRelay(rdb, outbox.RelayConfig{})).Flush(ctx))
}

func withOptions(data int, options ...yoke.JobOption) bulk {
	return bulk{Name: "job", Data: data, Options: options}
}

func TestOutboxFollowsTheTransaction(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d *database) {
		fake := yoketest.New(t)
		Is(t, d.inTx(func(tx *sql.Tx) error {
			OK(t, outbox.Put(ctx, d.box, outbox.SQL(tx), relayed, withOptions(1)))
			return errBoom
		}), errBoom)
		Is(t, d.put(withOptions(2), withOptions(3, yoke.JobID("a:b"))), yoke.ErrInvalidJobID) // yokevet:ignore
		const odd = "'; DROP TABLE ? --\x00😀\\"
		OK(t, d.put(bulk{Name: odd, Data: 4}, withOptions(5, yoke.Delay(3*time.Hour))))
		Must(d.ExecContext(ctx, `UPDATE yoke_outbox SET put_at = put_at - 3600000`))
		Equal(t, "health", d.box.Health(ctx).Status(), yoke.StatusProblem)
		Equal(t, "age", Must(d.box.Backlog(ctx)).Oldest.Round(time.Hour), time.Hour)

		Equal(t, "delivered", d.flush(fake.Client()), 2)
		yoketest.AssertEnqueued(fake, relayed, yoketest.Want[int]{Name: odd, Data: 4}, yoketest.Want[int]{Name: "job", Data: 5})
		delayed := yoketest.Jobs(fake, relayed, yoke.StateDelayed)[0]
		Equal(t, "job", []any{time.Until(delayed.DueAt).Round(time.Hour), delayed.MaxAttempts}, []any{2 * time.Hour, 100})
		Equal(t, "health", d.box.Health(ctx).Status(), yoke.StatusOK)

		Must(d.ExecContext(ctx, `INSERT INTO yoke_outbox_format VALUES (2)`))
		Fails(t, Must(d.box.NewRelay(fake.Client(), outbox.RelayConfig{})).Run(ctx), "format 2")
	})
}

func TestOutboxKeepsGroupsAndTheirOrder(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d *database) {
		fake, grouped := yoketest.New(t), Must(relayed.WithGroups(yoke.Groups{By: "tenant", Ordered: true}))
		put := func(jobs ...bulk) error {
			return d.inTx(func(tx *sql.Tx) error { return outbox.Put(ctx, d.box, outbox.SQL(tx), grouped, jobs...) })
		}
		Is(t, put(withOptions(0)), yoke.ErrInvalidJob)
		OK(t, put(withOptions(1, yoke.InGroup("a")), withOptions(2, yoke.InGroup("a"))))
		OK(t, put(withOptions(3, yoke.InGroup("a")), withOptions(4, yoke.InGroup("b"))))
		Equal(t, "delivered", d.flush(fake.Client()), 4)
		ran := ""
		yoketest.RunAll(fake, grouped, func(_ context.Context, j *job) error {
			ran += fmt.Sprint(j.Group, j.Data, " ")
			return nil
		})
		Equal(t, "jobs", ran, "a1 b4 a2 a3 ")
	})
}

func TestUndeliverableRowBlocksNoOther(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d *database) {
		fake, errs := yoketest.New(t), make(chan error, 2)
		relay := Must(d.box.NewRelay(fake.Client(), outbox.RelayConfig{PollInterval: time.Hour, OnError: func(err error) { errs <- err }}))
		Run(t, relay.Run)
		OK(t, d.put(withOptions(1, yoke.JobID("x")), withOptions(2, yoke.JobID("x")), withOptions(3, yoke.JobID("x")), withOptions(4)))
		relay.Nudge()
		Is(t, Receive(t, errs), yoke.ErrDuplicate)
		Is(t, Receive(t, errs), yoke.ErrDuplicate)
		Equal(t, "jobs", len(yoketest.Jobs(fake, relayed)), 2)
		Equal(t, "health", d.box.Health(ctx).Status(), yoke.StatusProblem)

		rows := Must(d.box.Undeliverable(ctx, 10))
		Contains(t, rows[0].Reason, "exists and is waiting")
		OK(t, d.box.Discard(ctx, rows[0].ID))
		Is(t, d.box.Retry(ctx, rows[0].ID), yoke.ErrNotFound)
		q := Must(yoke.NewQueue(fake.Client(), relayed))
		OK(t, q.Remove(ctx, "x"))
		OK(t, d.box.Retry(ctx, rows[1].ID))
		relay.Nudge()
		Eventually(t, "the row is gone", func() bool { return Must(d.box.Backlog(ctx)) == outbox.Backlog{} })
		Equal(t, "data", Must(q.Job(ctx, "x")).Data, 3)
	})
}

func TestRelayThatDiesAfterTheAddDoublesNothing(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d *database) {
		fake := yoketest.New(t)
		OK(t, d.put(withOptions(1, yoke.RemoveOnComplete(yoke.KeepNone()))))
		fake.LoseOutcome()
		Is(t, Err(Must(d.box.NewRelay(fake.Client(), outbox.RelayConfig{})).Flush(ctx)), yoke.ErrOutcomeUnknown)
		Equal(t, "runs", len(yoketest.RunAll(fake, relayed, double)), 1)
		Equal(t, "delivered", d.flush(fake.Client()), 1)
		yoketest.AssertEnqueued(fake, relayed)
	})
}

func TestEffectsOutsideTheDatabase(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d *database) {
		runs := 0
		attempt := func(key string, err error) error {
			return d.box.AtMostOnce(ctx, key, func(context.Context) error {
				runs++
				return err
			})
		}
		Is(t, attempt("push", errBoom), errBoom)
		OK(t, attempt("push", nil))
		OK(t, attempt("push", nil))
		Is(t, attempt("Push ", fmt.Errorf("timeout: %w", outbox.ErrInDoubt)), outbox.ErrInDoubt)
		Is(t, attempt("Push ", nil), outbox.ErrInDoubt)
		Equal(t, "runs", runs, 3)
		Equal(t, "pruned", []int{Must(d.box.Prune(ctx, time.Hour)), Must(d.box.Prune(ctx, 0))}, []int{0, 1})
		OK(t, d.box.Release(ctx, "Push "))
		Is(t, d.box.Release(ctx, "Push "), yoke.ErrNotFound)
		OK(t, attempt("Push ", nil))
		Equal(t, "runs", runs, 4)
	})
}

func TestOutboxWithPgxAndKinds(t *testing.T) {
	t.Parallel()
	type media struct{ yoke.Mixed }
	d, fake := openPostgres(t), yoketest.New(t)
	c, resize := Must(yoke.NewContract[media]("bull:prod", "media")), yoke.NewKind[media, int, int]("resize")
	conn := Must(pgx.Connect(ctx, d.dsn))
	defer conn.Close(ctx)
	for range 2 {
		OK(t, pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			if first, err := d.box.Once(ctx, outbox.Pgx(tx), "key"); err != nil || !first {
				return err
			}
			return outbox.Put(ctx, d.box, outbox.Pgx(tx), c, resize.Job(7))
		}))
	}
	d.flush(fake.Client())
	yoketest.AssertEnqueued(fake, c, yoketest.Want[media]{Name: "resize", Data: resize.Job(7).Data})
}

// countingConn counts the bytes that the database sends.
type countingConn struct {
	net.Conn
	bytes *atomic.Int64
}

func (c countingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

func TestLargeRowsAreReadAboutOnce(t *testing.T) {
	t.Parallel()
	const rows, size = 100, 1 << 20
	d, server := openPostgres(t), NewRedis(t)
	large := Must(yoke.NewContract[string]("bull:prod", "large"))
	OK(t, d.inTx(func(tx *sql.Tx) error {
		return outbox.Put(ctx, d.box, outbox.SQL(tx), large, slices.Repeat([]yoke.BulkJob[string]{{Data: strings.Repeat("x", size)}}, rows)...)
	}))

	var received atomic.Int64
	config := Must(pgx.ParseConfig(d.dsn))
	config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return countingConn{conn, &received}, err
	}
	d.box = Must(outbox.New(Closing(t, stdlib.OpenDB(*config)), outbox.Config{Dialect: d.dialect}))
	Equal(t, "delivered", d.flush(server.Admin), rows)
	if times := float64(received.Load()) / (rows * size); times > 1.5 {
		t.Errorf("each row was read %.1f times", times)
	}
}

func TestOpenTransactionHoldsUpNoOtherRow(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d *database) {
		if d.dialect == outbox.SQLite {
			return // It has one writer at a time.
		}
		open := Must(d.BeginTx(ctx, nil))
		defer open.Rollback()
		OK(t, outbox.Put(ctx, d.box, outbox.SQL(open), relayed, withOptions(0)))
		OK(t, d.put(make([]bulk, 80)...))
		rdb := NewRedis(t).Admin
		Equal(t, "delivered", d.flush(rdb), 80)
		OK(t, open.Commit())
		Equal(t, "delivered later", d.flush(rdb), 1)
	})
}

func TestThreeRelaysBesideOpenTransactions(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d *database) {
		const writers, rounds = 4, 60
		server := NewRedis(t)
		if d.dialect != outbox.SQLite {
			open := Must(d.BeginTx(ctx, nil))
			defer open.Rollback()
			OK(t, outbox.Put(ctx, d.box, outbox.SQL(open), relayed, withOptions(0)))
		}
		for range 3 {
			cfg := outbox.RelayConfig{PollInterval: time.Millisecond, OnError: func(err error) { t.Error(err) }}
			stop := Run(t, Must(d.box.NewRelay(server.Admin, cfg)).Run)
			defer func() { OK(t, stop()) }()
		}
		var writing sync.WaitGroup
		for range writers {
			writing.Go(func() {
				for range rounds {
					if err := d.put(make([]bulk, 3)...); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writing.Wait()
		Eventually(t, "the rows are gone", func() bool { return Must(d.box.Backlog(ctx)) == outbox.Backlog{} })
		Equal(t, "counts", Must(Must(yoke.NewQueue(server.Admin, relayed)).Counts(ctx)), yoke.Counts{Waiting: 3 * writers * rounds})
	})
}

func TestRelayRefusesSQLiteWithNoBusyTimeout(t *testing.T) {
	t.Parallel()
	d, rdb := migrated(t, outbox.SQLite, t.TempDir()+"/app.db"), yoketest.New(t).Client()
	OK(t, d.put(withOptions(1)))
	Fails(t, Must(d.box.NewRelay(rdb, outbox.RelayConfig{})).Run(ctx), "SQLITE_BUSY", "busy_timeout")
	Equal(t, "rows", Must(d.box.Backlog(ctx)).Pending, 1)

	// With one connection, the relay and the application take turns.
	d.SetMaxOpenConns(1)
	Equal(t, "delivered", d.flush(rdb), 1)
}

func TestRowStaysWhileItsQueueIsDamaged(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d *database) {
		rdb := yoketest.New(t).Client()
		relay := Must(d.box.NewRelay(rdb, outbox.RelayConfig{}))
		OK(t, d.put(withOptions(1), withOptions(2, yoke.Priority(1))))
		rdb.HSet(ctx, relayed.String()+":wait", "name", "a job that Node added with this id")
		for range 2 {
			Is(t, Err(relay.Flush(ctx)), yoke.ErrDamaged)
			Equal(t, "rows", Must(d.box.Backlog(ctx)).Pending, 1)
		}
		rdb.Del(ctx, relayed.String()+":wait")
		Equal(t, "delivered", d.flush(rdb), 1)
		Equal(t, "counts", Must(Must(yoke.NewQueue(rdb, relayed)).Counts(ctx)), yoke.Counts{Waiting: 1, Prioritized: 1})
	})
}

func TestMistakesThatDoNotCompile(t *testing.T) {
	t.Parallel()
	output, _ := exec.Command("go", "build", "-gcflags=-e", "./testdata/mistakes").CombinedOutput()
	for i, line := range strings.Split(string(Must(os.ReadFile("testdata/mistakes/mistakes.go"))), "\n") {
		Equal(t, "an error for "+line, strings.Contains(string(output), fmt.Sprintf("mistakes.go:%d:", i+1)), strings.HasSuffix(line, "// refused"))
	}
}

func relayRole(args []string) {
	d := connect(outbox.Dialect(args[1]), args[2])
	Must(0, Must(d.box.NewRelay(redis.NewClient(&redis.Options{Addr: args[0]}), outbox.RelayConfig{PollInterval: 5 * time.Millisecond})).Run(ctx))
}

func TestTenThousandRowsUnderFaults(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d *database) {
		const rows = 10000
		server := NewRedis(t, Durable...)
		proxy := NewProxy(t, server.Addr)
		proxy.DropShare(0.2, 1)
		Must(d.ExecContext(ctx, `CREATE TABLE effects (n INTEGER NOT NULL)`))

		var deliveries [rows]atomic.Int32
		var ids sync.Map
		Run(t, Must(yoke.NewWorker(server.Client(t), relayed, func(ctx context.Context, j *job) error {
			if other, known := ids.LoadOrStore(j.Data, j.ID); known && other != j.ID {
				t.Errorf("row %d became the jobs %s and %s", j.Data, other, j.ID)
			}
			err := d.inTx(func(tx *sql.Tx) error {
				if first, err := d.box.Once(ctx, outbox.SQL(tx), strconv.Itoa(j.Data)); err != nil || !first {
					return err
				}
				return Err(tx.ExecContext(ctx, fmt.Sprintf(`INSERT INTO effects VALUES (%d)`, j.Data)))
			})
			if deliveries[j.Data].Add(1) == 1 && j.Data%5 == 0 {
				return errBoom // The effect has committed, and the job comes again.
			}
			return err
		}, yoke.WorkerConfig{Concurrency: map[bool]int{true: 2, false: 12}[d.dialect == outbox.SQLite], RemoveOnComplete: yoke.KeepNone()})).Run)

		random, kills := rand.New(rand.NewPCG(3, 3)), make([]func(), 3)
		for i := range kills {
			kills[i] = startRole(t, "relay", proxy.Addr, string(d.dialect), d.dsn).kill
		}
		for from := 0; from < rows; from += 500 {
			jobs := make([]bulk, 500)
			for i := range jobs {
				jobs[i].Data = from + i
			}
			OK(t, d.put(jobs...))
			time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond) // The random moment of the fault.
			victim := random.IntN(len(kills))
			kills[victim]()
			kills[victim] = startRole(t, "relay", proxy.Addr, string(d.dialect), d.dsn).kill
			if from%4000 == 2000 {
				server.Kill()
				server.Start()
			}
		}

		q := Must(yoke.NewQueue(server.Client(t), relayed))
		Within(t, 5*time.Minute, "all is done", func() bool {
			return Must(d.box.Backlog(ctx)) == outbox.Backlog{} && Must(q.Counts(ctx)) == yoke.Counts{}
		})
		var effects, distinct int
		OK(t, d.QueryRowContext(ctx, `SELECT COUNT(*), COUNT(DISTINCT n) FROM effects`).Scan(&effects, &distinct))
		Equal(t, "jobs and effects", []string{server.Admin.Get(ctx, relayed.String()+":id").Val(), fmt.Sprint(effects), fmt.Sprint(distinct)}, []string{"10000", "10000", "10000"})
		if proxy.Dropped.Load() == 0 {
			t.Error("no reply was dropped")
		}
	})
}

func BenchmarkRelay(b *testing.B) {
	for _, rows := range []int{20_000, 200_000} {
		b.Run(strconv.Itoa(rows), func(b *testing.B) {
			d, server := openPostgres(b), NewRedis(b)
			for b.Loop() {
				b.StopTimer()
				OK(b, d.put(make([]bulk, rows)...))
				b.StartTimer()
				Equal(b, "delivered", d.flush(server.Admin), rows)
			}
			b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "jobs/s")
		})
	}
}

func TestChildWaitsForItsParentsRow(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d *database) {
		fake, parents := yoketest.New(t), Must(yoke.NewContract[int]("bull:prod", "parents"))
		OK(t, d.inTx(func(tx *sql.Tx) error {
			return outbox.Put(ctx, d.box, outbox.SQL(tx), parents, withOptions(0, yoke.JobID("p")))
		}))
		OK(t, d.put(withOptions(1, yoke.ChildOf(parents.Ref("p"))), withOptions(2, yoke.ChildOf(parents.Ref("nobody")))))
		Equal(t, "delivered", d.flush(fake.Client())+d.flush(fake.Client()), 2)
		Equal(t, "backlog", Must(d.box.Backlog(ctx)), outbox.Backlog{Undeliverable: 1})
	})
}

func TestRowsWhoseOptionsWereEditedByHand(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d *database) {
		fake := yoketest.New(t)
		OK(t, d.put(withOptions(1), withOptions(2), withOptions(3)))
		Must(d.ExecContext(ctx, `UPDATE yoke_outbox SET opts = '' WHERE id = 2`))
		Must(d.ExecContext(ctx, `UPDATE yoke_outbox SET opts = '{"de":{"id":"d"},"parent":{"id":"1","queue":"bull:prod:jobs"}}' WHERE id = 3`))
		Equal(t, "delivered", d.flush(fake.Client()), 2)
		Contains(t, Must(d.box.Undeliverable(ctx, 1))[0].Reason, "both a parent and a deduplication id")
	})
}
