package engine

import (
	"slices"
	"time"

	"github.com/yoke/yoke/internal/store"
)

const (
	// With two exchanges under way, Redis works on one while Go runs the jobs of the other.
	maxLanes = 2
	// Below this concurrency the batches would be too small for that to pay.
	twoLanesFrom  = 8
	maxBatchBytes = 1 << 20
	claiming      = "claiming and finishing jobs"
)

// exchangeLoop sends ended attempts to Redis, and claims jobs for the slots that they free, in one call.
func (s *shift) exchangeLoop() {
	onRetry := func(err error) { s.trouble.note(claiming, err) }
	for failures := 0; ; {
		ending, x := s.nextExchange()
		if x == nil {
			return
		}
		x.OnRetry = onRetry
		answer, err := s.store.Exchange(s.life, x)
		if s.life.Err() != nil {
			return
		}
		s.trouble.note(claiming, err)
		if err == nil {
			failures = 0
			s.deliver(ending, x, &answer)
			continue
		}
		s.takeBack(ending, x)
		store.Sleep(s.life, store.Backoff(failures))
		failures++
	}
}

// nextExchange waits until there is something to send. It gives nil when the shift is over.
func (s *shift) nextExchange() ([]*Task, *store.Exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.hasWork() {
		if s.life.Err() != nil {
			return nil, nil
		}
		s.work.Wait()
	}

	x := s.newExchange()
	for bytes := 0; len(x.Attempts) < min(len(s.ended), s.batchSize()) && bytes < maxBatchBytes; {
		attempt := &s.ended[len(x.Attempts)].Attempt
		x.Attempts = append(x.Attempts, attempt)
		bytes += len(attempt.Value) + len(attempt.Stacktrace)
	}
	ending := slices.Clone(s.ended[:len(x.Attempts)])
	s.ended = slices.Delete(s.ended, 0, len(ending))

	s.tokens++
	x.Room, x.Token = min(s.room(), s.batchSize()), store.WorkerToken(s.id, s.tokens)
	if x.Room > 0 {
		s.woken = false
	}
	if x.Room > 0 || len(ending) == 0 {
		s.owesSignal = false
	}
	s.reserved += x.Room
	s.exchanges++
	s.stir()
	return ending, x
}

func (e *Engine) newExchange() *store.Exchange {
	return &store.Exchange{Lock: e.cfg.LockDuration, WorkerName: e.cfg.Name, RateMax: e.cfg.RateMax, RateWindow: e.cfg.RateWindow}
}

func (s *shift) lanes() int {
	if s.concurrency < twoLanesFrom {
		return 1
	}
	return maxLanes
}

func (s *shift) batchSize() int {
	return min((s.concurrency+s.lanes()-1)/s.lanes(), store.MaxExchange)
}

// room is how many jobs may be claimed: never more than can start at once, so
// that limits stay exact and no job waits behind a slow handler.
func (s *shift) room() int {
	if s.paused || s.duty.Err() != nil {
		return 0
	}
	return max(0, s.concurrency-s.running-s.reserved-len(s.ended))
}

func (s *shift) hasWork() bool {
	switch {
	case s.exchanges >= s.lanes() || s.life.Err() != nil:
		return false
	case len(s.ended) > 0:
		// Quick jobs that were claimed together end together, if all are first allowed to start.
		return s.unstarted == 0 || len(s.ended) >= s.batchSize()
	case s.room() > 0:
		return s.woken || s.backlog
	}
	return s.owesSignal && s.reserved == 0
}

// stir wakes an exchange loop if there is work for one. It is called under the lock.
func (s *shift) stir() {
	if s.hasWork() {
		s.work.Signal()
	}
}

// takeBack undoes nextExchange after a failure.
func (s *shift) takeBack(ending []*Task, x *store.Exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = slices.Insert(s.ended, 0, ending...)
	s.reserved -= x.Room
	s.exchanges--
	s.woken = true
	s.changed.Broadcast()
}

func (s *shift) deliver(ending []*Task, x *store.Exchange, answer *store.Exchanged) {
	claimed := make([]*Task, 0, len(answer.Claimed))
	for i := range answer.Claimed {
		if record := &answer.Claimed[i]; record.Exists {
			t := s.newTask(s.base, record, x.Token, answer.LockedAt)
			t.stopping = s.duty.Done()
			claimed = append(claimed, t)
		} else {
			s.report(jobError(record.ID, ErrVanished))
		}
	}
	var again []*Task
	for i, t := range ending {
		if resend, err := t.settle(answer.Notes[i]); resend {
			again = append(again, t)
		} else if err != nil {
			s.reportLoss(t, err)
		}
	}

	s.mu.Lock()
	for _, t := range ending {
		delete(s.held, t)
	}
	for _, t := range slices.Concat(again, claimed) {
		s.held[t] = struct{}{}
	}
	s.cancelEarly(claimed)
	s.ended = append(s.ended, again...)
	s.running += len(claimed)
	s.unstarted += len(claimed)
	s.reserved -= x.Room
	s.exchanges--
	if x.Room > 0 {
		s.heed(answer)
	}
	s.changed.Broadcast()
	s.mu.Unlock()

	if time.Since(answer.LockedAt) > s.cfg.LockDuration/2 {
		s.expireLocks()
		nudge(s.lateLock)
	}
	for _, t := range claimed {
		s.start(t)
	}
}

// heed arranges for the next claim.
func (s *shift) heed(answer *store.Exchanged) {
	s.backlog = answer.Next == store.More
	switch {
	case answer.Next == store.Limited:
		// The limit may be lifted early, and nothing would tell us.
		s.due.Reset(min(answer.Wait, store.BlockTime))
	case answer.Next == store.Idle:
		nudge(s.idle)
		if answer.Wait >= 0 {
			s.due.Reset(answer.Wait)
		}
	}
}
