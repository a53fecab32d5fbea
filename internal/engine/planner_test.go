package engine

import (
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/yoke/yoke/internal/testenv"
)

// next begins the exchange that is due, and gives its plan as {end, claim}. It is nil if none is.
func next(p *planner, q *queueState) []int {
	if !p.isDue(q) {
		return nil
	}
	x := p.begin(q, min(q.ended, p.batchSize(q)))
	return []int{x.end, x.claim}
}

func TestWhatIsDue(t *testing.T) {
	for name, c := range map[string]struct {
		pool  planner
		queue queueState
		want  []int
	}{
		"nothing while idle":                    {planner{concurrency: 4}, queueState{}, nil},
		"a claim for every slot when woken":     {planner{concurrency: 4}, queueState{woken: true}, []int{0, 4}},
		"a claim for the free slots":            {planner{concurrency: 4, running: 3}, queueState{hasBacklog: true}, []int{0, 1}},
		"half of a larger pool at a time":       {planner{concurrency: 10}, queueState{hasBacklog: true}, []int{0, 5}},
		"the other half meanwhile":              {planner{concurrency: 10, reserved: 5}, queueState{hasBacklog: true, exchanges: 1}, []int{0, 5}},
		"no second exchange in a small pool":    {planner{concurrency: 4, reserved: 1}, queueState{hasBacklog: true, exchanges: 1}, nil},
		"no more than one script can take":      {planner{concurrency: 1000}, queueState{woken: true}, []int{0, 128}},
		"ended slots are claimed for at once":   {planner{concurrency: 4, running: 2, ended: 2}, queueState{ended: 2}, []int{2, 2}},
		"an ending waits for its batch":         {planner{concurrency: 4, running: 3, ended: 1}, queueState{ended: 1, unstarted: 1}, nil},
		"but not if it fills one":               {planner{concurrency: 10, running: 5, ended: 5}, queueState{ended: 5, unstarted: 5}, []int{5, 5}},
		"no claim above a lowered concurrency":  {planner{concurrency: 2, running: 3, ended: 1}, queueState{ended: 1}, []int{1, 0}},
		"no more than the queue's own limit":    {planner{concurrency: 4, running: 1}, queueState{woken: true, limit: 2, running: 1}, []int{0, 1}},
		"only endings from a queue that leaves": {planner{concurrency: 4, ended: 1}, queueState{ended: 1, woken: true, isLeaving: true}, []int{1, 0}},
		"no claim while paused":                 {planner{concurrency: 4, paused: true}, queueState{woken: true}, nil},
		"only endings while draining":           {planner{concurrency: 4, phase: draining, ended: 1}, queueState{ended: 1, hasBacklog: true}, []int{1, 0}},
		"nothing once stopped":                  {planner{concurrency: 4, phase: stopped, ended: 1}, queueState{ended: 1}, nil},
		"nothing during a backoff":              {planner{concurrency: 4, ended: 1}, queueState{ended: 1, backingOff: 1}, nil},
		"a lingering ending waits":              {planner{concurrency: 20, running: 19, ended: 1}, queueState{running: 19, ended: 1, isLingering: true, hasBacklog: true}, nil},
		"but goes along with a claim":           {planner{concurrency: 20, running: 18, ended: 1}, queueState{running: 18, ended: 1, isLingering: true, woken: true}, []int{1, 2}},
		"and not for nobody":                    {planner{concurrency: 4, ended: 1}, queueState{ended: 1, isLingering: true}, []int{1, 4}},
		"nor while draining":                    {planner{concurrency: 4, phase: draining, running: 1, ended: 1}, queueState{running: 1, ended: 1, isLingering: true}, []int{1, 0}},
		"a quarter at a time for large jobs":    {planner{concurrency: 100}, queueState{hasBacklog: true, hasLargeJobs: true, exchanges: 3}, []int{0, 25}},
		"a full pool passes a signal on":        {planner{concurrency: 1, running: 1}, queueState{woken: true, owesSignal: true}, []int{0, 0}},
		"unless a claim may yet leave room":     {planner{concurrency: 10, running: 5, reserved: 5}, queueState{owesSignal: true, exchanges: 1}, nil},
	} {
		c.pool.list(&c.queue)
		Equal(t, name, next(&c.pool, &c.queue), c.want)
	}
}

func TestAFailedExchangeIsMadeAgainAfterItsBackoff(t *testing.T) {
	q := &queueState{ended: 2}
	p := &planner{concurrency: 3, ended: 2}
	Equal(t, "first", next(p, q), []int{2, 3})
	p.fail(q, plan{end: 2, claim: 3})
	Equal(t, "during the backoff", next(p, q), nil)
	q.endBackoff()
	Equal(t, "after it", next(p, q), []int{2, 3})
}

