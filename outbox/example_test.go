package outbox_test

import (
	"context"
	"database/sql"
	"log"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/outbox"
)

var (
	db       *sql.DB
	box      *outbox.Outbox
	contract yoke.Contract[int]
)

// The row and its job are committed together, or neither is. examples/outbox is a whole program, with the relay.
func ExamplePut() {
	record := func(ctx context.Context, invoice int) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		if _, err := tx.ExecContext(ctx, `INSERT INTO invoices (id) VALUES ($1)`, invoice); err != nil {
			return err
		}
		if err := outbox.Put(ctx, box, outbox.SQL(tx), contract, yoke.BulkJob[int]{Name: "post", Data: invoice}); err != nil {
			return err
		}
		return tx.Commit()
	}
	log.Print(record(context.Background(), 42))
}

// However often the job is delivered, the ledger gets one line.
func ExampleOutbox_Once() {
	var _ yoke.Handler[int] = func(ctx context.Context, job *yoke.Job[int]) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		key, err := yoke.BuildJobID("post-invoice", job.Data)
		if err != nil {
			return err
		}
		if first, err := box.Once(ctx, outbox.SQL(tx), key); err != nil || !first {
			return err
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO ledger (invoice) VALUES ($1)`, job.Data); err != nil {
			return err
		}
		return tx.Commit()
	}
}
