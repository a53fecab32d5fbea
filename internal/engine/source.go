package engine

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/transport"
	"github.com/yoke/yoke/internal/wire"
)

// Config is the root package's WorkerConfig, checked and with its defaults filled in.
type Config struct {
	Name                      string
	LockDuration              time.Duration
	StalledInterval           time.Duration
	ShutdownGrace             time.Duration
	Timeout                   time.Duration
	MaxStalls, MaxStarts      int
	RateMax                   int
	RateWindow                time.Duration
	Metrics                   int
	KeepCompleted, KeepFailed wire.Keep
	// Weight and Limit are the queue's share of its pool. 0 stands for a weight of 1, and for no limit.
	Weight, Limit int
	Logger        *slog.Logger

	// Handle runs a job.
	Handle func(context.Context, *Task) error
	// Backoff, if set, decides the delay for a backoff type that is not built in. A negative one ends the retries.
	Backoff func(*Task, error) time.Duration
	// OnError, if set, hears of everything that goes wrong other than in a handler.
	OnError func(error)
	// OnEnd are told how an attempt ended once Redis has confirmed it.
	OnEnd []func(*Task)
	// Look is called at the start and then every LookInterval, for as long as a pool claims from the queue.
	Look         func(ctx context.Context, round int)
	LookInterval time.Duration
}

// Source is one queue, and how its jobs are to be run. It feeds a [Pool], or gives single jobs to [Source.Claim].
type Source struct {
	cfg   Config
	store *store.Store
	// lastOptions spares parsing the same text for job after job.
	lastOptions atomic.Pointer[parsedOptions]
	// hasReportedKeyless says that a job with no group key has been reported.
	hasReportedKeyless atomic.Bool
}

// NewSource does no I/O.
func NewSource(s *store.Store, cfg Config) *Source { return &Source{cfg: cfg, store: s} }

// Report is the way out for every error that no caller is waiting for.
func (s *Source) Report(err error) {
	s.cfg.Logger.Error("yoke: worker error", "error", err)
	if s.cfg.OnError == nil {
		return
	}
	if failed := Isolate(func() { s.cfg.OnError(err) }); failed != nil {
		s.cfg.Logger.Error("yoke: the OnError callback has failed", "error", failed)
	}
}

// A sourceRun is a Source from when it joins a run of its pool until it leaves, or the run ends.
//
//nolint:containedctx // The contexts are its own lifetimes.
type sourceRun struct {
	*Source
	run *run
	// claimCtx and runCtx are those of the run, but also end when the source leaves it.
	claimCtx, runCtx context.Context
	stopClaims, stop context.CancelFunc
	// workerID is in each lock token, and names the inbox in which cancels arrive.
	workerID string
	outage   outage
	// onExchangeRetry is made once, so that no exchange allocates it.
	onExchangeRetry func(error)

	// hasUnfiled tells the file loop that a claim has left jobs in the inbox.
	hasUnfiled chan struct{}
	// lockIsOld tells the lock watch that a job has arrived with much of its lock's time gone.
	lockIsOld chan struct{}
	// nextClaim fires when a delayed job is due, or a rate limit ends.
	nextClaim *time.Timer

	// The rest is under the pool's lock.
	state   queueState
	station *station
	// isDry says that a claim has found too few jobs, and no signal has come since.
	isDry bool
	// nextClaimAt is when nextClaim fires, or last did.
	nextClaimAt time.Time
	// lingerEnd ends a wait for more attempts. It is nil until the first.
	lingerEnd *time.Timer
	// held are the jobs whose locks must be kept. Each is running, or in ended, or on its way to Redis.
	held map[*Task]struct{}
	// ended are the attempts that wait for an exchange.
	ended []*Task
	// tokens counts the lock tokens that have been made. Each exchange has its own.
	tokens uint64
	// claimed counts the jobs that have been claimed.
	claimed uint64
	// earlyCancels are those that overtook the reply to their job's claim, with when they came.
	earlyCancels map[store.Lock]time.Time
}

func newSourceRun(r *run, source *Source) *sourceRun {
	s := &sourceRun{
		Source: source, run: r, workerID: rand.Text(),
		state:     queueState{weight: source.cfg.Weight, limit: source.cfg.Limit},
		lockIsOld: make(chan struct{}, 1), hasUnfiled: make(chan struct{}, 1),
		held: map[*Task]struct{}{}, earlyCancels: map[store.Lock]time.Time{},
	}
	s.claimCtx, s.stopClaims = context.WithCancel(r.claimCtx)
	s.runCtx, s.stop = context.WithCancel(r.runCtx)
	s.state.owner = s
	s.outage.source = source
	s.onExchangeRetry = func(err error) {
		s.outage.note(exchanging, err)
		r.update(func() { s.state.isRetrying = true })
	}
	s.nextClaim = time.AfterFunc(time.Hour, func() { s.wake(true) })
	s.nextClaim.Stop()
	return s
}

// startLoops starts what a source does besides its exchanges and its station.
func (s *sourceRun) startLoops() {
	for _, loop := range []func(){s.renewLoop, s.lockWatchLoop, s.stallLoop, s.lookLoop} {
		s.run.loops.Go(loop)
	}
	if s.store.GroupRules != "" {
		s.run.loops.Go(s.fileLoop)
	}
}

func (s *sourceRun) stopLoops() {
	s.stopClaims()
	s.stop()
	s.nextClaim.Stop()
}

func (s *sourceRun) lookLoop() {
	for round := 0; s.claimCtx.Err() == nil; round++ {
		s.inBackground(func() { s.cfg.Look(s.claimCtx, round) })
		transport.Sleep(s.claimCtx, s.cfg.LookInterval)
	}
}

// inBackground runs a chore when few others are running, so that a thousand queues do not take as many connections.
func (s *sourceRun) inBackground(chore func()) {
	select {
	case s.run.chores <- struct{}{}:
		defer func() { <-s.run.chores }()
		chore()
	case <-s.claimCtx.Done():
	}
}

// notify leaves a signal in a channel of capacity one.
func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
