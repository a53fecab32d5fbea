package yoke

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/wire"
)

// MaxFlowSize is the most jobs that one call can add as a flow. Redis serves nobody
// else meanwhile, so add a great many children in parts, with [Job.AddChildren].
const MaxFlowSize = 50_000

// Flow is a job, in the queue of any contract, with the jobs that must complete before it runs.
type Flow struct {
	terms    *terms
	name     string
	data     any
	options  []JobOption
	children []Flow
}

// Flow returns job as a node of a flow, with the contract's defaults and checks.
func (c Contract[T]) Flow(job BulkJob[T], children ...Flow) Flow {
	return Flow{c.terms, job.Name, &job.Data, job.Options, children}
}

// AddFlow adds job and all its descendants, or if any is refused, none. The job waits until its children have completed.
//
// The results are in the order of the source: each job comes before its children. A job
// without a [JobID] gets a UUID. If a job is [Skipped], so are its descendants.
func (q *Queue[T]) AddFlow(ctx context.Context, job BulkJob[T], children ...Flow) ([]AddResult, error) {
	return q.addFlows(ctx, nil, []Flow{q.Contract().Flow(job, children...)})
}

// AddChildren gives a job more children, all or none, with results as [Queue.AddFlow] has them.
// A handler then calls [Job.WaitForChildren].
func (j *Job[T]) AddChildren(ctx context.Context, children ...Flow) ([]AddResult, error) {
	if j.origin.client == nil {
		return nil, errDetachedJob
	}
	return j.origin.client.addFlows(ctx, new(j.Ref()), children)
}

// node is a Flow in a flattened tree. parent is an index, or -1.
type node struct {
	*Flow
	parent, depth int
}

func flatten(nodes []node, flows []Flow, parent, depth int) []node {
	for i := 0; i < len(flows) && len(nodes) <= MaxFlowSize; i++ {
		nodes = append(nodes, node{&flows[i], parent, depth})
		nodes = flatten(nodes, flows[i].children, len(nodes)-1, depth+1)
	}
	return nodes
}

func (c *client) addFlows(ctx context.Context, parent *JobRef, flows []Flow) ([]AddResult, error) {
	nodes := flatten(nil, flows, -1, 0)
	adds := make([]Addition, len(nodes))
	for i, n := range nodes {
		if adds[i].Name = n.name; n.terms != nil {
			adds[i].Queue = n.terms.queue.String()
			c.watcher.Opened(n.terms.queue, false)
		}
	}
	err := c.aroundAdd(ctx, adds, func(ctx context.Context) error {
		jobs := c.prepareFlow(nodes, parent, adds)
		if err := refuseAll(adds); err != nil || len(jobs) == 0 {
			return err
		}
		stored, err := c.addByLevel(ctx, nodes, jobs)
		if slices.ContainsFunc(stored, func(a store.Added) bool { return a.Outcome.Refused() }) {
			for i := range stored {
				adds[i].Result = resultOf(stored[i])
			}
			return refuseAll(adds)
		}
		recordAdds(adds, stored, len(jobs), err)
		return bulkError(adds)
	})
	return resultsOf(adds, err), c.fail("add flow", err)
}

// addByLevel stores the jobs one level after another, as BullMQ does, which decides the order in which they run.
func (c *client) addByLevel(ctx context.Context, nodes []node, jobs []wire.NewJob) ([]store.Added, error) {
	order := make([]int, len(nodes))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return nodes[a].depth - nodes[b].depth })
	byLevel := make([]wire.NewJob, len(jobs))
	for i, index := range order {
		byLevel[i] = jobs[index]
	}
	stored, err := c.store.AddTree(ctx, byLevel)
	results := make([]store.Added, len(stored))
	for i, added := range stored {
		results[order[i]] = added
	}
	return results, err
}

// prepareFlow leaves what is wrong with a node in its Addition.
func (c *client) prepareFlow(nodes []node, root *JobRef, adds []Addition) []wire.NewJob {
	if len(nodes) > MaxFlowSize {
		adds[0].Result.Err = &invalidJobError{fmt.Errorf("a flow may have at most %d jobs: add the rest with Job.AddChildren", MaxFlowSize)}
		return nil
	}
	jobs, seen := make([]wire.NewJob, len(nodes)), map[JobRef]bool{}
	for i, n := range nodes {
		parent := root
		if n.parent >= 0 {
			parent = &JobRef{adds[n.parent].Queue, jobs[n.parent].ID}
		}
		var err error
		jobs[i], err = c.prepareNode(n.Flow, parent, adds[i].TraceContext)
		if ref := (JobRef{adds[i].Queue, jobs[i].ID}); err == nil && seen[ref] {
			err = &invalidJobError{fmt.Errorf("the id %q stands twice in the flow", ref.ID)}
		} else {
			seen[ref] = true
		}
		adds[i].Result.Err = err
	}
	return jobs
}

func (c *client) prepareNode(f *Flow, parent *JobRef, traceContext string) (wire.NewJob, error) {
	if f.terms == nil {
		return wire.NewJob{}, &invalidJobError{errZeroContract}
	}
	spec, data, err := f.terms.prepare(f.name, f.data, f.options)
	if err != nil {
		return wire.NewJob{}, err
	}
	if err := checkNode(spec, parent != nil, len(f.children) > 0); err != nil {
		return wire.NewJob{}, &invalidJobError{err}
	}
	if parent != nil {
		spec.Parent = &wire.ParentOption{ID: wire.Text(parent.ID), Queue: parent.Queue}
	} else if spec.Parent != nil {
		err = c.reaches(spec.Parent.Queue)
	}
	spec.trace(traceContext)
	place := spec.place()
	place.Queue, place.HasChildren = f.terms.queue.Base(), len(f.children) > 0
	job := wire.NewJob{ID: string(spec.JobID), Name: f.name, Data: data, Opts: wire.JSON(&spec.Options), Placement: place}
	if job.ID == "" {
		job.ID = uuid.NewString()
	}
	return job, errors.Join(err, c.reaches(f.terms.queue.String()))
}

func checkNode(spec *jobSpec, hasParent, hasChildren bool) error {
	switch {
	case spec.Deduplication != nil && (hasParent || hasChildren):
		return errors.New("option Deduplicate cannot be used on a job with a parent or children: use JobID with OnDuplicate")
	case hasParent && spec.Parent != nil:
		return errors.New("option ChildOf cannot be used on a job that has a parent in the flow")
	case strings.Contains(string(spec.JobID), ":"):
		return fmt.Errorf("%w %q: in a flow an id cannot contain a colon, or BullMQ could not remove the job: use %q",
			ErrInvalidJobID, spec.JobID, strings.ReplaceAll(string(spec.JobID), ":", "-"))
	}
	return nil
}

// reaches refuses a queue that no script can write to along with this one.
func (c *client) reaches(queue string) error {
	other, _ := keys.Parse(queue)
	if err := c.store.Reaches(other); err != nil {
		return &invalidJobError{err}
	}
	return nil
}
