package yoke

import (
	"errors"
	"fmt"
	"time"

	"github.com/yoke/yoke/internal/wire"
)

// Retention says which finished jobs stay in Redis. As in BullMQ, the rule of a job
// that finishes is applied at that moment, to all completed, or all failed, jobs of its queue.
type Retention struct {
	keep wire.Keep
	age  time.Duration
}

// KeepAll deletes nothing.
func KeepAll() Retention { return Retention{keep: wire.Keep{Set: true}} }

// KeepNone deletes the job as it finishes.
func KeepNone() Retention { return KeepLast(0) }

// KeepLast keeps the n newest jobs.
func KeepLast(n int) Retention {
	return Retention{keep: wire.Keep{Set: true, HasCount: true, Count: wire.Int(n)}}
}

// KeepFor keeps the jobs that finished less than age ago.
func KeepFor(age time.Duration) Retention {
	return Retention{wire.Keep{Set: true, HasAge: true, Age: age.Seconds()}, age}
}

// KeepLastFor keeps the n newest of the jobs that finished less than age ago.
func KeepLastFor(n int, age time.Duration) Retention {
	r := KeepFor(age)
	r.keep.HasCount, r.keep.Count = true, wire.Int(n)
	return r
}

func (r Retention) check(option string) error {
	if !r.keep.Set {
		return fmt.Errorf("option %s needs a rule, such as KeepAll() or KeepLast(100)", option)
	}
	return errors.Join(checkCount(option+": the count", int(r.keep.Count)), checkSpan(option+": the age", r.age))
}
