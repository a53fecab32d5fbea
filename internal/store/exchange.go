package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/yoke/yoke/internal/scripts"
	"github.com/yoke/yoke/internal/transport"
	"github.com/yoke/yoke/internal/wire"
)

// MaxExchange bounds both the attempts that one exchange ends and the jobs that it claims.
const MaxExchange = 128

// Attempt is the end of one run of a job.
type Attempt struct {
	ID, Token string
	Ending    wire.Ending
	// Value is the return value or the reason for failing.
	Value string
	// Stacktrace is the new field, if Ending.Traced.
	Stacktrace string
}

// Note says why an attempt did not end as asked. It is empty if it did.
type Note string

// The notes.
const (
	LockLost        Note = "lock"
	Vanished        Note = "missing"
	PendingChildren Note = "pending"      // the job is still held
	FailedChildren  Note = "unsuccessful" // the job is still held
	Cancelled       Note = "cancelled"    // the job has failed instead
)

// Fault is the error that kept the job from being placed, if that is what the note says. The job is then active with no lock.
func (n Note) Fault() error {
	if text, ok := strings.CutPrefix(string(n), "!"); ok {
		return Fault(text)
	}
	return nil
}

// Next tells a worker what to do after an exchange.
type Next string

// The values of Next.
const (
	More    Next = "more"    // claim again when there is room
	Idle    Next = "idle"    // wait for a signal, or for Wait
	Limited Next = "limited" // wait for Wait

	// replayed is the script's word for a call that was sent again. A worker gets More in its place.
	replayed Next = "replayed"
)

// Exchange is a worker's turn. With no attempts and no room it only wakes another worker.
type Exchange struct {
	Attempts []*Attempt
	Room     int
	// Token locks every job that the exchange claims.
	Token      string
	Lock       time.Duration
	WorkerName string
	RateMax    int
	RateWindow time.Duration
	// OnRetry hears of failures while the outcome is being learned.
	OnRetry func(error)
}

// Exchanged is the answer.
type Exchanged struct {
	// Notes is by position in Attempts.
	Notes map[int]Note
	// Claimed includes the jobs that were found to have vanished.
	Claimed []wire.Record
	Next    Next
	// Wait is negative if no time is known, and at most an hour.
	Wait time.Duration
	// LockedAt is no later than when the locks were taken.
	LockedAt time.Time
	// HasUnfiled says that the inbox has more jobs to file into their groups.
	HasUnfiled bool
	// Fault is a damaged key that the exchange has met, and that may have kept it from claiming.
	Fault error
}

// Exchange tries once, unless it has to learn an outcome. It may outlast ctx by
// the client's read timeout: a worker's loop cannot afford a goroutine per call.
func (s *Store) Exchange(ctx context.Context, x *Exchange) (Exchanged, error) {
	return s.exchange(ctx, x, (*transport.Call).DoInline)
}

// ExchangePromptly is Exchange that, like every other call, waits for Redis to come back and returns when ctx ends.
func (s *Store) ExchangePromptly(ctx context.Context, x *Exchange) (Exchanged, error) {
	return s.exchange(ctx, x, (*transport.Call).Do)
}

func (s *Store) exchange(ctx context.Context, x *Exchange, do func(*transport.Call, context.Context) ([]string, error)) (Exchanged, error) {
	var direct *directRead
	if x.Room > 0 && s.hasLargeJobs.Load() {
		direct = &directRead{store: s}
	}
	call := s.exchangeCall(x, direct != nil)
	if direct != nil {
		call.FollowUp = direct.read
	}
	answer, fault, err := s.unwrap(do(call, ctx))
	if err != nil {
		return Exchanged{}, err
	}
	exchanged, now := parseExchanged(&answer)
	exchanged.LockedAt = call.SentAt
	exchanged.Fault = fault
	if direct != nil && exchanged.Next != replayed {
		exchanged.Claimed = direct.records
	} else {
		exchanged.Claimed = parseClaimed(answer, x.Room, now, exchanged.Next == replayed)
	}
	if exchanged.Next == replayed {
		exchanged.Next = More
	}
	// An id that starts with "0:" and has no job is a wake-up signal of BullMQ 4.
	exchanged.Claimed = slices.DeleteFunc(exchanged.Claimed, func(r wire.Record) bool { return !r.Exists && strings.HasPrefix(r.ID, "0:") })
	s.noteSizes(exchanged.Claimed)
	return exchanged, nil
}

func (s *Store) exchangeCall(x *Exchange, idsOnly bool) *transport.Call {
	call := s.target.NewCall(scripts.Exchange, 14+len(x.Attempts))
	call.OnRetry = x.OnRetry
	args := append(call.Args, len(x.Attempts), x.Room, &x.Token, int64(wire.Millis(x.Lock)), //nolint:gocritic // It is stored below.
		&x.WorkerName, x.RateMax, int64(wire.Millis(x.RateWindow)), &s.GroupRules, idsOnly)
	for rest := x.Attempts; len(rest) > 0; {
		first, size := rest[0], 1
		for size < len(rest) && rest[size].like(first) {
			size++
		}
		args = append(args, size, &first.Token, s.encodeEnding(first.Ending), &first.Value, &first.Stacktrace)
		for _, attempt := range rest[:size] {
			args = append(args, &attempt.ID)
		}
		rest = rest[size:]
	}
	call.Args = args
	return call
}

// like reports whether two attempts differ only in their job.
func (a *Attempt) like(b *Attempt) bool {
	return a.Token == b.Token && a.Ending == b.Ending && a.Value == b.Value && a.Stacktrace == b.Stacktrace
}

type encodedEnding struct {
	ending wire.Ending
	text   string
}

// encodeEnding remembers the last one, since most are the same.
func (s *Store) encodeEnding(ending wire.Ending) *string {
	last := s.lastEnding.Load()
	if last == nil || last.ending != ending {
		last = &encodedEnding{ending, ending.Encode()}
		s.lastEnding.Store(last)
	}
	return &last.text
}

// parseExchanged reads an answer up to its jobs, and also gives Redis's time.
func parseExchanged(answer *reply) (x Exchanged, now wire.Int) {
	now = answer.number()
	x.Next = Next(answer.text())
	waitMicros := time.Duration(answer.number())
	x.Wait = min(waitMicros, time.Hour/time.Microsecond) * time.Microsecond
	if notes := answer.int(); notes > 0 {
		x.Notes = make(map[int]Note, notes)
		for range notes {
			position := answer.int() - 1
			x.Notes[position] = Note(answer.text())
		}
		x.HasUnfiled = x.Notes[-1] == "unfiled"
	}
	return x, now
}

func parseClaimed(answer reply, room int, now wire.Int, isReplayed bool) []wire.Record {
	hashes := answer.series()
	claimed := make([]wire.Record, 0, min(room, len(answer)))
	for answer.more() {
		record := hashes.record()
		// A first answer has each hash as it was before the claim, and a replayed one as it is after.
		if !isReplayed {
			record.Started++
			record.ProcessedOn = now
		}
		claimed = append(claimed, record)
	}
	return claimed
}
