package yokeui

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/search"
	"github.com/yoke/yoke/internal/store"
)

// A tree shows at most mostNodes jobs, mostSiblings below one parent, and goes up by at most mostAncestors.
const (
	mostNodes     = 60
	mostSiblings  = 20
	mostAncestors = 10
)

// A flowNode is a job in the tree of a flow.
type flowNode struct {
	// Link is empty, and State says why, if the job cannot be read.
	ID, Name, State, Link string
	Queue                 keys.Queue
	IsCurrent             bool
	Children              []*flowNode
	// Omitted counts the children that are not shown.
	Omitted int

	store *store.Store
	match *search.Match
}

// flow gives the tree around a job, or nil if it is in no flow.
func (r *request) flow(ctx context.Context, m *search.Match) (*flowNode, error) {
	current := nodeOf(r.store, m)
	current.IsCurrent = true
	// The job and its ancestors are always shown. What room is left goes to the nearest jobs first.
	pending, root := []*flowNode{current}, current
	for len(pending) <= mostAncestors && root.match != nil {
		link := root.match.ParentField()
		queue, ok := keys.Parse(link.Queue)
		if !ok {
			break
		}
		parent, err := r.readNode(ctx, queue, string(link.ID))
		if err != nil {
			return nil, err
		}
		parent.Children = []*flowNode{root}
		root = parent
		pending = append(pending, parent)
	}
	for i := 0; i < len(pending); i++ {
		added, err := r.readChildren(ctx, pending[i], mostNodes-len(pending))
		if err != nil {
			return nil, err
		}
		pending = append(pending, added...)
	}
	if len(pending) == 1 {
		return nil, nil
	}
	return root, nil
}

func (r *request) readNode(ctx context.Context, queue keys.Queue, id string) (*flowNode, error) {
	node := &flowNode{ID: id, Queue: queue, State: "elsewhere"}
	s, err := store.Open(r.server, queue)
	if err != nil || !r.offers(queue) {
		return node, nil
	}
	m, err := findJob(ctx, s, id, search.Outline)
	if err != nil || m == nil {
		node.State = "removed"
		return node, err
	}
	return nodeOf(s, m), nil
}

func nodeOf(s *store.Store, m *search.Match) *flowNode {
	return &flowNode{
		ID: m.ID, Name: clip(200, m.Name), State: m.State(), Link: queueLink(s.Queue, "job", "id", m.ID), Queue: s.Queue, store: s, match: m,
	}
}

// readChildren gives a node up to room more children, those that have not completed first, and returns them.
func (r *request) readChildren(ctx context.Context, node *flowNode, room int) (added []*flowNode, err error) {
	if node.store == nil {
		return nil, nil
	}
	counts, err := node.store.ChildCounts(ctx, node.ID)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	room = min(room, mostSiblings)
	for _, set := range []store.ChildSet{store.FailedSet, store.PendingSet, store.IgnoredSet, store.CompletedSet} {
		node.Omitted += counts[set]
		if counts[set] == 0 || len(added) >= room {
			continue
		}
		for child, err := range node.store.Children(ctx, node.ID, set) {
			if err != nil {
				return nil, err
			}
			if len(added) >= room {
				break
			}
			if slices.ContainsFunc(node.Children, func(known *flowNode) bool { return known.Queue == child.Queue && known.ID == child.ID }) {
				continue
			}
			next, err := r.readNode(ctx, child.Queue, child.ID)
			if err != nil {
				return nil, err
			}
			if next.State == "removed" && set == store.CompletedSet {
				next.State = store.Completed
			}
			added = append(added, next)
			node.Children = append(node.Children, next)
		}
	}
	node.Omitted = max(0, node.Omitted-len(node.Children))
	slices.SortFunc(node.Children, func(a, b *flowNode) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
	})
	return added, nil
}
