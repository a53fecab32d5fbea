package store

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke/internal/transport"
	"github.com/yoke/yoke/internal/wire"
)

// StreamStart is before the oldest event that the stream still has.
const StreamStart = "0-0"

const eventPage = 1000

// Event is an entry of the stream.
type Event struct {
	ID     string
	Fields map[string]any
}

// Field is "" if the event does not have it.
func (e Event) Field(name string) string {
	value, _ := e.Fields[name].(string)
	return value
}

// Time is when Redis appended the event.
func (e Event) Time() time.Time {
	millis, _, _ := parseEventID(e.ID)
	return time.UnixMilli(int64(millis)) //nolint:gosec // parseEventID reads 63 bits.
}

func parseEventID(id string) (millis, sequence uint64, ok bool) {
	before, after, _ := strings.Cut(id, "-")
	millis, err1 := strconv.ParseUint(before, 10, 63)
	sequence, err2 := strconv.ParseUint(after, 10, 64)
	return millis, sequence, err1 == nil && err2 == nil
}

// IsEventID reports whether id has the form of one.
func IsEventID(id string) bool {
	_, _, ok := parseEventID(id)
	return ok
}

// CompareEventIDs orders two ids as the stream does.
func CompareEventIDs(a, b string) int {
	aMillis, aSequence, _ := parseEventID(a)
	bMillis, bSequence, _ := parseEventID(b)
	return cmp.Or(cmp.Compare(aMillis, bMillis), cmp.Compare(aSequence, bSequence))
}

func events(messages []redis.XMessage) []Event {
	page := make([]Event, len(messages))
	for i, message := range messages {
		page[i] = Event{message.ID, message.Values}
	}
	return page
}

// nextEvents waits for the events after the given one, and gives none if the time runs out.
// gap says that the given one has been trimmed away, and perhaps some after it.
func (s *Store) nextEvents(ctx context.Context, l *Listener, after string) (page []Event, gap bool, err error) {
	key := s.Queue.Events()
	err = l.Block(ctx, func(conn *redis.Conn, timeout time.Duration) error {
		pipe := conn.Pipeline()
		read := pipe.XRead(ctx, &redis.XReadArgs{Streams: []string{key, after}, Count: eventPage, Block: timeout})
		earlier := pipe.XRangeN(ctx, key, "-", after, 1)
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
		page = events(read.Val()[0].Messages)
		gap = after != StreamStart && len(earlier.Val()) == 0
		return nil
	})
	if gap && after == wire.EmptyStream {
		gap, err = s.TrimmedPast(ctx, after)
	}
	return page, gap, err
}

// LastEvent gives the place of the newest event, or EmptyStream.
func (s *Store) LastEvent(ctx context.Context) (string, error) {
	answer, err := s.read(ctx, "lastEvent")
	return answer.text(), err
}

// TrimmedPast reports whether the stream may have lost events that came after the given place.
func (s *Store) TrimmedPast(ctx context.Context, place string) (bool, error) {
	if place == wire.EmptyStream {
		answer, err := s.read(ctx, "trimmed")
		return answer.bool(), err
	}
	earlier, err := s.eventRange(ctx, "xrange", "-", place, 1)
	return len(earlier) == 0, err
}

// EventsAfter gives a page of the events after the given one, without waiting.
func (s *Store) EventsAfter(ctx context.Context, after string) ([]Event, error) {
	return s.eventRange(ctx, "xrange", "("+after, "+", eventPage)
}

// Event reads one event.
func (s *Store) Event(ctx context.Context, id string) (Event, error) {
	page, err := s.eventRange(ctx, "xrange", id, id, 1)
	if len(page) == 0 {
		return Event{}, cmp.Or(err, ErrNotFound)
	}
	return page[0], nil
}

// RecentEvents gives the last n events, newest first.
func (s *Store) RecentEvents(ctx context.Context, n int) ([]Event, error) {
	return s.eventRange(ctx, "xrevrange", "+", "-", n)
}

// EventName is an event without its values, which may be large.
type EventName struct {
	Name string
	Time time.Time
}

// EventNames gives the events of a span of time, newest first, out of about the newest most of them. A job's id leaves
// out the events of all others. The result is complete from reached on, which is from unless there were too many events.
func (s *Store) EventNames(ctx context.Context, from, to time.Time, most int, jobID string) (names []EventName, reached time.Time, err error) {
	const step = 500
	newest := strconv.FormatInt(max(0, to.UnixMilli()), 10)
	for left := most; left > 0; left -= step {
		answer, err := s.read(ctx, "eventNames", newest, max(0, from.UnixMilli()), min(left, step), jobID)
		last := answer.text()
		for answer.more() {
			at := Event{ID: answer.text()}.Time()
			names = append(names, EventName{answer.text(), at})
		}
		if last == "" {
			return names, from, err
		}
		newest = "(" + last
		reached = Event{ID: last}.Time()
	}
	return names, reached, nil
}

// eventRange goes through a script, which a cluster client never sends to a replica.
func (s *Store) eventRange(ctx context.Context, command, from, to string, count int) ([]Event, error) {
	answer, err := s.read(ctx, "events", command, from, to, count)
	if err != nil {
		return nil, fmt.Errorf("reading events: %w", err)
	}
	var page []Event
	for answer.more() {
		e := Event{ID: answer.text(), Fields: map[string]any{}}
		for pairs := reply(answer.take(answer.int())); pairs.more(); {
			name := pairs.text()
			e.Fields[name] = pairs.text()
		}
		page = append(page, e)
	}
	return page, nil
}

// Follow passes the events after the given one to visit, a page at a time, and an empty page when none has come for a while.
// It goes on until visit returns false, ctx ends, or an error comes that reconnecting cannot cure.
// onOutage hears of the first error of each outage.
func (s *Store) Follow(ctx context.Context, after string, visit func(page []Event, gap bool) bool, onOutage func(error)) error {
	listener := s.Listen(s.Queue.ListenerConnection())
	defer listener.Close()
	for failures := 0; ; {
		page, gap, err := s.nextEvents(ctx, listener, after)
		switch {
		case ctx.Err() != nil:
			return transport.ContextError(ctx)
		case transport.HasCode(err, "NOPERM", "NOAUTH", "WRONGPASS", "WRONGTYPE"):
			return explain(err)
		case err != nil:
			if failures == 0 {
				onOutage(err)
			}
			transport.Sleep(ctx, transport.Backoff(failures))
			failures++
			continue
		}
		failures = 0
		if !visit(page, gap) {
			return nil
		}
		if len(page) > 0 {
			after = page[len(page)-1].ID
		}
	}
}
