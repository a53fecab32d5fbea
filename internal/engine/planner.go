package engine

import (
	"math"
	"slices"

	"github.com/yoke/yoke/internal/store"
)

// A phase is how far a run has got with stopping.
type phase int

const (
	// working is the phase in which jobs are claimed.
	working phase = iota
	// draining begins when Run's context ends. The jobs that are held still finish, and Redis hears of them.
	draining
	// stopped makes no exchange.
	stopped
)

// From this concurrency on, a queue may have two exchanges under way, so that Redis works on one while Go runs the
// jobs of the other. Below it the batches would be too small for that to pay.
const twoExchangesFrom = 6

// An exchange for large jobs takes two round trips, so from this concurrency on, twice as many may be under way.
const fourExchangesFrom = 64

// A planner makes a pool's decisions: when to exchange with which queue, and how many jobs to claim. It is a state
// machine. It does no I/O, reads no clock and takes no lock: its owner tells it each event, and then asks what is due.
//
// Each of the pool's slots goes round: free, reserved for a claim, running a job, holding an ended attempt, free.
type planner struct {
	phase       phase
	paused      bool
	concurrency int
	// isStrict puts a queue of a higher weight before any other.
	isStrict bool
	// queues are those with which an exchange may be due, or a claim is under way. The idle ones are left out, since there may be thousands.
	queues []*queueState

	// reserved counts the slots for which a claim is under way.
	reserved int
	// running counts the claimed jobs whose handlers have not returned.
	running int
	// ended counts the attempts that wait for an exchange to take them to Redis.
	ended int
	// servedFloor is the level that an idle queue's served catches up to, so that it saves up only a few turns.
	servedFloor int64
	// streak is the queue that has the turn, and streakLeft is for how many more jobs it may keep that: see yields.
	streak     *queueState
	streakLeft int
}

// queueState is what the planner knows of one queue.
type queueState struct {
	// owner is for the planner's caller.
	owner *sourceRun
	// weight and limit are the queue's share: 0 stands for a weight of 1, and for no limit.
	weight, limit int
	// isListed says that it is among the planner's queues.
	isListed bool
	// isLeaving says that it claims no more.
	isLeaving bool

	// These are this queue's shares of the planner's counts.
	reserved, running, ended int
	// unstarted counts the claimed jobs whose handlers have yet to be called.
	unstarted int
	// exchanges counts those that are under way.
	exchanges int
	// backingOff counts the exchanges that have failed, and whose pause has not passed.
	backingOff int
	// isRetrying says that an exchange has lost its reply, and is asking again.
	isRetrying bool
	// failures counts the exchanges that have failed in a row.
	failures int

	// hasLargeJobs says that exchanges read their jobs in a second round trip.
	hasLargeJobs bool
	// isQuick says that the last handler to be timed took no longer than quickHandler.
	isQuick bool
	// isLingering says that the ended attempts wait for others to join them: see lingerTime.
	isLingering bool
	// woken says that a signal or a due time has come since the last claim.
	woken bool
	// hasBacklog says that the last claim left ready jobs behind.
	hasBacklog bool
	// owesSignal says that the pool has taken a signal that was meant for any worker, and must use it or pass it on.
	owesSignal bool
	// served adds up the cost of the jobs that have been claimed, or are being. The queue for which it is least has the turn.
	served int64
}

// A plan is one exchange: it ends so many attempts, and then claims up to so many jobs.
// With neither, it passes a signal on to another worker.
type plan struct{ end, claim int }

// Decisions

// claimLimit is how many jobs an exchange with q may claim now. Every rule on claiming that a worker can apply by
// itself belongs here. One that must hold across workers belongs in the exchange script.
// Only an event makes the owner ask again, so a rule that can give 0 needs an event for when it lifts, as a pause has.
func (p *planner) claimLimit(q *queueState) int {
	// Never more than can start at once, so that limits stay exact and no job waits behind a slow handler.
	free := min(p.free(), p.batchSize(q), q.room())
	if free <= 0 || p.paused || p.phase != working || !p.hasTurn(q) {
		return 0
	}
	return free
}

func (p *planner) free() int { return p.concurrency - p.reserved - p.running - p.ended }

// room is how many more slots the queue's own limit allows.
func (q *queueState) room() int {
	switch {
	case q.isLeaving:
		return 0
	case q.limit == 0:
		return math.MaxInt
	}
	return q.limit - q.reserved - q.running - q.ended
}

func (q *queueState) mayHaveJobs() bool { return q.woken || q.hasBacklog }

