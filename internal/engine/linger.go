package engine

import "time"

// Ended attempts wait for at most this part of a handler's time, and only if that is between these bounds.
const (
	lingerShare    = 16
	shortestLinger = time.Millisecond
	longestLinger  = 5 * time.Millisecond
)

// lingerTime is how long the first attempt to end should wait for others, after its handler has taken so long.
//
// Slow handlers end one by one, and a call for one job costs Redis several times what a job in a batch does. The wait
// keeps a slot from working, so it is short, and is made only if another job is likely to end within it.
func (q *queueState) lingerTime(took time.Duration) time.Duration {
	wait := min(took/lingerShare, longestLinger)
	if wait < shortestLinger || 2*wait*time.Duration(q.running) < took {
		return 0
	}
	return wait
}

func (p *planner) lingers(q *queueState) bool {
	return q.isLingering && q.running > 0 && q.ended < p.batchSize(q) && p.phase == working
}

// linger is called under the lock, for the first attempt to end since the last exchange.
func (s *sourceRun) linger(took time.Duration) {
	wait := s.state.lingerTime(took)
	if wait == 0 {
		return
	}
	s.state.isLingering = true
	if s.lingerEnd == nil {
		s.lingerEnd = time.AfterFunc(wait, func() { s.run.update(func() { s.state.isLingering = false }) })
	} else {
		s.lingerEnd.Reset(wait)
	}
}
