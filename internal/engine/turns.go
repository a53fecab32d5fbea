package engine

import "time"

// This is the part of the planner that says which of a pool's queues has the turn.

// hasTurn reports whether no other queue that could use a slot comes first. One that has as many exchanges under way
// as it may is waited for, or a queue could get no more than its round trips allow, whatever its weight.
func (p *planner) hasTurn(q *queueState) bool { return p.isLevelWith(p.front(), q) }

// front is the first of the queues that could use a slot, or nil.
func (p *planner) front() (first *queueState) {
	for _, q := range p.queues {
		if (first == nil || p.comesBefore(q, first)) && q.competes() && !p.yields(q) {
			first = q
		}
	}
	return first
}

func (p *planner) isLevelWith(front, q *queueState) bool {
	return (front == nil || !p.comesBefore(front, q)) && !p.yields(q)
}

// A queue whose handlers are this quick keeps the turn for so many batches, in a pool whose batches are at least this large.
const (
	quickHandler   = 5 * time.Millisecond
	streakBatches  = 16
	smallestStreak = 16
	// longestRound is the most batches that the streaks of all busy queues come to, so that many queues get short ones.
	longestRound = 256
)

// yields reports whether a queue with a backlog waits for another's streak to end. If the turn passed on with every
// call, the slots would scatter over the queues, and each call would carry a few jobs in place of a batch. A streak
// lasts some milliseconds, and served makes up for it afterwards. A queue that has just been woken does not wait, and
// nor does a slow one, which would take long to make up for it.
func (p *planner) yields(q *queueState) bool {
	s := p.streak
	if s == nil || s == q || !q.hasBacklog || !q.isQuick || p.isStrict && q.cost() < s.cost() {
		return false
	}
	return p.streakLeft > 0 && s.isQuick && s.isListed && s.competes()
}

// takeTurn accounts for a claim that is about to be made.
func (p *planner) takeTurn(q *queueState, claim int) {
	if p.streak != q || p.streakLeft <= 0 || !q.isQuick {
		p.servedFloor = max(p.servedFloor, q.served)
		q.served = max(q.served, p.servedFloor-int64(2*p.batchSize(q))*q.cost())
		p.streak = q
		p.streakLeft = 0
		if p.batchSize(q) >= smallestStreak {
			p.streakLeft = min(streakBatches, longestRound/max(len(p.queues), 1)) * p.batchSize(q)
		}
	}
	p.streakLeft -= claim
	q.served += int64(claim) * q.cost()
}

// competes reports whether the queue may have use for a slot. One whose Redis does not answer holds up no other.
func (q *queueState) competes() bool {
	return (q.mayHaveJobs() || q.reserved > 0) && q.room() > 0 && q.backingOff == 0 && !q.isRetrying
}

func (p *planner) comesBefore(a, b *queueState) bool {
	if p.isStrict && a.cost() != b.cost() {
		return a.cost() < b.cost()
	}
	return a.served < b.served
}

// fullCost is what a job of a queue with a weight of 1 adds to its served.
const fullCost = 1 << 20

func (q *queueState) cost() int64 { return fullCost / int64(max(q.weight, 1)) }
