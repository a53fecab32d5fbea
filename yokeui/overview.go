package yokeui

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/yoke/yoke/internal/health"
)

// overviewPatience is how long the overview waits for a survey before it shows the previous one.
const overviewPatience = 150 * time.Millisecond

// A finding is a check that is not OK. Queue is empty for the server's, and on a queue's own page.
type finding struct {
	health.Check
	Queue string
}

// Command is that with which the fix ends, if it does, and Advice is the rest.
func (f finding) Command() string {
	if _, arguments, ok := strings.Cut(f.Fix, ": yoke "); ok && !strings.Contains(arguments, "; ") {
		return "yoke " + arguments
	}
	return ""
}

func (f finding) Advice() string { return strings.TrimSuffix(f.Fix, f.Command()) }

// findings are sorted for a page.
type findings struct {
	// First are the gravest problems, and More the others.
	First, More, Advice, Unknown []finding
}

func sortFindings(all []finding) (sorted findings) {
	const shownProblems = 3
	// Stranded jobs come first, since nothing else would ever show them.
	rank := func(f finding) int { return map[string]int{"stranded": -2, "eviction": -1}[f.Name] }
	slices.SortStableFunc(all, func(a, b finding) int { return cmp.Compare(rank(a), rank(b)) })
	for _, f := range all {
		switch {
		case f.Status == health.Problem && len(sorted.First) < shownProblems:
			sorted.First = append(sorted.First, f)
		case f.Status == health.Problem:
			sorted.More = append(sorted.More, f)
		case f.Status == health.Warning:
			sorted.Advice = append(sorted.Advice, f)
		case f.Status == health.Unknown:
			sorted.Unknown = append(sorted.Unknown, f)
		}
	}
	return sorted
}

type overviewPage struct {
	IsLoading bool
	At        time.Time
	Findings  findings
	Queues    []queueRow
	// These are the sums of all queues.
	Ready, Active, Failed int
	Rates                 health.Rates
}

// IsStale says that the figures are from before a time in which nobody looked.
func (p overviewPage) IsStale() bool { return time.Since(p.At) > 30*time.Second }

func (r *request) overview(ctx context.Context) error {
	result := r.latestSurvey(ctx, overviewPatience)
	if result == nil {
		return r.render("overview", "Queues", overviewPage{IsLoading: true})
	}
	if result.err != nil {
		return result.err
	}
	page := overviewPage{At: result.at, Queues: result.queues}
	var all []finding
	for _, check := range result.server {
		all = append(all, finding{Check: check})
	}
	for _, q := range result.queues {
		for _, check := range q.Findings {
			all = append(all, finding{check, q.FullName()})
		}
		page.Ready += q.Ready
		page.Active += q.Active
		page.Failed += q.Failed
		page.Rates.Completed += q.Rates.Completed
		page.Rates.Failed += q.Rates.Failed
	}
	page.Findings = sortFindings(all)
	return r.render("overview", "Queues", page)
}
