// Package await lets any number of goroutines wait for jobs to finish, on one connection.
package await

import (
	"context"
	"sync"
	"time"

	"github.com/yoke/yoke/internal/store"
)

const (
	// linger keeps the connection for a caller who waits for one job after another.
	linger = 100 * time.Millisecond
	// recheck finds the jobs that are deleted with no event, as by a drain.
	recheck = 5 * time.Second
)

// Hub follows a queue's events for as long as someone waits.
type Hub struct {
	store *store.Store
	past  index

	mu      sync.Mutex
	waiters map[string]map[*waiter]bool
	// stop ends the follower, which began after the event from. It is nil if there is none.
	stop context.CancelFunc
	from string
	idle *time.Timer
}

type waiter struct {
	// news has a signal when last has changed, or when the job must be looked at again.
	news chan struct{}
	last store.Event
}

// NewHub does no I/O.
func NewHub(s *store.Store) *Hub { return &Hub{store: s, waiters: map[string]map[*waiter]bool{}} }

// Wait returns how a job has finished.
func (h *Hub) Wait(ctx context.Context, id string) (store.Result, error) {
	// The waiter is in place before the job is looked at, so no event falls in between.
	w := h.join(id)
	defer h.leave(id, w)
	timer := time.NewTimer(recheck)
	defer timer.Stop()
	for first := true; ; first = false {
		result, err := h.store.Result(ctx, id)
		switch {
		case err != nil || result.Status == store.Completed || result.Status == store.Failed:
			return result, err
		case result.Status == store.Missing:
			return h.past.find(ctx, h.store, id, result.LastEvent)
		case !h.follow(result.LastEvent) && first: // Only once: a stream that has lost its end stays behind.
			continue
		}
		select {
		case <-ctx.Done():
			return store.Result{}, ctx.Err()
		case <-timer.C:
			timer.Reset(recheck)
		case <-w.news:
			h.mu.Lock()
			last := w.last
			h.mu.Unlock()
			// An older event is of an earlier job with this id, or of a run before a retry.
			if end, ok := ending(last); ok && store.CompareEventIDs(last.ID, result.LastEvent) > 0 {
				return end, nil
			}
		}
	}
}

func ending(e store.Event) (store.Result, bool) {
	switch e.Field("event") {
	case store.Completed:
		return store.Result{Status: store.Completed, Value: e.Field("returnvalue")}, true
	case store.Failed:
		return store.Result{Status: store.Failed, Value: e.Field("failedReason")}, true
	}
	return store.Result{}, false
}

func (h *Hub) join(id string) *waiter {
	w := &waiter{news: make(chan struct{}, 1)}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiters[id] == nil {
		h.waiters[id] = map[*waiter]bool{}
	}
	h.waiters[id][w] = true
	return w
}

func (h *Hub) leave(id string, w *waiter) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if delete(h.waiters[id], w); len(h.waiters[id]) == 0 {
		delete(h.waiters, id)
	}
	if len(h.waiters) == 0 && h.stop != nil {
		h.idle.Reset(linger)
	}
}

// follow makes sure that events are followed, and reports whether that covers all after the given one.
func (h *Hub) follow(after string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stop != nil {
		return store.CompareEventIDs(h.from, after) <= 0
	}
	ctx, stop := context.WithCancel(context.Background())
	h.stop, h.from, h.idle = stop, after, time.AfterFunc(linger, h.stopIfIdle)
	go func() {
		// If the stream cannot be read, waiters still get their answer from the recheck.
		_ = h.store.Follow(ctx, after, h.deliver, func(error) { h.stopIfIdle() })
	}()
	return true
}

func (h *Hub) stopIfIdle() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.waiters) == 0 && h.stop != nil {
		h.stop()
		h.stop = nil
	}
}

func (h *Hub) deliver(page []store.Event, gap bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range page {
		if _, ends := ending(e); ends || e.Field("event") == "removed" {
			for w := range h.waiters[e.Field("jobId")] {
				w.tell(e)
			}
		}
	}
	if gap {
		for _, waiters := range h.waiters {
			for w := range waiters {
				w.tell(w.last)
			}
		}
	}
	return true
}

func (w *waiter) tell(e store.Event) {
	// A removal must not hide an ending that the waiter has yet to see.
	if _, ends := ending(e); ends {
		w.last = e
	}
	select {
	case w.news <- struct{}{}:
	default:
	}
}
