package store

import (
	"sync"
	"time"
)

// noticeInterval spaces the reports of a fault that lasts, and of jobs that are spared.
const noticeInterval = 30 * time.Second

// notices passes on what scripts say besides their replies: see the Lua module of that name.
type notices struct {
	onFault  func(error)
	onSpared func(count int)

	mu                sync.Mutex
	faultAt, sparedAt time.Time
	// spared counts those that have yet to be reported.
	spared int
}

// Notify says who hears of the damaged keys that calls have worked around, and of the failed children that retention
// has kept for their parents. Each hears at most every 30 seconds. No call may be under way.
func (s *Store) Notify(onFault func(error), onSpared func(count int)) {
	s.notices.onFault = onFault
	s.notices.onSpared = onSpared
}

// splitNotices removes the notices from the start of answer, and returns them.
func splitNotices(answer *reply) (spared int, fault error) {
	if !answer.more() || (*answer)[0] != "~" {
		return 0, nil
	}
	answer.text()
	if text := answer.text(); text != "" {
		fault = Fault(text)
	}
	return answer.int(), fault
}

// take removes the notices from the start of answer, reports them, and returns the fault if there is one.
func (n *notices) take(answer *reply) error {
	newlySpared, fault := splitNotices(answer)
	if fault == nil && newlySpared == 0 {
		return nil
	}

	n.mu.Lock()
	reportsFault := fault != nil && time.Since(n.faultAt) >= noticeInterval
	if reportsFault {
		n.faultAt = time.Now()
	}
	n.spared += newlySpared
	spared := 0
	if n.spared > 0 && time.Since(n.sparedAt) >= noticeInterval {
		spared = n.spared
		n.spared = 0
		n.sparedAt = time.Now()
	}
	n.mu.Unlock()

	if reportsFault && n.onFault != nil {
		n.onFault(fault)
	}
	if spared > 0 && n.onSpared != nil {
		n.onSpared(spared)
	}
	return fault
}
