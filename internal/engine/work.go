package engine

import "time"

// A run's goroutines are all alike. Each runs jobs, and makes an exchange when it finds one due. So at a concurrency
// of one, a single goroutine claims a job, runs it and ends it, and never has to wake another.

// work is what a goroutine does next. At most one field is set. With none, the goroutine waits for work.
type work struct {
	// task is a job to run.
	task *Task
	// exchange is one to make.
	exchange *exchange
	// checkDue says to look whether an exchange is due.
	checkDue bool
}

// dispatch gives work to an idle goroutine if there is one, since that has already grown its stack.
func (r *run) dispatch(w work) {
	select {
	case r.idle <- w:
	default:
		go r.workLoop(w)
	}
}

func (r *run) workLoop(w work) {
	// A handler may end its goroutine, and with it the exchange that this one would have made.
	defer r.checkDue()
	hasStopped := r.runCtx.Done()
	for {
		switch {
		case w.task != nil:
			w.task.holder.perform(w.task)
			w = r.takeDueExchange()
		case w.checkDue:
			w = r.takeDueExchange()
		case w.exchange != nil:
			w = w.exchange.send()
		default:
			select {
			case w = <-r.idle:
			case <-hasStopped:
				return
			}
		}
	}
}

// perform runs a job's handler, and queues its attempt for the next exchange.
func (s *sourceRun) perform(t *Task) {
	r := s.run
	r.mu.Lock()
	s.state.start()
	// The attempts that have ended need not wait for this handler, so another goroutine is to send them. It looks for
	// itself whether that is still due: if this handler is quick, it is back first, and the batch is one job larger.
	if r.planner.isDue(&s.state) {
		r.dispatch(work{checkDue: true})
	}
	r.mu.Unlock()

	Guard(func() error {
		if s.claimCtx.Err() != nil {
			return ErrHandBack // The claim crossed with the order to stop.
		}
		if err := t.admit(); err != nil {
			return err
		}
		return s.cfg.Handle(t.ctx, t)
	}, func(err error) { s.endAttempt(t, t.conclude(err)) })
}

// endAttempt queues an attempt that ends for the reason err, and reports whether this was the first call for it.
// A shutdown and the handler itself may both get here.
func (s *sourceRun) endAttempt(t *Task, err error) bool {
	if t.hasEnded.Swap(true) {
		return false
	}
	t.Outcome = t.decide(err)
	t.Err = err

	r := s.run
	r.mu.Lock()
	defer r.mu.Unlock()
	s.ended = append(s.ended, t)
	r.planner.end(&s.state)
	if s.state.running == 0 {
		r.changed.Broadcast()
	}
	// To time the first attempt of each batch is enough.
	if s.state.ended == 1 {
		took := time.Since(t.ClaimedAt)
		s.state.isQuick = took <= quickHandler
		s.linger(took)
	}
	return true
}