func (p *planner) maxExchanges(q *queueState) int {
	switch {
	case p.concurrency < twoExchangesFrom:
		return 1
	case q.hasLargeJobs && p.concurrency >= fourExchangesFrom:
		return 4
	}
	return 2
}

// batchSize bounds both the attempts that one exchange ends and the jobs that it claims.
func (p *planner) batchSize(q *queueState) int {
	share := (p.concurrency + p.maxExchanges(q) - 1) / p.maxExchanges(q)
	return min(share, store.MaxExchange)
}

func (p *planner) canExchange(q *queueState) bool {
	return p.phase != stopped && q.exchanges < p.maxExchanges(q) && q.backingOff == 0
}

// isDue reports whether an exchange with q should begin now.
func (p *planner) isDue(q *queueState) bool {
	switch {
	case !p.canExchange(q):
		return false
	case q.ended > 0 && !p.lingers(q):
		// Quick jobs that were claimed together end together, if all are first allowed to start.
		return q.unstarted == 0 || q.ended >= p.batchSize(q)
	case q.mayHaveJobs() && p.claimLimit(q) > 0:
		return true
	}
	// A claim that is under way may yet leave room to use the signal.
	return q.owesSignal && p.reserved == 0
}

// nextDue returns a queue with which an exchange is due, or nil. It forgets the queues that have gone idle.
func (p *planner) nextDue() *queueState {
	// To ask each of a thousand queues whether it has the turn would take a pass over all of them each time.
	var front *queueState
	hasFree := p.free() > 0
	if hasFree {
		front = p.front()
	}
	for i := 0; i < len(p.queues); {
		q := p.queues[i]
		mayBeDue := q.ended > 0 || q.owesSignal || hasFree && p.isLevelWith(front, q)
		if mayBeDue && p.isDue(q) {
			return q
		}
		if q.ended > 0 || q.reserved > 0 || q.owesSignal || q.mayHaveJobs() && !q.isLeaving {
			i++
			continue
		}
		q.isListed = false
		p.queues = slices.Delete(p.queues, i, i+1)
	}
	return nil
}

// list is called by each event after which an exchange with q may be due.
func (p *planner) list(q *queueState) {
	if !q.isListed {
		q.isListed = true
		p.queues = append(p.queues, q)
	}
}

// Events

// wake says that q may have jobs. mustPassOn says that no other worker has been told, so one must be if this has no room.
func (p *planner) wake(q *queueState, mustPassOn bool) {
	p.list(q)
	q.woken = true
	q.owesSignal = q.owesSignal || mustPassOn
}

// begin plans an exchange that is due, and that takes end of the queue's ended attempts.
func (p *planner) begin(q *queueState, end int) plan {
	q.isLingering = false
	q.ended -= end
	p.ended -= end
	claim := p.claimLimit(q)
	if claim > 0 {
		q.woken = false
		p.takeTurn(q, claim)
	}
	if claim > 0 || end == 0 {
		q.owesSignal = false
	}
	p.reserved += claim
	q.reserved += claim
	q.exchanges++
	return plan{end: end, claim: claim}
}

// succeed says that an exchange has claimed some jobs, and that Redis wants some attempts ended in another way.
func (p *planner) succeed(q *queueState, x plan, claimed, toResend int, hasBacklog bool) {
	q.exchanges--
	q.failures = 0
	q.isRetrying = false
	p.list(q)
	p.reserved -= x.claim
	q.reserved -= x.claim
	q.served -= int64(x.claim-claimed) * q.cost()
	p.running += claimed
	q.running += claimed
	q.unstarted += claimed
	p.ended += toResend
	q.ended += toResend
	if x.claim > 0 {
		q.hasBacklog = hasBacklog
		q.isQuick = q.isQuick && hasBacklog // The next backlog may be of other jobs.
	}
}

// fail gives back the slots and the endings of an exchange, and holds the queue's next exchange back until endBackoff.
func (p *planner) fail(q *queueState, x plan) {
	q.exchanges--
	q.failures++
	q.backingOff++
	p.wake(q, false)
	q.served -= int64(x.claim) * q.cost()
	p.reserved -= x.claim
	q.reserved -= x.claim
	p.ended += x.end
	q.ended += x.end
}

func (q *queueState) endBackoff() { q.backingOff-- }

// start says that a handler is about to be called.
func (q *queueState) start() { q.unstarted-- }

// end says that a handler has returned.
func (p *planner) end(q *queueState) {
	p.list(q)
	p.running--
	q.running--
	p.ended++
	q.ended++
}
