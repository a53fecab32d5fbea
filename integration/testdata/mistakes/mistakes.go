package mistakes

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/outbox"
)

type (
	media struct{ yoke.Mixed }
	mail  struct{ yoke.Mixed }
)

func mistakes(ctx context.Context, pool *sql.DB, conn *pgx.Conn, tx pgx.Tx, right *yoke.Queue[media], wrong *yoke.Queue[mail]) {
	outbox.Pgx(tx)
	outbox.Pgx(conn) // refused
	outbox.SQL(pool) // refused

	yoke.NewContract[int]("bull", "jobs", yoke.Attempts(3))
	yoke.NewContract[int]("bull", "jobs", yoke.JobID("id")) // refused

	resize := yoke.NewKind[media, int, string]("resize")
	resize.Add(ctx, right, 1)
	resize.Add(ctx, right, "one")                                                       // refused
	resize.Add(ctx, wrong, 1)                                                           // refused
	resize.Handle(func(context.Context, *yoke.Job[int]) (int, error) { return 0, nil }) // refused
}
