// Package doctor examines every queue on a server, for the yoke command.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yoke/yoke/internal/health"
	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/transport"
	"github.com/yoke/yoke/internal/wire"
)

const (
	// largeSet is how many finished jobs are worth a word if nothing will delete them.
	largeSet = 5000
	// mostParents bounds the look for blocked parents in one queue, and quickParents does in a quick examination.
	mostParents, quickParents = 20_000, 100
)

// Report is what the doctor has found. It has only the checks that are not OK.
type Report struct {
	Server []health.Check `json:"server"`
	Queues []Queue        `json:"queues"`
}

// Queue is one queue in a Report.
type Queue struct {
	Prefix string `json:"prefix"`
	Name   string `json:"name"`
	// Workers is nil if it cannot be known.
	Workers  *int           `json:"workers"`
	Ready    int            `json:"ready"`
	Delayed  int            `json:"delayed"`
	Active   int            `json:"active"`
	Failed   int            `json:"failed"`
	Findings []health.Check `json:"findings"`
	// Restored counts the jobs that a repair has put back.
	Restored int `json:"restored,omitempty"`
	// Stats are zero if the queue's keys are damaged.
	Stats health.Stats `json:"-"`
}

// Count counts the findings of one status.
func (r *Report) Count(status health.Status) (n int) {
	all := slices.Clone(r.Server)
	for _, q := range r.Queues {
		all = append(all, q.Findings...)
	}
	for _, c := range all {
		if c.Status == status {
			n++
		}
	}
	return n
}

// Doctor examines one server.
type Doctor struct {
	Server *transport.Server
	// Contracts has the default job options of the queues that should exist.
	Contracts map[keys.Queue]string
	MaxWait   time.Duration
	// Deep has every job checked against the invariants, and Repair has those that are stranded put back.
	Deep, Repair bool
	// Quick looks at no more parents than a health check does.
	Quick bool
	// Progress hears what the doctor is doing.
	Progress func(status string)
}

// Examine finds the server's queues and examines them. It returns an error if it could not check.
func (d *Doctor) Examine(ctx context.Context) (*Report, error) {
	queues, err := store.Queues(ctx, d.Server, "", func(found int) { d.Progress(fmt.Sprintf("scanning: %d queues", found)) })
	if err != nil {
		return nil, err
	}
	return d.ExamineQueues(ctx, queues)
}

// ExamineQueues is Examine for queues that are known.
func (d *Doctor) ExamineQueues(ctx context.Context, queues []keys.Queue) (*Report, error) {
	queues = slices.Clone(queues)
	for queue := range d.Contracts {
		if !slices.Contains(queues, queue) {
			queues = append(queues, queue)
		}
	}
	slices.SortStableFunc(queues, func(a, b keys.Queue) int { return strings.Compare(a.Prefix, b.Prefix) })

	examiner := health.Examiner{Workers: health.FindWorkers(ctx, d.Server, ""), MaxWait: d.MaxWait, Parents: mostParents}
	if d.Quick {
		examiner.Parents = quickParents
	}
	report := &Report{Server: findings(health.CheckEviction(ctx, d.Server, "")), Queues: []Queue{}}
	if err := examiner.Workers.Err; err != nil {
		report.Server = append(report.Server, health.Check{Name: "workers", Status: health.Unknown, Detail: err.Error()})
	}
	stores, stats := make([]*store.Store, len(queues)), make([]health.Stats, len(queues))
	unread := make([]error, len(queues))
	// served has, by queue name, the queues in which a worker looks or should.
	served := map[string][]keys.Queue{}
	for queue := range examiner.Workers.Queues() {
		served[queue.Name] = append(served[queue.Name], queue)
	}
	for i, queue := range queues {
		d.Progress(fmt.Sprintf("examining queue %d of %d", i+1, len(queues)))
		var err error
		stores[i], err = store.Open(d.Server, queue)
		if err == nil {
			stats[i], err = health.Measure(ctx, stores[i])
		}
		if err != nil && !errors.Is(err, store.ErrDamaged) {
			return nil, fmt.Errorf("queue %q: %w", queue, err)
		}
		unread[i] = err
		_, wanted := d.Contracts[queue]
		if examiner.Workers.Count(queue) == 0 && (wanted || examiner.Workers.Err != nil && stats[i].Watched) {
			served[queue.Name] = append(served[queue.Name], queue)
		}
	}
	for i, s := range stores {
		var err error
		q := Queue{Prefix: s.Queue.Prefix, Name: s.Queue.Name}
		if damage := health.CheckKeys(ctx, s); damage.Status == health.Problem {
			q.Findings = []health.Check{damage}
		} else if unread[i] != nil {
			return nil, fmt.Errorf("queue %q: %w", s.Queue, unread[i])
		} else if q, err = d.examineFully(ctx, &examiner, s, &stats[i], served[s.Queue.Name]); err != nil {
			return nil, fmt.Errorf("queue %q: %w", s.Queue, err)
		}
		report.Queues = append(report.Queues, q)
	}
	return report, ctx.Err()
}

