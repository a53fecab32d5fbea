package engine

import (
	"slices"
	"time"
)

// Waking another thread takes longer than a few very quick handlers do. So while
// handlers are that quick, the goroutine that has claimed a small batch runs it in
// single file. Should one of them block after all, a timer hands out the rest.
const (
	convoySize   = 8
	quickJob     = 25 * time.Microsecond
	convoyPatrol = time.Millisecond

	// A quick job earns a point, and any other loses several.
	quickEnough, mostQuick, slowPenalty = 32, 64, 8
)

// A convoy is the jobs of a batch that have yet to start. It is guarded by the engine's lock.
type convoy struct{ tasks []*Task }

// notePace is called under the lock with how long a job took.
func (s *shift) notePace(took time.Duration) {
	if took < quickJob {
		s.quickness = min(s.quickness+1, mostQuick)
	} else {
		s.quickness = max(s.quickness-slowPenalty, 0)
	}
}

// runInConvoy runs tasks on this goroutine, unless that would not pay, and reports whether it has.
func (s *shift) runInConvoy(tasks []*Task) bool {
	s.mu.Lock()
	if len(tasks) < 2 || len(tasks) > convoySize || s.quickness < quickEnough {
		s.mu.Unlock()
		return false
	}
	c := &convoy{tasks}
	s.convoys = append(s.convoys, c)
	if !s.patrolling {
		s.patrolling = true
		time.AfterFunc(convoyPatrol, s.patrol)
	}
	for len(c.tasks) > 0 {
		t := c.tasks[0]
		c.tasks = c.tasks[1:]
		s.unstarted--
		s.mu.Unlock()
		s.runHandler(t)
		s.mu.Lock()
	}
	s.convoys = slices.DeleteFunc(s.convoys, func(other *convoy) bool { return other == c })
	s.mu.Unlock()
	return true
}

// patrol gives each job that is still in a convoy a goroutine of its own, and sends off the attempts that have ended.
func (s *shift) patrol() {
	s.update(func() {
		for _, c := range s.convoys {
			for _, t := range c.tasks {
				s.dispatch(errand{task: t})
			}
			c.tasks = nil
		}
		s.convoys, s.patrolling = nil, false
	})
}
