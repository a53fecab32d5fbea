package outbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/yoke/yoke/internal/bridge"
	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/wire"
)

const (
	batchRows  = 500
	batchBytes = 8 << 20
	// stepTime bounds how long after reading a row a relay can still add its job.
	stepTime = 30 * time.Second
	// afterglow is how long Redis remembers a job once its row is gone, for a second relay that had read the row too.
	afterglow = 5 * time.Minute
	// longestPass is when a busy relay goes back for the rows of transactions that committed late.
	longestPass = time.Second
)

// A pass goes through the table once, in order of id.
type pass struct {
	*Relay
	after     int64
	since     time.Time
	delivered int
	// troubled has the queues that Redis would not take jobs for. Their rows stay, and hold up no others.
	troubled map[string]error
}

type row struct {
	id, age                                     int64
	token, queue, name, data, opts, onDuplicate string
	// refusal is why the row cannot be delivered.
	refusal error
}

// database is a transaction where rows can be locked, and otherwise the pool.
type database interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// step delivers one batch, and reports whether there may be another.
func (p *pass) step(ctx context.Context) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTime)
	defer cancel()
	db, commit := database(p.box.db), func() error { return nil }
	if p.box.dialect.locksRows {
		tx, err := p.box.db.BeginTx(ctx, &sql.TxOptions{Isolation: p.box.dialect.isolation})
		if err != nil {
			return false, err
		}
		defer tx.Rollback() //nolint:errcheck // After a commit it does nothing, and otherwise there is a better error.
		db, commit = tx, tx.Commit
	}
	if time.Since(p.since) > longestPass && len(p.troubled) == 0 {
		p.after, p.since = 0, time.Now()
	}
	rows, more, err := p.read(ctx, db)
	if err != nil || len(rows) == 0 {
		return false, err
	}
	p.after = rows[len(rows)-1].id

	settled, remembered := p.deliver(ctx, rows)
	if err := errors.Join(p.record(ctx, db, settled), commit()); err != nil {
		return false, err
	}
	for _, r := range settled {
		if r.refusal != nil {
			p.report(p.box.fail(fmt.Sprintf("row %d, job %q for %s, cannot be delivered", r.id, r.name, r.queue), r.refusal))
		} else {
			p.delivered++
		}
	}
	for s, deliveries := range remembered {
		_ = s.Expire(ctx, wire.Millis(afterglow), deliveries) // They expire in any case, only later.
	}
	return more, nil
}

func (p *pass) read(ctx context.Context, db database) (batch []*row, more bool, err error) {
	rows, err := db.QueryContext(ctx, p.box.sql(`SELECT id, {now} - put_at, token, queue, name, data, opts, on_duplicate FROM {table}
		WHERE id > ? AND reason IS NULL ORDER BY id LIMIT `+strconv.Itoa(batchRows)+` {lock}`), p.after)
	if err != nil {
		return nil, false, err
	}
	defer rows.Close()
	bytes := 0
	for bytes < batchBytes && rows.Next() {
		r := &row{}
		if err := rows.Scan(&r.id, &r.age, &r.token, &r.queue, &r.name, &r.data, &r.opts, &r.onDuplicate); err != nil {
			return nil, false, err
		}
		batch, bytes = append(batch, r), bytes+len(r.data)
	}
	return batch, len(batch) == batchRows || bytes >= batchBytes, rows.Err()
}

// deliver returns the rows whose fate is known, and the keys by which Redis remembers their jobs.
func (p *pass) deliver(ctx context.Context, rows []*row) (settled []*row, remembered map[*store.Store][]string) {
	byQueue := map[string][]*row{}
	for _, r := range rows {
		if p.troubled[r.queue] == nil {
			byQueue[r.queue] = append(byQueue[r.queue], r)
		}
	}
	remembered = map[*store.Store][]string{}
	for name, rows := range byQueue {
		queue, _ := keys.Parse(name)
		s, unusable := p.server.Open(queue)
		var sent []*row
		var jobs []wire.NewJob
		for _, r := range rows {
			var job wire.NewJob
			if r.refusal = unusable; r.refusal == nil {
				job, r.refusal = p.job(s, r)
			}
			if r.refusal != nil {
				settled = append(settled, r)
			} else {
				sent, jobs = append(sent, r), append(jobs, job)
			}
		}
		if len(jobs) == 0 {
			continue
		}
		s.Replicas = store.Replicas{Count: p.cfg.Replicas, Timeout: 5 * time.Second}
		results, _, err := s.Add(ctx, jobs)
		if err != nil {
			p.troubled[name] = fmt.Errorf("adding to %s: %w", name, err)
		}
		for i := 0; i < len(results) && !errors.Is(err, store.ErrNotReplicated); i++ {
			sent[i].refusal = bridge.Refusal(results[i])
			settled, remembered[s] = append(settled, sent[i]), append(remembered[s], queue.Delivery(sent[i].token))
		}
	}
	return settled, remembered
}

func (p *pass) job(s *store.Store, r *row) (wire.NewJob, error) {
	opts, err := wire.ParseOptions(r.opts)
	if err != nil {
		return wire.NewJob{}, fmt.Errorf("its options cannot be read: %w", err)
	}
	if opts.Parent != nil {
		parent, _ := keys.Parse(opts.Parent.Queue)
		if err := s.Reaches(parent); err != nil {
			return wire.NewJob{}, err
		}
	}
	place := wire.Place(opts)
	// Less a millisecond, since the age is a difference of rounded times and a job must not be early.
	place.OnDuplicate, place.Age = r.onDuplicate, wire.Int(max(r.age-1, 0))
	place.Once, place.OnceMillis = s.Queue.Delivery(r.token), wire.Millis(p.cfg.Window)
	return wire.NewJob{ID: string(opts.JobID), Name: r.name, Data: r.data, Opts: r.opts, Placement: place.Encode()}, nil
}

// record deletes the rows that were delivered, and gives the others their reason.
func (p *pass) record(ctx context.Context, db database, settled []*row) error {
	var ids []byte
	for _, r := range settled {
		if r.refusal == nil {
			ids = strconv.AppendInt(append(ids, ','), r.id, 10)
		} else if _, err := db.ExecContext(ctx, p.box.sql(`UPDATE {table} SET reason = ? WHERE id = ?`), []byte(r.refusal.Error()), r.id); err != nil {
			return err
		}
	}
	if len(ids) == 0 {
		return nil
	}
	_, err := db.ExecContext(ctx, p.box.sql(`DELETE FROM {table} WHERE id IN (`+string(ids[1:])+`)`))
	return err
}
