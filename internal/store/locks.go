package store

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"time"

	"github.com/yoke/yoke/internal/scripts"
	"github.com/yoke/yoke/internal/wire"
)

// Lock names a worker's hold on a job.
type Lock struct{ ID, Token string }

// LockStatus is the answer to a renewal.
type LockStatus string

// The values of LockStatus.
const (
	Held             LockStatus = "held"
	HeldButCancelled LockStatus = "cancelled"
	Lost             LockStatus = "lost"
)

// WorkerToken is a lock token from which a cancel can tell whose inbox to write to.
func WorkerToken(worker string, n uint64) string {
	return wire.WorkerTokenPrefix + worker + ":" + strconv.FormatUint(n, 10)
}

// ManualToken is a lock token for a holder that has no inbox.
func ManualToken() string { return "manual:" + rand.Text() }

// Renew extends locks, and says since when they hold.
func (s *Store) Renew(ctx context.Context, locks []Lock, life time.Duration, onRetry func(error)) ([]LockStatus, time.Time, error) {
	args := []any{wire.Millis(life).String()}
	for _, lock := range locks {
		args = append(args, lock.ID, lock.Token)
	}
	call := s.newCall(scripts.Renew, args...)
	call.OnRetry = onRetry
	// A resent call gets the first one's answer, so only the first moment is safe to count from.
	since := time.Now()
	answer, err := s.do(ctx, call)
	statuses := make([]LockStatus, len(answer))
	for i := range statuses {
		statuses[i] = LockStatus(answer.text())
	}
	return statuses, since, err
}

// GroupsNeed is what a stall check has found a queue's groups to need.
type GroupsNeed string

// The needs. For a queue without groups it is empty.
const (
	// NeedTending is met by [Store.TendGroups].
	NeedTending GroupsNeed = "tend"
	// NeedUngrouping says that no worker with groups has been seen for a while.
	NeedUngrouping GroupsNeed = "off"
)

// StallCheck is the outcome of one.
type StallCheck struct {
	// Stalled are the jobs that it has made ready again, and Vanished those that it has found to be gone.
	Stalled, Vanished []string
	Groups            GroupsNeed
}

// RecoverStalled runs a stall check, unless some worker has within interval. If it is given the rules for completed
// and for failed jobs that have none of their own, it also trims the queue by age.
func (s *Store) RecoverStalled(ctx context.Context, interval time.Duration, maxStalls int, rules ...wire.Keep) (StallCheck, error) {
	var ages []any
	for _, rule := range rules {
		age := ""
		if rule.HasAge {
			age = strconv.FormatFloat(rule.Age, 'f', -1, 64)
		}
		ages = append(ages, age)
	}
	var check StallCheck
	for continuing := false; ; continuing = true {
		answer, err := s.write(ctx, scripts.Stalls, append([]any{wire.Millis(interval).String(), maxStalls, continuing, s.GroupRules}, ages...)...)
		more := answer.text() == "more"
		check.Groups = GroupsNeed(answer.text())
		for answer.more() {
			if id := answer.text(); answer.text() == "stalled" {
				check.Stalled = append(check.Stalled, id)
			} else {
				check.Vanished = append(check.Vanished, id)
			}
		}
		if !more {
			return check, err
		}
	}
}

// WorkerOfToken gives the id of the worker, of yoke or of BullMQ, that has made a lock's token.
func WorkerOfToken(token string) string {
	id, _, _ := strings.Cut(strings.TrimPrefix(token, wire.WorkerTokenPrefix), ":")
	return id
}
