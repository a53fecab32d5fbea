package health

import (
	"context"
	"fmt"
	"time"

	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/wire"
)

// Activity is the events of a span of time. Rates come from those, since finished jobs may not be kept.
type Activity struct {
	From, To time.Time
	Events   []store.EventName
}

// Rates are per second.
type Rates struct {
	Added     float64 `json:"addedPerSecond"`
	Completed float64 `json:"completedPerSecond"`
	Failed    float64 `json:"failedPerSecond"`
}

// Count adds weight to the rate that the event belongs to, if there is one.
func (r *Rates) Count(event string, weight float64) {
	switch event {
	case "added":
		r.Added += weight
	case store.Completed:
		r.Completed += weight
	case store.Failed:
		r.Failed += weight
	}
}

// Rates gives the mean rates of the span.
func (a *Activity) Rates() (rates Rates) {
	seconds := max(a.To.Sub(a.From), time.Millisecond).Seconds()
	for _, event := range a.Events {
		rates.Count(event.Name, 1/seconds)
	}
	return rates
}

// A Meter reads one queue's activity, each time from where it has left off.
type Meter struct{ last time.Time }

// Read goes back at most by span, and by about that many events. On a busy queue it thus gives a sample of the latest.
func (m *Meter) Read(ctx context.Context, s *store.Store, span time.Duration, events int) (Activity, error) {
	now, err := s.Now(ctx)
	if err != nil {
		return Activity{}, err
	}
	a := Activity{From: now.Time().Add(-span), To: now.Time()}
	if m.last.After(a.From) {
		a.From = m.last
	}
	// More events may yet come in this millisecond, so it is left to the next reading.
	a.Events, a.From, err = s.EventNames(ctx, a.From, a.To.Add(-time.Millisecond), events, "")
	if err == nil && len(a.Events) >= fewestKept {
		err = a.skipTrimmed(ctx, s)
	}
	if err == nil {
		m.last = a.To
	}
	return a, err
}

// fewestKept is about the shortest that Redis trims a stream to.
const fewestKept = 50

// skipTrimmed keeps the time whose events are gone from passing for a quiet one.
func (a *Activity) skipTrimmed(ctx context.Context, s *store.Store) error {
	hasLost, err := s.TrimmedPast(ctx, wire.EmptyStream)
	if hasLost {
		hasLost, err = s.TrimmedPast(ctx, fmt.Sprint(a.From.UnixMilli()))
	}
	if hasLost {
		a.From = a.Events[len(a.Events)-1].Time
	}
	return err
}
