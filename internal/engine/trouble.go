package engine

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// repeatAfter spaces the reports of a fault that lasts or keeps coming back.
const repeatAfter = 30 * time.Second

// trouble knows which of the worker's loops cannot reach Redis, and keeps an outage from flooding the log.
type trouble struct {
	engine *Engine
	any    atomic.Bool

	mu         sync.Mutex
	failing    map[string]error
	reportedAt time.Time
	announced  bool // an error has been reported, and its end has not
}

// note records how an activity's last call went.
func (t *trouble) note(activity string, err error) {
	if err == nil && !t.any.Load() {
		return
	}
	t.mu.Lock()
	var report, recovered bool
	if err == nil {
		delete(t.failing, activity)
		recovered = t.announced && len(t.failing) == 0
		t.announced = t.announced && !recovered
	} else {
		if t.failing == nil {
			t.failing = map[string]error{}
		}
		err = fmt.Errorf("%s: %w", activity, err)
		t.failing[activity] = err
		if report = time.Since(t.reportedAt) >= repeatAfter; report {
			t.reportedAt, t.announced = time.Now(), true
		}
	}
	t.any.Store(len(t.failing) > 0)
	t.mu.Unlock()

	if report {
		t.engine.report(err)
	} else if recovered {
		t.engine.cfg.Logger.Info("yoke: Redis is reachable again")
	}
}

// current is the error of some activity whose last call failed, or nil.
func (t *trouble) current() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, err := range t.failing {
		return err
	}
	return nil
}
