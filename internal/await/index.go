package await

import (
	"context"
	"fmt"
	"sync"

	"github.com/yoke/yoke/internal/store"
)

// generation bounds the index to twice this many jobs, which is more than a stream of the usual length has.
const generation = 50_000

var errGone = fmt.Errorf("%w: it was never added, or was removed, or finished so long ago that the event stream has forgotten it", store.ErrNotFound)

// An index knows which event ended each job. It reads each part of the stream
// once, however many waiters ask, and only when one finds its job already deleted.
type index struct {
	setUp sync.Once
	// turn is a lock that a waiter can give up on.
	turn         chan struct{}
	reached      string
	recent, aged map[string]string
}

// find looks for the end of a job that no longer existed at the event upTo.
func (x *index) find(ctx context.Context, s *store.Store, id, upTo string) (store.Result, error) {
	eventID, err := x.locate(ctx, s, id, upTo)
	if err != nil {
		return store.Result{}, err
	} else if eventID == "" {
		return store.Result{}, errGone
	}
	event, err := s.Event(ctx, eventID)
	end, _ := ending(event)
	return end, err
}

func (x *index) locate(ctx context.Context, s *store.Store, id, upTo string) (string, error) {
	x.setUp.Do(func() { x.turn, x.reached, x.recent = make(chan struct{}, 1), store.StreamStart, map[string]string{} })
	select {
	case x.turn <- struct{}{}:
		defer func() { <-x.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	for store.CompareEventIDs(x.reached, upTo) < 0 {
		page, err := s.EventsAfter(ctx, x.reached)
		if err != nil {
			return "", err
		} else if len(page) == 0 {
			break
		}
		for _, e := range page {
			x.note(e)
		}
	}
	if eventID, ok := x.recent[id]; ok {
		return eventID, nil
	}
	return x.aged[id], nil
}

func (x *index) note(e store.Event) {
	x.reached = e.ID
	id := e.Field("jobId")
	if _, ends := ending(e); ends {
		if len(x.recent) >= generation {
			x.aged, x.recent = x.recent, map[string]string{}
		}
		x.recent[id] = e.ID
	} else if kind := e.Field("event"); kind == "added" || kind == "waiting" {
		// The id is in use again, so its old ending no longer counts.
		delete(x.recent, id)
		delete(x.aged, id)
	}
}
