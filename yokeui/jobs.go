package yokeui

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/yoke/yoke/internal/search"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/wire"
	"github.com/yoke/yoke/internal/words"
)

const (
	pageSize = 50
	// searchStepTime is how long one request searches. The page's script asks for the next step.
	searchStepTime = 250 * time.Millisecond
	// glanceTime is how long the page of failures reads at first, and countTime how long a count of all may take.
	glanceTime = 120 * time.Millisecond
	countTime  = 20 * time.Second
)

// A jobRow is a job in a table.
type jobRow struct {
	ID, Link, Name, State, Group, Reason string
	Attempts, MaxAttempts                int
	Data                                 formatted
	// At is when the job finished, is due, or else was last claimed or added.
	At time.Time
	// Worker is empty for an active job that has stalled.
	Worker string
}

// RunningFor is for an active job.
func (j jobRow) RunningFor() time.Duration { return time.Since(j.At) }

func (r *request) rowOf(m *search.Match) jobRow {
	options, _ := wire.ParseOptions(m.Opts) // A row can do without them.
	row := jobRow{
		ID: m.ID, Link: r.link("job", "id", m.ID), Name: clip(200, m.Name), State: m.State(), Group: m.Group, Reason: clip(200, m.FailedReason),
		Attempts: int(m.Made), MaxAttempts: max(1, int(options.Attempts)),
		Data: r.payloads.preview(m.Data), At: search.TimeOf(&m.Record), Worker: m.Worker(),
	}
	if m.Data == "" && m.DataSize > 0 {
		row.Data = note(byteSize(m.DataSize))
	}
	if m.Container == store.Delayed {
		row.At = m.Due().Time()
	}
	return row
}

// A button is a link to a change or to a view.
type button struct {
	Label, Link string
	Count       int
	IsCurrent   bool
}

type jobsPage struct {
	timedSearch
	Form             filterForm
	CanSearchPayload bool
	// Mistake says what is wrong with the form.
	Mistake         string
	States, Actions []button
	Rows            []jobRow
	IsNarrow        bool
	// Next is the URL of what follows, if anything does.
	Next string
}

func (r *request) jobs(ctx context.Context) error {
	form := r.filterForm()
	page := jobsPage{Form: form, CanSearchPayload: !r.payloads.isHidden}
	all := button{Label: "all", Link: r.link("jobs", form.With("state", "")...), IsCurrent: form.State == ""}
	for state, count := range r.header.Counts.All() {
		all.Count += count
		page.States = append(page.States, button{string(state), r.link("jobs", form.With("state", string(state))...), count, form.State == string(state)})
	}
	page.States = slices.Insert(page.States, 0, all)
	s, err := r.newSearch(form)
	if err != nil {
		page.Mistake = badRequest(err).Error()
		r.renderStatus(http.StatusBadRequest, "jobs", "Jobs", page)
		return nil
	}
	page.IsNarrow = s.Filter.IsNarrow()
	for _, action := range []store.Action{store.Retry, store.Promote, store.Cancel, store.Remove} {
		if r.cfg.AllowChanges && (search.Change{Action: action}).Check(&s.Filter) == nil {
			page.Actions = append(page.Actions, button{Label: words.Capitalized(string(action)), Link: r.link("change", form.With("action", string(action))...)})
		}
	}

	searchCtx, end := page.limit(ctx, s, searchStepTime)
	cursor, err := r.fillRows(searchCtx, s, &page)
	if err := end(err); err != nil {
		return err
	}
	if page.IsCut || cursor != "" {
		page.Next = r.link("jobs", form.With("cursor", cmp.Or(cursor, page.Cursor))...)
	}
	return r.render("jobs", "Jobs", page)
}

// fillRows returns a cursor if the page is full, and more jobs match.
func (r *request) fillRows(ctx context.Context, s *search.Search, page *jobsPage) (cursor string, err error) {
	for m, err := range s.Matches(ctx, search.Brief) {
		if err != nil {
			return "", err
		}
		if len(page.Rows) == pageSize {
			return cursor, nil
		}
		page.Rows = append(page.Rows, r.rowOf(&m))
		cursor = m.Cursor()
	}
	return "", nil
}

type failureRow struct {
	search.Failure
	// Jobs and Retry are links, and are empty for the row that sums up the rare reasons.
	Jobs, Retry string
}

type failuresPage struct {
	timedSearch
	Form filterForm
	Rows []failureRow
	// Counted is the sum of all rows, of which Omitted are too rare to be shown.
	Counted, Omitted int
	// CountAll is a link, unless this already was the longest count.
	CountAll string
}

func (r *request) failures(ctx context.Context) error {
	form := r.filterForm()
	form.State = store.Failed
	s, err := r.newSearch(form)
	if err != nil {
		return badRequest(err)
	}
	page := failuresPage{Form: form}
	limit := countTime
	if !r.params.Has("all") {
		limit = glanceTime
		page.CountAll = r.link("failures", form.With("all", "1")...)
	}
	searchCtx, end := page.limit(ctx, s, limit)
	failures, err := s.Failures(searchCtx)
	if err := end(err); err != nil {
		return err
	}
	for i, failure := range failures {
		page.Counted += failure.Count
		if i >= mostRows {
			page.Omitted += failure.Count
			continue
		}
		row := failureRow{Failure: failure}
		if failure.Pattern != "" {
			row.Jobs = r.link("jobs", form.With("pattern", failure.Pattern)...)
			row.Retry = r.link("change", form.With("action", string(store.Retry), "pattern", failure.Pattern)...)
		}
		page.Rows = append(page.Rows, row)
	}
	return r.render("failures", "Failures", page)
}
