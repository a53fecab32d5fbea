package outbox

import (
	"context"
	"database/sql"
)

// Tx is a transaction of the caller's. It comes from [SQL] or [Pgx], neither of which takes a pool.
type Tx interface {
	exec(ctx context.Context, statement string, args ...any) (rows int64, err error)
}

type execFunc func(ctx context.Context, statement string, args ...any) (int64, error)

func (f execFunc) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	return f(ctx, statement, args...)
}

// SQL adapts a transaction of database/sql.
func SQL(tx *sql.Tx) Tx {
	return execFunc(func(ctx context.Context, statement string, args ...any) (int64, error) {
		return rowsAffected(tx.ExecContext(ctx, statement, args...))
	})
}

// PgxTx is the part of pgx.Tx that the package needs. A pool or a connection has no Commit.
type PgxTx[Tag interface{ RowsAffected() int64 }] interface {
	Exec(ctx context.Context, statement string, args ...any) (Tag, error)
	Commit(ctx context.Context) error
}

// Pgx adapts a pgx.Tx.
func Pgx[Tag interface{ RowsAffected() int64 }](tx PgxTx[Tag]) Tx {
	return execFunc(func(ctx context.Context, statement string, args ...any) (int64, error) {
		tag, err := tx.Exec(ctx, statement, args...)
		return tag.RowsAffected(), err
	})
}
