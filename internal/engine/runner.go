package engine

// start runs a job on an idle goroutine if there is one, since that has already grown its stack.
func (s *shift) start(t *Task) {
	select {
	case s.tasks <- t:
	default:
		go s.runLoop(t)
	}
}

func (s *shift) runLoop(t *Task) {
	for over := s.life.Done(); ; {
		s.perform(t)
		select {
		case t = <-s.tasks:
		case <-over:
			return
		}
	}
}

func (s *shift) perform(t *Task) {
	s.mu.Lock()
	s.unstarted--
	s.stir()
	s.mu.Unlock()

	Guard(func() error {
		if s.duty.Err() != nil {
			return ErrHandBack // The claim crossed with the order to stop.
		}
		if err := t.admit(); err != nil {
			return err
		}
		return s.cfg.Handle(t.ctx, t)
	}, func(err error) { s.end(t, t.conclude(err)) })
}

// end queues a job's attempt for Redis, and reports whether this was the first call for it.
func (s *shift) end(t *Task, err error) bool {
	attempt := t.decide(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.ended {
		return false
	}
	t.ended, t.Attempt, t.Err = true, attempt, err
	s.ended = append(s.ended, t)
	if s.running--; s.running == 0 {
		s.changed.Broadcast()
	}
	s.stir()
	return true
}
