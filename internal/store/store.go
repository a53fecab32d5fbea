// Package store offers the operations on one queue as typed calls. Each runs a script through package transport.
package store

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/scripts"
	"github.com/yoke/yoke/internal/transport"
	"github.com/yoke/yoke/internal/wire"
)

// Store is one queue on a server. It holds no goroutine and no connection while idle.
type Store struct {
	Server *transport.Server
	Queue  keys.Queue
	// Replicas, if set before the first call, must acknowledge every add.
	Replicas transport.Replicas
	// GroupRules, if set before the first call, are what claims and stall checks declare: see wire.GroupRules.
	GroupRules string

	target     transport.Target
	lastEnding atomic.Pointer[encodedEnding]
	// hasLargeJobs has claims read directly: see directRead.
	hasLargeJobs atomic.Bool
	contract     contractRecord
	notices      notices
	upkeep       upkeepCursors

	adds        transport.Batcher[wire.NewJob, Added]
	annotations transport.Batcher[Annotation, error]
	outcomes    transport.Batcher[*outcomeQuery, Outcome]
	upserts     transport.Batcher[*Upsert, string]
}

// Open does no I/O.
func Open(server *transport.Server, queue keys.Queue) (*Store, error) {
	if server.HasOwnSlots() && queue.HashTag() == "" {
		return nil, fmt.Errorf("yoke: a ClusterClient routes by slot also when no cluster is behind it, so the keys of queue %q must "+
			"share a slot: for Sentinel use redis.NewFailoverClient, or else %s", queue, hashTagAdvice)
	}
	if server.IsCluster() && queue.HashTag() == "" {
		return nil, fmt.Errorf("yoke: on Redis Cluster the keys of queue %q must share a slot: %s", queue, hashTagAdvice)
	}
	s := &Store{Server: server, Queue: queue}
	s.target = transport.Target{Server: server, Key: queue.Base(), ReceiptPrefix: queue.Receipt("")}
	setUpBatcher(s, &s.adds, s.addCall, s.parseAdded)
	setUpBatcher(s, &s.annotations, s.annotateCall, parseVerdicts)
	setUpBatcher(s, &s.outcomes, s.outcomesCall, parseOutcomes)
	setUpBatcher(s, &s.upserts, s.upsertCall, func(answer reply, _ []*Upsert) []string { return answer })
	return s, nil
}

// New is Open on the server of a go-redis client.
func New(rdb redis.UniversalClient, queue keys.Queue) (*Store, error) {
	server, err := transport.NewServer(rdb)
	if err != nil {
		return nil, err
	}
	return Open(server, queue)
}

// Reaches returns an error unless one script can write to both this queue and other.
func (s *Store) Reaches(other keys.Queue) error {
	if s.Server.IsCluster() && other.HashTag() != s.Queue.HashTag() {
		return fmt.Errorf("on Redis Cluster the queues of a flow must share a slot, and %q and %q do not: "+
			"give both contracts the same hash tag", s.Queue, other)
	}
	return nil
}

func setUpBatcher[In, Out any](s *Store, b *transport.Batcher[In, Out], prepare func([]In) *transport.Call, parse func(reply, []In) []Out) {
	b.Prepare = prepare
	b.Parse = func(items []In, raw []string, err error) ([]Out, error) {
		answer, _, err := s.unwrap(raw, err)
		if !answer.more() {
			return nil, err
		}
		return parse(answer, items), err
	}
}

func (s *Store) newCall(script *transport.Script, args ...any) *transport.Call {
	call := s.target.NewCall(script, len(args))
	call.Args = append(call.Args, args...)
	return call
}

// unwrap takes what a call of a script that writes has returned. It reports the notices at the start of the answer,
// and returns the rest, and the fault that the script has worked around if there was one.
func (s *Store) unwrap(raw []string, err error) (answer reply, fault, _ error) {
	answer = raw
	fault = s.notices.take(&answer)
	if len(answer) == 2 && answer[0] == "error" {
		return nil, fault, Fault(answer[1])
	}
	return answer, fault, explain(err)
}

func (s *Store) do(ctx context.Context, call *transport.Call) (reply, error) {
	answer, _, err := s.unwrap(call.Do(ctx))
	return answer, err
}

func (s *Store) write(ctx context.Context, script *transport.Script, args ...any) (reply, error) {
	return s.do(ctx, s.newCall(script, args...))
}

// change is write for a script that answers "ok" or a refusal.
func (s *Store) change(ctx context.Context, script *transport.Script, args ...any) error {
	answer, err := s.write(ctx, script, args...)
	if err != nil {
		return err
	}
	return answer.verdict()
}

// read runs the reader that the first argument names.
func (s *Store) read(ctx context.Context, args ...any) (reply, error) {
	call := s.newCall(scripts.Read, args...)
	call.ReadOnly = true
	answer, err := call.Do(ctx)
	return answer, explain(err)
}

// readExactly is read for a reply of fixed length, whose missing values would otherwise pass for zeros.
func (s *Store) readExactly(ctx context.Context, length int, args ...any) (reply, error) {
	answer, err := s.read(ctx, args...)
	if err == nil && len(answer) != length {
		return nil, fmt.Errorf("the reader %q gave %d values, not %d: does a proxy change replies?", args[0], len(answer), length)
	}
	return answer, err
}
