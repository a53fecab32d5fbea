package store

import "time"

const (
	maxLanes = 4
	// fullLoad is a batch beside whose work the cost of a call no longer matters.
	fullLoad = 32
	// bytesPerLoad take Redis about as long as one small item.
	bytesPerLoad = 4096
	// slowFlight is how long a batch may keep the next one waiting for company.
	slowFlight = 10 * time.Millisecond
)

// traffic decides when a batcher's next batch leaves. With none under way, that is at once. Otherwise it waits
// until about half of the callers are in it. Batches then take turns, and Redis works on one while the callers of
// the other make their next request. Sent sooner, they would be answered together, and each side would idle in turn.
type traffic struct {
	// lanes counts the goroutines that send. opening says that one of them has yet to take its first batch.
	lanes   int
	opening bool
	// These are loads. crowd is the most that has lately been queued and flying at once.
	queued, flying, crowd int
	departed              time.Time
}

func load(items, bytes int) int { return items + bytes/bytesPerLoad }

// claimIdle gives the caller a lane of its own if there is no traffic.
func (t *traffic) claimIdle(now time.Time) bool {
	if t.lanes > 0 {
		return false
	}
	// A few lone calls are enough to forget a burst.
	t.lanes, t.crowd, t.departed = 1, t.crowd-t.crowd/4, now
	return true
}

func (t *traffic) arrive(load int) {
	t.queued += load
	t.crowd = max(t.crowd, t.queued+t.flying)
}

// holdsBack reports whether a load is queued for which a lane could be had.
func (t *traffic) holdsBack() bool { return t.queued > 0 && t.lanes < maxLanes && !t.opening }

// opensLane reports whether a new lane is to be started now.
func (t *traffic) opensLane(now time.Time) bool {
	if !t.holdsBack() || !t.due(now) {
		return false
	}
	t.lanes, t.opening = t.lanes+1, true
	return true
}

func (t *traffic) due(now time.Time) bool {
	return t.queued >= min(t.crowd/2, fullLoad) || now.Sub(t.departed) >= slowFlight
}

// keepsLane is asked by a lane that is free, and closes it unless it has a batch to send.
func (t *traffic) keepsLane(now time.Time) bool {
	t.opening = false
	if t.queued > 0 && (t.lanes == 1 || t.due(now)) {
		return true
	}
	t.lanes--
	return false
}

// depart takes a load out of the queue. sent is the part of it whose callers have not left.
func (t *traffic) depart(taken, sent int, now time.Time) {
	t.queued, t.flying, t.departed = t.queued-taken, t.flying+sent, now
	t.crowd -= t.crowd / 16 // Slowly, since not all of a crowd is in sight at every moment.
}
