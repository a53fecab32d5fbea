package yokeui

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/yoke/yoke/internal/search"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/wire"
	"github.com/yoke/yoke/internal/words"
)

// A job's page shows the last so many of its log lines, attempts and events, and so many bytes of each text.
const (
	mostLogLines = 200
	mostAttempts = 20
	mostMoments  = 40
	longestText  = 8 << 10
	// timelineEvents is how many of the queue's events are looked through for the job's.
	timelineEvents = 10_000
)

type jobPage struct {
	jobRow
	Record                          *wire.Record
	Data, Result, Progress, Options formatted
	// Download is the link to the whole data, if that may be seen.
	Download string
	Actions  []button
	Steps    []step
	Attempts []attempt
	Logs     []string
	Timeline []moment
	Flow     *flowNode
	// IsLive has the page renew itself.
	IsLive bool
}

type step struct {
	Name   string
	Result formatted
}

type attempt struct {
	Number int
	Trace  string
}

// A moment is an entry of the timeline. Since is the time from the one before.
type moment struct {
	Name  string
	At    time.Time
	Since time.Duration
}

// findJob gives nil if there is no job with that id.
func findJob(ctx context.Context, s *store.Store, id string, detail search.Detail) (*search.Match, error) {
	if id == "" {
		return nil, nil
	}
	for m, err := range (&search.Search{Store: s, Filter: search.Filter{ID: id}}).Matches(ctx, detail) {
		return &m, err
	}
	return nil, nil
}

func (r *request) mustFindJob(ctx context.Context, id string, detail search.Detail) (*search.Match, error) {
	m, err := findJob(ctx, r.store, id, detail)
	if m == nil {
		err = refusal{http.StatusNotFound, fmt.Sprintf("There is no job %q. It may have been removed, or not kept once it had finished.", id)}
	}
	return m, err
}

func (r *request) job(ctx context.Context) error {
	m, err := r.mustFindJob(ctx, r.params.Get("id"), search.Whole)
	if err != nil {
		return err
	}
	page := jobPage{
		jobRow: r.rowOf(m), Record: &m.Record, Actions: r.jobActions(m), IsLive: m.FinishedOn == 0 && m.DataSize < longestPayload,
		Data: r.payloads.format(m.Data), Result: r.payloads.format(m.ReturnValue), Progress: r.payloads.format(m.Progress),
		Options: payloadPolicy{}.format(m.Opts),
	}
	page.Reason = clip(longestText, m.FailedReason)
	if r.payloads.isOpen() {
		page.Download = r.link("data", "id", m.ID)
	}
	names := slices.Sorted(maps.Keys(m.Steps))
	for _, name := range names[:min(len(names), mostRows)] {
		page.Steps = append(page.Steps, step{name, r.payloads.preview(m.Steps[name])})
	}
	traces := m.Traces()
	for i := len(traces) - 1; i >= max(0, len(traces)-mostAttempts); i-- {
		page.Attempts = append(page.Attempts, attempt{i + 1, clip(longestText, traces[i])})
	}
	page.Logs, err = r.store.LastLogs(ctx, m.ID, mostLogLines)
	if err == nil {
		page.Timeline, err = r.timeline(ctx, m)
	}
	if err == nil {
		page.Flow, err = r.flow(ctx, m)
	}
	if err != nil {
		return err
	}
	return r.render("job", "Job "+clip(60, m.ID), page)
}

func (r *request) jobActions(m *search.Match) (actions []button) {
	for _, action := range []store.Action{store.Retry, store.Promote, store.Cancel, store.Remove} {
		possible, _ := search.StatesFor(action)
		applies := slices.Contains(possible, m.State()) || m.Container == store.Nowhere && (action == store.Retry || action == store.Remove)
		if r.cfg.AllowChanges && applies && (action != store.Remove || m.Token == "") {
			actions = append(actions, button{Label: words.Capitalized(string(action)), Link: r.link("change", "action", string(action), "job", m.ID)})
		}
	}
	return actions
}

// timeline gives the job's events, as far as the stream still has them. The job itself fills in for the others.
func (r *request) timeline(ctx context.Context, m *search.Match) ([]moment, error) {
	// A Node client writes times by its own clock.
	const slack = 2 * time.Second
	end := time.Now()
	if m.FinishedOn != 0 {
		end = m.FinishedOn.Time()
	}
	events, _, err := r.store.EventNames(ctx, m.Timestamp.Time().Add(-slack), end.Add(slack), timelineEvents, m.ID)
	var moments []moment
	for _, event := range events {
		if event.Name != "progress" {
			moments = append(moments, moment{Name: event.Name, At: event.Time})
		}
		// What is older belongs to an earlier job with this id.
		if event.Name == "added" || len(moments) == mostMoments {
			break
		}
	}
	slices.Reverse(moments)
	for _, known := range []moment{{Name: "added", At: m.Timestamp.Time()}, {Name: store.Active, At: m.ProcessedOn.Time()}, {Name: m.State(), At: m.FinishedOn.Time()}} {
		if !known.At.IsZero() && !slices.ContainsFunc(moments, func(other moment) bool { return other.Name == known.Name }) {
			moments = append(moments, known)
		}
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return a.At.Compare(b.At) })
	for i := 1; i < len(moments); i++ {
		moments[i].Since = moments[i].At.Sub(moments[i-1].At)
	}
	return moments, err
}

// download serves a job's data as it is stored.
func (r *request) download(ctx context.Context) error {
	if !r.payloads.isOpen() {
		return refusal{http.StatusForbidden, "Payloads are hidden or redacted on this dashboard, so they cannot be downloaded."}
	}
	m, err := r.mustFindJob(ctx, r.params.Get("id"), search.Whole)
	if err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "application/json")
	r.w.Header().Set("Content-Disposition", `attachment; filename="data.json"`)
	_, _ = io.WriteString(r.w, m.Data) // The client has gone.
	return nil
}
