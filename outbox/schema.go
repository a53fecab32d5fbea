package outbox

import (
	"context"
	"fmt"
	"strconv"
)

// formatVersion is the version of the tables that this release reads and writes.
const formatVersion = 1

// Schema returns the statements that create the tables, for the caller's own migrations. Each is safe to run again.
//
// Users' text is stored as bytes, so that no character set or collation can change or refuse it.
func (o *Outbox) Schema() []string {
	return []string{
		o.sql(`CREATE TABLE IF NOT EXISTS {table} (
  id           {serial},
  token        CHAR(26) NOT NULL,
  queue        {bytes} NOT NULL,
  name         {bytes} NOT NULL,
  data         {bytes} NOT NULL,
  opts         {bytes} NOT NULL,
  on_duplicate VARCHAR(16) NOT NULL,
  put_at       BIGINT NOT NULL,
  reason       {bytes}
){engine}`),
		o.sql(`CREATE TABLE IF NOT EXISTS {table}_claims (
  digest     CHAR(64) NOT NULL PRIMARY KEY,
  state      VARCHAR(8) NOT NULL,
  claimed_at BIGINT NOT NULL
){engine}`),
		o.sql(`CREATE TABLE IF NOT EXISTS {table}_format (
  version INTEGER NOT NULL PRIMARY KEY
){engine}`),
		o.sql(`{insert new} INTO {table}_format (version) VALUES (` + strconv.Itoa(formatVersion) + `) {or nothing}`),
	}
}

// Migrate runs [Outbox.Schema]. Several replicas may call it at once.
func (o *Outbox) Migrate(ctx context.Context) error {
	for _, statement := range o.Schema() {
		_, err := o.db.ExecContext(ctx, statement)
		if err != nil {
			// In PostgreSQL, the loser of a race to create a table gets an error in spite of IF NOT EXISTS.
			_, err = o.db.ExecContext(ctx, statement)
		}
		if err != nil {
			return o.fail("migrate", err)
		}
	}
	return o.fail("migrate", o.checkFormat(ctx))
}

type formatError int

func (e formatError) Error() string {
	return fmt.Sprintf("the tables have format %d, and this release of yoke reads format %d: run its migrations, or upgrade yoke", int(e), formatVersion)
}

func (o *Outbox) checkFormat(ctx context.Context) error {
	var version int
	if err := o.db.QueryRowContext(ctx, o.sql(`SELECT COALESCE(MAX(version), 0) FROM {table}_format`)).Scan(&version); err != nil {
		return fmt.Errorf("reading the format version (have the statements of Schema been run?): %w", err)
	} else if version != formatVersion {
		return formatError(version)
	}
	return nil
}
