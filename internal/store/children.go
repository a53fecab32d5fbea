package store

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/yoke/yoke/internal/keys"
)

// ChildSet is one of the records that a parent keeps of its children.
type ChildSet string

// The sets. BullMQ keeps the children whose failure is ignored under "failed".
const (
	PendingSet   ChildSet = "dependencies"
	CompletedSet ChildSet = "processed"
	IgnoredSet   ChildSet = "failed"
	FailedSet    ChildSet = "unsuccessful"
)

// ChildSets lists them all.
var ChildSets = []ChildSet{PendingSet, CompletedSet, IgnoredSet, FailedSet}

// Child is an entry of a ChildSet.
type Child struct {
	Queue keys.Queue
	ID    string
	// Value is a return value in CompletedSet, and a reason in IgnoredSet.
	Value string

	locked, hasChildren, finished bool
}

// ChildCounts gives the sizes of a job's ChildSets.
func (s *Store) ChildCounts(ctx context.Context, id string) (map[ChildSet]int, error) {
	args := []any{"childCounts", id}
	for _, set := range ChildSets {
		args = append(args, string(set))
	}
	answer, err := s.read(ctx, args...)
	counts := map[ChildSet]int{}
	for _, set := range ChildSets {
		counts[set] = answer.int()
	}
	if err == nil && !answer.bool() {
		err = ErrNotFound
	}
	return counts, err
}

// Children lists one set of a job, each child once, in no order.
func (s *Store) Children(ctx context.Context, id string, set ChildSet) iter.Seq2[Child, error] {
	return s.children(ctx, id, set, false)
}

func (s *Store) children(ctx context.Context, id string, set ChildSet, probe bool) iter.Seq2[Child, error] {
	return func(yield func(Child, error) bool) {
		seen := map[string]bool{} // A scan may repeat itself.
		for cursor := "0"; ; {
			answer, err := s.read(ctx, "children", id, string(set), cursor, probe)
			if err != nil {
				yield(Child{}, err)
				return
			}
			for cursor = answer.text(); answer.more(); {
				base := answer.text()
				child := Child{ID: answer.text(), Value: answer.text()}
				child.Queue, _ = keys.Parse(strings.TrimSuffix(base, ":"))
				if probe {
					child.locked, child.hasChildren, child.finished = answer.bool(), answer.bool(), answer.bool()
				}
				if key := base + child.ID; !seen[key] {
					if seen[key] = true; !yield(child, nil) {
						return
					}
				}
			}
			if cursor == "0" {
				return
			}
		}
	}
}

// ErrNotAChild refuses to detach a job that no parent waits for.
var ErrNotAChild = errors.New("no parent is waiting for it")

// Detach frees a pending child from its parent.
func (s *Store) Detach(ctx context.Context, id string) error {
	answer, err := s.write(ctx, detachScript, id)
	code := answer.text()
	if code == "unattached" {
		return ErrNotAChild
	}
	return errors.Join(refusal(code, &answer), err)
}

// descendants lists what is below a job in the given sets, each child before its parent.
func (s *Store) descendants(ctx context.Context, id string, sets []ChildSet, seen map[string]bool) ([]Child, error) {
	var below []Child
	for _, set := range sets {
		for child, err := range s.children(ctx, id, set, true) {
			if err != nil {
				return nil, err
			}
			if key := child.Queue.Job(child.ID); child.hasChildren && !seen[key] {
				seen[key] = true // Other clients can make a job its own ancestor.
				home, err := s.Open(child.Queue)
				if err != nil {
					return nil, err
				}
				deeper, err := home.descendants(ctx, child.ID, sets, seen)
				if err != nil {
					return nil, err
				}
				below = append(below, deeper...)
			}
			below = append(below, child)
		}
	}
	return below, nil
}

// RemoveTree removes a job and its descendants, unless one of them is running.
//
// It works upward in bounded steps. The children stay on their parents' books
// meanwhile, so that no parent becomes ready and runs without them.
func (s *Store) RemoveTree(ctx context.Context, id string) error {
	root := []Child{{Queue: s.Queue, ID: id}}
	codes, err := s.remove(ctx, "leaf", root)
	if err != nil || codes[0] != "children" {
		return errors.Join(codes.verdict(), err)
	}
	below, err := s.descendants(ctx, id, ChildSets, map[string]bool{})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(below, func(c Child) bool { return c.locked }) {
		return ErrDescendantActive
	}
	for step := range slices.Chunk(below, removeStep) {
		if codes, err = s.remove(ctx, "descendant", step); err != nil {
			return err
		} else if slices.Contains(codes, "locked") {
			return ErrDescendantActive
		}
	}
	return s.RemoveAlone(ctx, id)
}

// ErrDescendantActive refuses to remove a tree in which a job is running.
var ErrDescendantActive = errors.New("one of its descendants is running: try again when that has finished")

// RemoveAlone removes a job and leaves its children.
func (s *Store) RemoveAlone(ctx context.Context, id string) error {
	codes, err := s.remove(ctx, "job", []Child{{Queue: s.Queue, ID: id}})
	return errors.Join(codes.verdict(), err)
}

// RemovePendingChildren removes the descendants that have neither started nor failed, and counts them.
func (s *Store) RemovePendingChildren(ctx context.Context, id string) (int, error) {
	if _, err := s.ChildCounts(ctx, id); err != nil {
		return 0, err
	}
	below, err := s.descendants(ctx, id, []ChildSet{PendingSet}, map[string]bool{})
	if err != nil {
		return 0, err
	}
	// Downward, so that removing a child releases no parent that is itself to go.
	slices.Reverse(below)
	removed, err := s.RemovePending(ctx, below)
	return len(slices.DeleteFunc(removed, func(ok bool) bool { return !ok })), err
}

// RemovePending removes those of jobs that have yet to be claimed, and says for each whether it did.
func (s *Store) RemovePending(ctx context.Context, jobs []Child) ([]bool, error) {
	removed := make([]bool, 0, len(jobs))
	for step := range slices.Chunk(jobs, removeStep) {
		codes, err := s.remove(ctx, "pending", step)
		if err != nil {
			return removed, err
		}
		for _, code := range codes {
			removed = append(removed, code == "ok")
		}
	}
	return removed, nil
}

const removeStep = 100

func (s *Store) remove(ctx context.Context, mode string, jobs []Child) (reply, error) {
	args := []any{mode}
	for _, job := range jobs {
		args = append(args, job.Queue.Base(), job.ID)
	}
	return s.write(ctx, removeScript, args...)
}
