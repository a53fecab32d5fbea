package yokeui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/health"
	"github.com/yoke/yoke/internal/search"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/words"
)

// A table shows at most mostRows, picked out of at most mostRead.
const (
	mostRows = 200
	mostRead = 5000
)

type summaryPage struct {
	Findings         findings
	Charts           []chart
	CanSearchPayload bool
}

func (r *request) summary(ctx context.Context) error {
	var all []finding
	// Only a look at all queues can tell that this one is where jobs are stranded.
	if result := r.latestSurvey(ctx, 0); result != nil && r.only == nil {
		for _, q := range result.queues {
			for _, check := range q.Findings {
				if q.FullName() == r.queue.String() && check.Name == "stranded" {
					all = append(all, finding{Check: check})
				}
			}
		}
	}
	for _, check := range health.ExamineOne(ctx, r.store, r.maxWait(), "") {
		all = append(all, finding{Check: check})
	}
	page := summaryPage{Findings: sortFindings(all), CanSearchPayload: !r.payloads.isHidden}
	stats, err := r.queue.Stats(ctx)
	h := r.histories.of(r.store.Queue)
	if err == nil {
		h.noteWait(time.Now(), stats.OldestWaiting)
		err = h.update(ctx, r.store)
	}
	// The findings say which key is damaged.
	if err != nil && !errors.Is(err, yoke.ErrDamaged) {
		return err
	}
	page.Charts = h.charts()
	return r.render("summary", r.header.Name, page)
}

type workersPage struct {
	Running []jobRow
	Workers []yoke.WorkerInfo
	// AreHidden says that the server does not list its connections.
	AreHidden bool
}

func (r *request) workers(ctx context.Context) error {
	var page workersPage
	// The active list is in the order of the claims, so those that have run longest come first.
	running := search.Search{Store: r.store, Filter: search.Filter{States: []string{store.Active}}}
	for m, err := range running.Matches(ctx, search.Brief) {
		if err != nil {
			return err
		}
		page.Running = append(page.Running, r.rowOf(&m))
		if len(page.Running) == mostRows {
			break
		}
	}
	workers, err := r.queue.Workers(ctx)
	page.AreHidden = errors.Is(err, yoke.ErrUnsupported)
	if err != nil && !page.AreHidden {
		return err
	}
	slices.SortFunc(workers, func(a, b yoke.WorkerInfo) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Addr, b.Addr))
	})
	page.Workers = workers[:min(len(workers), mostRead)]
	return r.render("workers", "Workers", page)
}

type groupsPage struct {
	Key    string
	Groups []yoke.GroupInfo
	// Read is how many of the Total the table was picked from. Unfiled jobs are in no group yet.
	Read, Total, Unfiled int
	AreOn                bool
}

func (r *request) groups(ctx context.Context) error {
	summary, err := r.store.GroupSummary(ctx)
	if err != nil {
		return err
	}
	page := groupsPage{Key: r.params.Get("key"), Total: summary.Groups, AreOn: summary.Rules != nil}
	page.Unfiled, err = r.store.InboxSize(ctx)
	if err == nil {
		page.Groups, err = r.readGroups(ctx, page.Key)
	}
	if err != nil {
		return err
	}
	// The groups that need someone come first, and then the busiest.
	isStopped := func(g yoke.GroupInfo) int { return map[bool]int{true: 1}[g.HaltedBy != "" || g.Paused] }
	slices.SortFunc(page.Groups, func(a, b yoke.GroupInfo) int {
		return cmp.Or(cmp.Compare(isStopped(b), isStopped(a)), cmp.Compare(b.Waiting+b.Active, a.Waiting+a.Active), cmp.Compare(a.Key, b.Key))
	})
	page.Read = len(page.Groups)
	page.Groups = page.Groups[:min(page.Read, mostRows)]
	return r.render("groups", "Groups", page)
}

// readGroups gives the group with that key, or with none, the first mostRead.
func (r *request) readGroups(ctx context.Context, key string) (groups []yoke.GroupInfo, err error) {
	if key != "" {
		group, err := r.queue.Group(ctx, key)
		return []yoke.GroupInfo{group}, err
	}
	for group, err := range r.queue.Groups(ctx) {
		if err != nil || len(groups) == mostRead {
			return groups, err
		}
		groups = append(groups, group)
	}
	return groups, nil
}

type schedulerRow struct {
	ID, Name, Schedule string
	Next               time.Time
	Iterations         int
	Data               formatted
}

func (r *request) schedulers(ctx context.Context) error {
	var rows []schedulerRow
	for s, err := range r.queue.Schedulers(ctx) {
		if err != nil && s.Next.IsZero() {
			return err
		}
		schedule := words.Schedule(s.Schedule.Every, s.Schedule.Pattern, s.Schedule.TimeZone)
		rows = append(rows, schedulerRow{s.ID, s.Name, schedule, s.Next, s.Iterations, r.payloads.preview(string(s.Data))})
		if len(rows) == mostRows {
			break
		}
	}
	return r.render("schedulers", "Schedulers", rows)
}
