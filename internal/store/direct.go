package store

import (
	"context"

	"github.com/yoke/yoke/internal/wire"
)

// A direct read pays for its round trip once a claim's jobs have this much data each, and this much together.
const (
	largeJob   = 1 << 10
	largeClaim = 16 << 10
)

// A directRead gets the jobs of a claim with plain commands, after the script has locked them and named their ids.
// Lua copies and hashes every byte that passes through it, which for large jobs costs Redis several times as much.
// If the read fails, the call is sent again, and its replay has the jobs as any other does.
type directRead struct {
	store   *Store
	records []wire.Record
}

// HasLargeJobs reports whether the next claim will be read directly.
func (s *Store) HasLargeJobs() bool { return s.hasLargeJobs.Load() }

// noteSizes takes a claim as the best guess at the next.
func (s *Store) noteSizes(claimed []wire.Record) {
	bytes := 0
	for i := range claimed {
		bytes += len(claimed[i].Data)
	}
	if len(claimed) > 0 {
		s.hasLargeJobs.Store(bytes >= largeClaim && bytes >= largeJob*len(claimed))
	}
}

func (d *directRead) read(ctx context.Context, raw []string) error {
	answer := reply(raw)
	_, _ = splitNotices(&answer) // They are reported once the call has ended.
	if x, _ := parseExchanged(&answer); x.Next == replayed || !answer.more() {
		return nil
	}
	var keys []string
	for ids := answer; ids.more(); ids.take(1) {
		keys = append(keys, d.store.Queue.Job(ids.text()))
	}
	hashes, err := d.store.Server.Hashes(ctx, keys)
	d.records = make([]wire.Record, len(hashes))
	var fields []string
	for i, hash := range hashes {
		fields = fields[:0]
		for name, value := range hash {
			fields = append(fields, name, value)
		}
		d.records[i] = wire.ParseRecord(answer.text(), fields)
		d.records[i].ProcessedBy = answer.text()
	}
	return err
}
