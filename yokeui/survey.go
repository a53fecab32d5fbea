package yokeui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/yoke/yoke/internal/doctor"
	"github.com/yoke/yoke/internal/health"
	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/transport"
)

const (
	// A finished step of the survey is not repeated for restFactor times as long as it took, nor within shortestRest.
	restFactor   = 10
	shortestRest = 2 * time.Second
	// surveyTime bounds one survey.
	surveyTime = 2 * time.Minute
	// Rates come from so many events, of at most this span.
	rateEvents = 200
	rateSpan   = 30 * time.Second
)

// A survey looks at every queue. That can take longer than a page may, so it runs beside the requests, which all share
// its last result. It starts only for a request, so a dashboard that nobody looks at costs nothing.
type survey struct {
	mu   sync.Mutex
	last *surveyResult
	// running is closed when the survey under way ends, and is nil if there is none.
	running chan struct{}
	dueAt   time.Time

	// Only the running survey uses these. A scan for queues passes every key, so it has a rest of its own.
	queues    []keys.Queue
	scanDueAt time.Time
}

type surveyResult struct {
	at     time.Time
	server []health.Check
	queues []queueRow
	err    error
}

// A queueRow is a queue in the overview.
type queueRow struct {
	doctor.Queue
	Rates health.Rates
}

// FullName is "<prefix>:<name>".
func (q queueRow) FullName() string { return keys.Queue{Prefix: q.Prefix, Name: q.Name}.String() }

// Status is that of its worst finding.
func (q queueRow) Status() health.Status {
	for _, status := range []health.Status{health.Problem, health.Warning} {
		if slices.ContainsFunc(q.Findings, func(c health.Check) bool { return c.Status == status }) {
			return status
		}
	}
	return health.OK
}

func (d *dashboard) maxWait() time.Duration { return cmp.Or(d.cfg.MaxWait, health.DefaultMaxWait) }

// latestSurvey starts a survey if one is due, and waits for it for at most patience. It gives nil if none has ever ended.
func (d *dashboard) latestSurvey(ctx context.Context, patience time.Duration) *surveyResult {
	s := &d.survey
	s.mu.Lock()
	if s.running == nil && !time.Now().Before(s.dueAt) {
		s.running = make(chan struct{})
		go d.runSurvey(context.WithoutCancel(ctx))
	}
	running := s.running
	s.mu.Unlock()
	if running != nil {
		select {
		case <-running:
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

// expire has the next request start a survey, which then shows what a change has done.
func (s *survey) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dueAt = time.Time{}
}

func restAfter(began time.Time) time.Time {
	return time.Now().Add(max(shortestRest, restFactor*time.Since(began)))
}

func (d *dashboard) runSurvey(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	result := &surveyResult{}
	dueAt := time.Now().Add(shortestRest)
	result.err = d.findQueues(ctx)
	if result.err == nil {
		result.at = time.Now()
		result.err = d.examine(ctx, result)
	}
	if result.err == nil {
		dueAt = restAfter(result.at)
	}
	s := &d.survey
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.running)
	s.running = nil
	s.last = result
	s.dueAt = dueAt
}

func (d *dashboard) findQueues(ctx context.Context) error {
	s := &d.survey
	// Other calls wait ten seconds for a server that is down.
	pingCtx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	if err := d.server.Ping(pingCtx); err != nil {
		return err
	}
	if d.only != nil {
		s.queues = d.only
		return nil
	}
	began := time.Now()
	if began.Before(s.scanDueAt) {
		return nil
	}
	queues, err := store.Queues(ctx, d.server, "", func(int) {})
	if errors.Is(err, transport.ErrUnsupported) {
		return fmt.Errorf("the queues cannot be found, so name them, in Config.Queues or as arguments of yoke ui: %w", err)
	}
	if err != nil {
		return err
	}
	s.queues = queues
	s.scanDueAt = time.Now().Add(restFactor * restFactor * time.Since(began))
	return nil
}

func (d *dashboard) examine(ctx context.Context, result *surveyResult) error {
	examiner := doctor.Doctor{Server: d.server, MaxWait: d.maxWait(), Quick: true, Progress: func(string) {}}
	report, err := examiner.ExamineQueues(ctx, d.survey.queues)
	if err != nil {
		return err
	}
	result.server = report.Server
	for _, queue := range report.Queues {
		row := queueRow{Queue: queue}
		s, err := store.Open(d.server, keys.Queue{Prefix: queue.Prefix, Name: queue.Name})
		if err != nil {
			return err
		}
		activity, err := new(health.Meter).Read(ctx, s, rateSpan, rateEvents)
		if err != nil && !errors.Is(err, store.ErrDamaged) {
			return err
		}
		row.Rates = activity.Rates()
		// The queue in which a mistaken producer puts its jobs is not likely to be among those that were named.
		if d.only != nil {
			if stranded := health.CheckStranded(ctx, s); stranded.Status == health.Problem {
				row.Findings = append(row.Findings, stranded)
			}
		}
		d.histories.of(s.Queue).noteWait(time.Now(), queue.Stats.OldestWaiting)
		result.queues = append(result.queues, row)
	}
	return nil
}
