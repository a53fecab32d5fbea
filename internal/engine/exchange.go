package engine

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/transport"
)

// An exchange is one call of the exchange script. It takes ended attempts to Redis, and claims jobs for the slots that
// they and any others have left free.
type exchange struct {
	source  *sourceRun
	plan    plan
	request store.Exchange
	// ending has the task of each of the request's attempts.
	ending []*Task
}

func (s *Source) newRequest() store.Exchange {
	return store.Exchange{Lock: s.cfg.LockDuration, WorkerName: s.cfg.Name, RateMax: s.cfg.RateMax, RateWindow: s.cfg.RateWindow}
}

// beginExchange is called under the lock, when the planner says that one is due.
func (s *sourceRun) beginExchange() *exchange {
	x := &exchange{source: s, request: s.newRequest(), ending: s.takeEnded()}
	x.plan = s.run.planner.begin(&s.state, len(x.ending))
	s.tokens++
	x.request.Room = x.plan.claim
	x.request.Token = store.WorkerToken(s.workerID, s.tokens)
	x.request.OnRetry = s.onExchangeRetry
	x.request.Attempts = make([]*store.Attempt, len(x.ending))
	for i, t := range x.ending {
		x.request.Attempts[i] = &t.Outcome
	}
	return x
}

// takeEnded takes as many ended attempts as fit one call.
func (s *sourceRun) takeEnded() []*Task {
	batch := s.ended[:min(len(s.ended), s.run.planner.batchSize(&s.state))]
	// In the order in which they were claimed, which is that of the active list, they cost Redis least.
	slices.SortFunc(batch, func(a, b *Task) int { return cmp.Compare(a.serial, b.serial) })
	count := 0
	for bytes := 0; count < len(batch) && bytes < transport.MaxBatchBytes; count++ {
		bytes += len(batch[count].Outcome.Value) + len(batch[count].Outcome.Stacktrace)
	}
	taken := slices.Clone(batch[:count])
	s.ended = slices.Delete(s.ended, 0, count)
	return taken
}

// send makes the exchange, and returns what its goroutine does next.
func (x *exchange) send() work {
	s := x.source
	answer, err := s.store.Exchange(s.run.runCtx, &x.request)
	if s.run.runCtx.Err() != nil {
		return work{}
	}
	s.outage.note(exchanging, err)
	if err != nil {
		x.undo(err)
		return work{}
	}

	var toResend []*Task
	confirmed := &hookCalls{source: s.Source, tasks: make([]*Task, 0, len(x.ending))}
	for i, t := range x.ending {
		mustResend, err := t.applyNote(answer.Notes[i])
		switch {
		case mustResend:
			toResend = append(toResend, t)
		case err != nil:
			t.reportLoss(err)
		default:
			confirmed.tasks = append(confirmed.tasks, t)
		}
	}
	return s.run.afterHooks(confirmed, func() work {
		claimed := s.newTasks(&answer, x.request.Token)
		x.record(&answer, claimed, toResend)
		return s.startAll(claimed)
	})
}

// undo puts back the attempts of an exchange that has failed, and waits out its backoff.
func (x *exchange) undo(err error) {
	s, r := x.source, x.source.run
	for _, t := range x.ending {
		t.mayHaveBeenSent = t.mayHaveBeenSent || errors.Is(err, transport.ErrOutcomeUnknown)
	}
	var pause time.Duration
	r.update(func() {
		pause = transport.Backoff(s.state.failures)
		s.ended = slices.Insert(s.ended, 0, x.ending...)
		r.planner.fail(&s.state, x.plan)
		r.changed.Broadcast()
	})
	transport.Sleep(r.runCtx, pause)
	r.update(s.state.endBackoff)
}

func (s *sourceRun) newTasks(answer *store.Exchanged, token string) []*Task {
	tasks := make([]*Task, 0, len(answer.Claimed))
	for i := range answer.Claimed {
		record := &answer.Claimed[i]
		if !record.Exists {
			s.Report(jobError(record.ID, ErrVanished))
			continue
		}
		t := s.newTask(s.run.handlerCtx, record, token, answer.LockedAt)
		t.holder = s
		tasks = append(tasks, t)
	}
	return tasks
}

// record lets go of the jobs that have ended, takes hold of those that were claimed, and tells the planner.
func (x *exchange) record(answer *store.Exchanged, claimed, toResend []*Task) {
	s, r := x.source, x.source.run
	r.mu.Lock()
	for _, t := range x.ending {
		delete(s.held, t)
	}
	for _, t := range toResend {
		s.held[t] = struct{}{}
	}
	s.ended = append(s.ended, toResend...)
	for _, t := range claimed {
		s.claimed++
		t.serial = s.claimed
		s.held[t] = struct{}{}
	}
	s.applyEarlyCancels(claimed)
	s.state.hasLargeJobs = s.store.HasLargeJobs()
	r.planner.succeed(&s.state, x.plan, len(claimed), len(toResend), answer.Next == store.More)
	if x.plan.claim > 0 {
		s.scheduleNextClaim(answer)
	}
	r.changed.Broadcast()
	r.mu.Unlock()

	if answer.HasUnfiled {
		notify(s.hasUnfiled)
	}
	if time.Since(answer.LockedAt) > s.cfg.LockDuration/2 {
		s.expireLocks()
		notify(s.lockIsOld)
	}
}

// scheduleNextClaim arranges to be woken, after a claim that has left no job that could be had.
func (s *sourceRun) scheduleNextClaim(answer *store.Exchanged) {
	switch answer.Next {
	case store.Limited:
		// The limit may be lifted early, and nothing would tell us.
		s.wakeWithin(min(answer.Wait, transport.BlockTime))
	case store.Idle:
		s.runDry()
		if answer.Wait >= 0 {
			s.wakeWithin(answer.Wait)
		}
	}
}

// wakeWithin never puts off a wake-up that is sooner, since the answers of two exchanges may be recorded in either order.
func (s *sourceRun) wakeWithin(wait time.Duration) {
	now := time.Now()
	if at := now.Add(wait); at.Before(s.nextClaimAt) || !s.nextClaimAt.After(now) {
		s.nextClaimAt = at
		s.nextClaim.Reset(wait)
	}
}

// startAll gives each claimed job to a goroutine, and keeps the last for the calling one.
func (s *sourceRun) startAll(claimed []*Task) work {
	if slices.ContainsFunc(claimed, (*Task).isScheduled) && s.claimCtx.Err() == nil {
		claimed = s.advanceSchedulesFirst(claimed)
	}
	if len(claimed) == 0 {
		return s.run.takeDueExchange()
	}
	last := len(claimed) - 1
	for _, t := range claimed[:last] {
		s.run.dispatch(work{task: t})
	}
	if s.run.hasSeveral.Load() {
		s.run.checkDue() // The claim may have left slots free, or the turn, to another queue.
	}
	return work{task: claimed[last]}
}