func (d *Doctor) examineQueue(ctx context.Context, e *health.Examiner, s *store.Store, stats *health.Stats, served []keys.Queue) Queue {
	q := Queue{Prefix: s.Queue.Prefix, Name: s.Queue.Name, Ready: stats.Ready(), Delayed: stats.Delayed, Active: stats.Active, Failed: stats.Failed, Stats: *stats}
	if e.Workers.Err == nil {
		q.Workers = new(e.Workers.Count(s.Queue))
	}
	if source, isTransit := strings.CutSuffix(s.Queue.String(), keys.TransitSuffix); isTransit && q.Ready+q.Delayed > 0 && e.Workers.Count(s.Queue) == 0 {
		q.Findings = []health.Check{{
			Name: "rescue", Status: health.Problem, Detail: fmt.Sprintf("%d jobs are on their way out of %q", q.Ready+q.Delayed, source),
			Fix: "unless a rescue is under way, run the one that was interrupted again",
		}}
		return q
	}
	var checks []health.Check
	if e.Workers.Unattended(s.Queue, stats) {
		for _, other := range likeliest(s.Queue, served) {
			checks = append(checks, health.Stranded(s.Queue, other, stats))
		}
	}
	stranded := len(checks) > 0
	for _, c := range e.Examine(ctx, s, stats, d.Contracts[s.Queue]) {
		// The server's findings say that workers are unknown, and stranded jobs are late as a matter of course.
		symptom := c.Name == "workers" || c.Name == "oldest-waiting" || c.Name == "overdue-delayed" || c.Name == "completions"
		if (c.Name != "workers" || c.Status != health.Unknown) && (!stranded || !symptom) {
			checks = append(checks, c)
		}
	}
	q.Findings = findings(append(checks, checkRetention(ctx, s, store.Completed, stats.Completed), checkRetention(ctx, s, store.Failed, stats.Failed))...)
	return q
}

// likeliest gives those of the served queues whose prefix is a parent or a child of the queue's, or failing that, all.
func likeliest(queue keys.Queue, served []keys.Queue) []keys.Queue {
	others := slices.DeleteFunc(slices.Clone(served), func(other keys.Queue) bool { return other == queue })
	slices.SortFunc(others, func(a, b keys.Queue) int { return strings.Compare(a.Prefix, b.Prefix) })
	related := slices.DeleteFunc(slices.Clone(others), func(other keys.Queue) bool {
		return !slices.Contains(other.Lookalikes(), queue) && !slices.Contains(queue.Lookalikes(), other)
	})
	if len(related) > 0 {
		return related
	}
	return others
}

func findings(checks ...health.Check) []health.Check {
	return slices.DeleteFunc(checks, func(c health.Check) bool { return c.Status == health.OK })
}

func checkRetention(ctx context.Context, s *store.Store, container string, size int) health.Check {
	check := health.Check{Name: "retention", Status: health.OK}
	if size < largeSet {
		return check
	}
	for newest, err := range s.Jobs(ctx, container, true) {
		if err != nil {
			return health.Check{Name: check.Name, Status: health.Unknown, Detail: err.Error()}
		}
		opts, _ := wire.ParseOptions(newest.Opts) // Options that cannot be read have no rule.
		rule, option := opts.KeepCompleted, "removeOnComplete"
		if container == store.Failed {
			rule = opts.KeepFailed
			option = "removeOnFail"
		}
		if rule.All() {
			check.Status = health.Warning
			check.Detail = fmt.Sprintf("%d %s jobs are kept, and the newest has no retention rule", size, container)
			check.Fix = fmt.Sprintf("set %s in the contract, unless the workers do, and delete the old ones with yoke clean", option)
		}
		break
	}
	return check
}
