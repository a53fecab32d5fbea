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
	if x, _ := parseExchanged(&answer); x.Next == replayed {
		return nil
	}
	d.records = nil
	var keys []string
	for answer.more() {
		record := wire.Record{ID: answer.text(), Exists: answer.bool(), ProcessedBy: answer.text()}
		d.records = append(d.records, record)
		// An id that had no job was not locked, and may by now be that of a new one.
		if record.Exists {
			keys = append(keys, d.store.Queue.Job(record.ID))
		}
	}
	if keys == nil {
		return nil
	}
	hashes, err := d.store.Server.Hashes(ctx, keys)
	if err != nil {
		return err
	}
	var fields []string
	for i, named := range d.records {
		if !named.Exists {
			continue
		}
		fields = fields[:0]
		for name, value := range hashes[0] {
			fields = append(fields, name, value)
		}
		hashes = hashes[1:]
		d.records[i] = wire.ParseRecord(named.ID, fields)
		d.records[i].ProcessedBy = named.ProcessedBy
	}
	return nil
}
