package yokeui

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/yoke/yoke/internal/health"
	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/words"
)

// A chart has bars for chartSpan, each of which stands for barSpan.
const (
	chartSpan = 5 * time.Minute
	barSpan   = 5 * time.Second
	barCount  = int64(chartSpan / barSpan)
	// chartEvents is the most events that one request reads for the charts.
	chartEvents = 4000
)

// histories has the history of each queue that someone has lately looked at.
type histories struct {
	mu       sync.Mutex
	byQueue  map[keys.Queue]*history
	prunedAt time.Time
}

func (h *histories) of(queue keys.Queue) *history {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byQueue == nil {
		h.byQueue = map[keys.Queue]*history{}
	}
	if time.Since(h.prunedAt) > chartSpan {
		h.prunedAt = time.Now()
		maps.DeleteFunc(h.byQueue, func(_ keys.Queue, old *history) bool { return time.Since(old.usedAt) > chartSpan })
	}
	if h.byQueue[queue] == nil {
		h.byQueue[queue] = &history{}
	}
	h.byQueue[queue].usedAt = time.Now()
	return h.byQueue[queue]
}

// A history is a queue's last minutes. Rates come from the event stream, and so reach back before the first look.
// Redis keeps no record of waiting ages, so those are known only for the times at which someone has looked.
type history struct {
	// usedAt belongs to histories.
	usedAt time.Time

	// reading is held while the meter reads, so that no event is counted twice.
	reading sync.Mutex
	meter   health.Meter

	mu        sync.Mutex
	intervals [barCount]interval
}

// An interval is what one bar stands for.
type interval struct {
	// number counts the intervals since 1970.
	number int64
	// counts has the events of as much of the interval as is covered.
	counts  health.Rates
	covered time.Duration
	// longestWait counts only if hasWait.
	longestWait time.Duration
	hasWait     bool
}

func numberOf(t time.Time) int64 { return t.UnixMilli() / barSpan.Milliseconds() }

// at gives the interval with that number, in place of the one that has left the chart.
func (h *history) at(number int64) *interval {
	i := &h.intervals[number%barCount]
	if i.number > number {
		return &interval{}
	}
	if i.number < number {
		*i = interval{number: number}
	}
	return i
}

func (h *history) noteWait(now time.Time, wait time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := h.at(numberOf(now))
	i.longestWait = max(i.longestWait, wait)
	i.hasWait = true
}

// update reads the events since the last time.
func (h *history) update(ctx context.Context, s *store.Store) error {
	h.reading.Lock()
	defer h.reading.Unlock()
	activity, err := h.meter.Read(ctx, s, chartSpan, chartEvents)
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	// The bars go by our clock, from which that of Redis may differ.
	skew := time.Since(activity.To)
	for from, to := activity.From.Add(skew), activity.To.Add(skew); from.Before(to); {
		end := from.Truncate(barSpan).Add(barSpan)
		h.at(numberOf(from)).covered += min(end.Sub(from), to.Sub(from))
		from = end
	}
	for _, event := range activity.Events {
		h.at(numberOf(event.Time.Add(skew))).counts.Count(event.Name, 1)
	}
	return nil
}

// A chart is drawn by its template, 100 units high.
type chart struct {
	Title, Class string
	// Latest and Peak are values with their unit.
	Latest, Peak string
	Bars         []bar
}

type bar struct {
	X         int64
	Y, Height float64
	Label     string
}

func (h *history) charts() []chart {
	perSecond := func(value float64) string { return rate(value) + "/s" }
	seconds := func(value float64) string { return words.Brief(time.Duration(value * float64(time.Second))) }
	return []chart{
		h.chart("Completed", "completed", perSecond, func(i *interval) (float64, bool) { return i.perSecond(i.counts.Completed) }),
		h.chart("Failed", "failed", perSecond, func(i *interval) (float64, bool) { return i.perSecond(i.counts.Failed) }),
		h.chart("Longest wait", "waiting", seconds, func(i *interval) (float64, bool) { return i.longestWait.Seconds(), i.hasWait }),
	}
}

func (i *interval) perSecond(count float64) (value float64, isKnown bool) {
	// The first moments of an interval, with a job or two, would make a spike.
	const enoughJobs = 20
	return count / i.covered.Seconds(), i.covered >= barSpan/2 || i.covered > 0 && i.counts.Completed+i.counts.Failed >= enoughJobs
}

func (h *history) chart(title, class string, show func(float64) string, valueOf func(*interval) (float64, bool)) chart {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := chart{Title: title, Class: class, Latest: "–"}
	first, peak := numberOf(time.Now())-barCount+1, 0.0
	for x := range barCount {
		value, isKnown := valueOf(h.at(first + x))
		if !isKnown {
			continue
		}
		start := time.UnixMilli((first + x) * barSpan.Milliseconds())
		c.Latest = show(value)
		c.Bars = append(c.Bars, bar{X: x, Height: value, Label: fmt.Sprintf("%s at %s UTC", c.Latest, start.UTC().Format(time.TimeOnly))})
		peak = max(peak, value)
	}
	c.Peak = show(peak)
	for i := range c.Bars {
		// A zero gets a thin bar, which tells it from a time that is not known. Less than one a second, or one second, stays low.
		b := &c.Bars[i]
		b.Height = 1.5 + float64(int(985*b.Height/max(peak, 1)))/10
		b.Y = 100 - b.Height
	}
	return c
}
