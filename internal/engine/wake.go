package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/transport"
)

const (
	// mostOwnConnections is up to how many queues of a pool have blocking connections of their own. Bull Board knows a
	// worker only by such a connection.
	mostOwnConnections = 16
	// mostPerConnection bounds the queues that share one, since each blocking call names them all.
	mostPerConnection = 250
)

// A station is the queues that share two blocking connections: one for signs of work, and one for cancels.
type station struct {
	run     *run
	sources []*sourceRun
	// ranDry tells the wake loop that one more source waits for a signal.
	ranDry chan struct{}
}

// stationLoop gives the sources their stations, and does so anew whenever one has joined or left.
func (r *run) stationLoop() {
	for r.runCtx.Err() == nil {
		ctx, stop := context.WithCancel(r.runCtx)
		var loops sync.WaitGroup
		for _, st := range r.newStations() {
			loops.Go(func() { st.wakeLoop(ctx) })
			loops.Go(func() { st.cancelLoop(ctx) })
		}
		select {
		case <-r.sourcesChanged:
			// Queues tend to come and go in numbers.
			transport.Sleep(r.runCtx, 20*time.Millisecond)
		case <-r.runCtx.Done():
		}
		stop()
		loops.Wait()
	}
}

func (r *run) newStations() []*station {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-r.sourcesChanged:
	default:
	}
	size := mostPerConnection
	if len(r.sources) <= mostOwnConnections {
		size = 1
	}
	bySlot := map[string][]*sourceRun{}
	for _, s := range r.sources {
		bySlot[s.store.Slot()] = append(bySlot[s.store.Slot()], s)
	}
	var stations []*station
	for _, inSlot := range bySlot {
		for sources := range slices.Chunk(inSlot, size) {
			st := &station{run: r, sources: sources, ranDry: make(chan struct{}, 1)}
			for _, s := range sources {
				s.station = st
			}
			stations = append(stations, st)
		}
	}
	return stations
}

// name is how dashboards and health checks know that the queues are served.
func (st *station) name() string {
	names := make([]string, len(st.sources))
	for i, s := range st.sources {
		names[i] = s.store.Queue.WorkerConnection(s.cfg.Name)
	}
	return keys.SharedConnection(names)
}

// note records how a call went. One source reports it for all.
func (st *station) note(a activity, err error) { st.sources[0].outage.note(a, err) }

// wakeLoop waits for a sign of work in the queues whose last claim has found too little.
func (st *station) wakeLoop(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(st.run.claimCtx, stop)()
	listener := st.sources[0].store.Listen(st.name())
	defer listener.Close()
	// A signal may be lost with the connection.
	defer st.wakeAll()
	check := time.NewTicker(transport.BlockTime)
	defer check.Stop()

	failures := 0
	err := listener.Connect(ctx)
	for ctx.Err() == nil {
		st.note(waiting, err)
		if err != nil {
			transport.Sleep(ctx, transport.Backoff(failures))
			failures++
			err = listener.Connect(ctx)
			st.wakeAll()
			continue
		}
		failures = 0
		if dry := st.drySources(); len(dry) > 0 {
			err = st.awaitSignal(ctx, listener, dry)
			check.Reset(transport.BlockTime)
			continue
		}
		select {
		case <-st.ranDry:
		case <-check.C:
			err = listener.Connect(ctx) // A busy worker must be found under its name after a reconnect too.
		case <-ctx.Done():
		}
	}
}

func (st *station) drySources() []*sourceRun {
	st.run.mu.Lock()
	defer st.run.mu.Unlock()
	select {
	case <-st.ranDry:
	default:
	}
	return slices.DeleteFunc(slices.Clone(st.sources), func(s *sourceRun) bool { return !s.isDry })
}

func (st *station) awaitSignal(ctx context.Context, listener *store.Listener, dry []*sourceRun) error {
	first := st.sources[0]
	markers := make([]string, 0, len(dry)+1)
	for _, s := range dry {
		markers = append(markers, s.store.Queue.Marker())
	}
	stopNudging := func() {}
	if len(st.sources) > 1 {
		markers = append(markers, first.store.Queue.Nudge(first.workerID))
		stopNudging = st.nudgeWhenDry(ctx)
	}
	at, _, err := listener.PopAny(ctx, markers)
	stopNudging()
	switch {
	case at >= 0 && at < len(dry):
		dry[at].wakeFromDry(true)
		if len(st.sources) > 1 && dry[at].isClaiming() {
			st.awaitClaim()
		}
	case at < 0 && len(st.sources) == 1:
		// This makes up for a signal that a worker has died with. Queues that share a station leave that to their stall checks.
		first.wakeFromDry(false)
	}
	return err
}

// awaitClaim gives a source that has been woken a moment to run dry again, as it mostly does. A blocking call on many
// keys would hold up its claim, and would then have to be ended and made again.
func (st *station) awaitClaim() {
	select {
	case <-st.ranDry:
	case <-time.After(time.Millisecond):
	}
}

// nudgeWhenDry ends the blocking call if another source runs dry meanwhile, so that the next call names its queue too.
func (st *station) nudgeWhenDry(ctx context.Context) (stop func()) {
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		select {
		case <-st.ranDry:
			close(done)
			// If this fails, the blocking call fails too, or ends by itself.
			_ = st.sources[0].store.Nudge(ctx, st.sources[0].workerID)
		case <-stopped:
			close(done)
		}
	}()
	return func() {
		close(stopped)
		<-done
	}
}

func (st *station) wakeAll() {
	st.run.update(func() {
		for _, s := range st.sources {
			st.run.planner.wake(&s.state, false)
		}
	})
}

func (s *sourceRun) isClaiming() bool {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.state.reserved > 0
}

// runDry has the wake loop wait for the source's signal. It is called under the lock.
func (s *sourceRun) runDry() {
	if !s.isDry && s.station != nil {
		notify(s.station.ranDry)
	}
	s.isDry = true
}

func (s *sourceRun) wakeFromDry(mustPassOn bool) {
	s.run.update(func() {
		s.isDry = false
		s.run.planner.wake(&s.state, mustPassOn)
	})
}

func (s *sourceRun) wake(mustPassOn bool) {
	s.run.update(func() { s.run.planner.wake(&s.state, mustPassOn) })
}