func TestBusyQueuesTakeTurnsWithinTheLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	p := &planner{concurrency: 7, queues: []*queueState{
		{woken: true, isListed: true, weight: 6}, {woken: true, isListed: true, weight: 3}, {woken: true, isListed: true},
	}}
	running, claimed := make([]int, len(p.queues)), make([]int, len(p.queues))
	for range 10_000 {
		for i, q := range p.queues {
			if x := next(p, q); x != nil {
				p.succeed(q, plan{end: x[0], claim: x[1]}, x[1], 0, true)
				q.unstarted = 0
				running[i] += x[1]
				claimed[i] += x[1]
			}
		}
		if p.running > p.concurrency {
			t.Fatalf("%d jobs run", p.running)
		}
		if i := random.IntN(len(p.queues)); running[i] > 0 {
			running[i]--
			p.end(p.queues[i])
		}
	}
	for i, n := range claimed {
		if fair := claimed[0] * max(p.queues[i].weight, 1) / 6; n < fair*98/100 || n > fair*102/100 || n < 300 {
			t.Errorf("queue %d had an unfair share of %v", i, claimed)
		}
	}
}

func TestWhoIsWaitedFor(t *testing.T) {
	for name, c := range map[string]struct {
		ahead queueState
		want  []int
	}{
		"a queue with jobs":              {queueState{hasBacklog: true}, nil},
		"one whose claim is under way":   {queueState{reserved: 1, exchanges: 1}, nil},
		"not an idle one":                {queueState{}, []int{0, 4}},
		"nor one at its limit":           {queueState{hasBacklog: true, limit: 1, running: 1}, []int{0, 4}},
		"nor one that is backing off":    {queueState{hasBacklog: true, backingOff: 1}, []int{0, 4}},
		"nor one whose Redis is missing": {queueState{reserved: 1, exchanges: 1, isRetrying: true}, []int{0, 4}},
	} {
		p, q := &planner{concurrency: 4}, &queueState{hasBacklog: true, served: 1}
		p.list(&c.ahead)
		Equal(t, name, next(p, q), c.want)
	}
}

func TestIdleQueueSavesUpOnlyAFewTurns(t *testing.T) {
	p, q := &planner{concurrency: 4, servedFloor: 1000 * fullCost}, &queueState{woken: true, weight: 100}
	next(p, q)
	Equal(t, "jobs that it is owed", (p.servedFloor-q.served)/q.cost(), 4)
}

func TestLingerTime(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		running    int
		took, want time.Duration
	}{
		"a sixteenth of the handler's time": {19, 32 * ms, 2 * ms},
		"at most five milliseconds":         {500, time.Second, 5 * ms},
		"none for a quick handler":          {99, 10 * ms, 0},
		"none if company is unlikely":       {7, 32 * ms, 0},
		"none beside a few long jobs":       {20, time.Minute, 0},
	} {
		Equal(t, name, (&queueState{running: c.running}).lingerTime(c.took), c.want)
	}
}

func TestQuickQueuesKeepTheirBatchesAndTheirShares(t *testing.T) {
	type call struct {
		q *queueState
		x plan
	}
	p, claimed := &planner{concurrency: 100}, map[int]int{}
	for _, weight := range []int{6, 3, 1} {
		p.wake(&queueState{weight: weight, isQuick: true}, false)
	}
	var underWay []call
	const calls = 5000
	for range calls {
		for q := p.nextDue(); q != nil; q = p.nextDue() {
			underWay = append(underWay, call{q, p.begin(q, min(q.ended, p.batchSize(q)))})
		}
		c := underWay[0]
		underWay = underWay[1:]
		p.succeed(c.q, c.x, c.x.claim, 0, true)
		claimed[c.q.weight] += c.x.claim
		for range c.x.claim {
			c.q.start()
			p.end(c.q)
		}
	}
	total := claimed[6] + claimed[3] + claimed[1]
	for weight, n := range claimed {
		if fair := total * weight / 10; n < fair*95/100 || n > fair*105/100 || total < 40*calls {
			t.Fatalf("%d calls have claimed %v", calls, claimed)
		}
	}
}

func TestWhoWaitsForAStreak(t *testing.T) {
	for name, c := range map[string]struct {
		isStrict, isQuick bool
		other             queueState
		want              bool
	}{
		"a queue with a backlog":       {false, true, queueState{hasBacklog: true, isQuick: true, weight: 2}, false},
		"not one that was just woken":  {false, true, queueState{woken: true, isQuick: true}, true},
		"nor a slow one":               {false, true, queueState{hasBacklog: true}, true},
		"nor one of a higher priority": {true, true, queueState{hasBacklog: true, isQuick: true, weight: 2}, true},
		"nor any for a slow one":       {false, false, queueState{hasBacklog: true, isQuick: true}, true},
	} {
		holder := &queueState{hasBacklog: true, isQuick: c.isQuick}
		p := &planner{concurrency: 100, isStrict: c.isStrict}
		p.list(holder)
		next(p, holder)
		p.list(&c.other)
		Equal(t, name, p.hasTurn(&c.other), c.want)
	}
}

func TestAQueueThatWasRetryingClaimsAgain(t *testing.T) {
	p, q := &planner{concurrency: 3}, &queueState{isRetrying: true}
	p.wake(q, false)
	Equal(t, "whether it is due", p.nextDue() == q, true)
}
