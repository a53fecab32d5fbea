package store

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// StreamStart is the id before every event.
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
func (l *Listener) nextEvents(ctx context.Context, after string) (page []Event, gap bool, err error) {
	key := l.store.Queue.Events()
	err = l.block(ctx, func(client *redis.Client, timeout time.Duration) error {
		pipe := client.Pipeline()
		read := pipe.XRead(ctx, &redis.XReadArgs{Streams: []string{key, after}, Count: eventPage, Block: timeout})
		earlier := pipe.XRangeN(ctx, key, "-", after, 1)
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
		page, gap = events(read.Val()[0].Messages), after != StreamStart && len(earlier.Val()) == 0
		return nil
	})
	return page, gap, err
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

func (s *Store) eventRange(ctx context.Context, command, from, to string, count int) ([]Event, error) {
	return promptly(ctx, func(ctx context.Context) ([]Event, error) {
		cmd := redis.NewXMessageSliceCmd(ctx, command, s.Queue.Events(), from, to, "count", count)
		if err := s.rdb.Process(ctx, cmd); err != nil {
			return nil, fmt.Errorf("reading events: %w", err)
		}
		return events(cmd.Val()), nil
	}, ended)
}

// Missing is the Status of a job that does not exist.
const Missing = "missing"

// Result is how a job stands for someone who waits for it.
type Result struct {
	// Status is Completed, Failed, Missing or "pending".
	Status string
	// Value is the return value or the reason for failing.
	Value string
	// LastEvent is how far the stream had got, if the job has not finished.
	LastEvent string
}

// Result reads it.
func (s *Store) Result(ctx context.Context, id string) (Result, error) {
	answer, err := s.read(ctx, "result", id)
	return Result{LastEvent: answer.text(), Status: answer.text(), Value: answer.text()}, err
}

// Follow passes the events after the given one to visit, a page at a time, until
// visit returns false, ctx ends, or an error comes that reconnecting cannot cure.
// onOutage hears of the first error of each outage.
func (s *Store) Follow(ctx context.Context, after string, visit func(page []Event, gap bool) bool, onOutage func(error)) error {
	listener := s.Listen(s.Queue.ListenerConnection())
	defer listener.Close()
	for failures := 0; ; {
		page, gap, err := listener.nextEvents(ctx, after)
		switch {
		case ctx.Err() != nil:
			return ended(ctx)
		case hasCode(err, "NOPERM", "NOAUTH", "WRONGPASS", "WRONGTYPE"):
			return err
		case err != nil:
			if failures == 0 {
				onOutage(err)
			}
			Sleep(ctx, Backoff(failures))
			failures++
			continue
		}
		if failures = 0; len(page) > 0 {
			if !visit(page, gap) {
				return nil
			}
			after = page[len(page)-1].ID
		}
	}
}
