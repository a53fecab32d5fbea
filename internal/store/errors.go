package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// The root package documents these.
var (
	ErrOutcomeUnknown = errors.New("outcome unknown: Redis may or may not have made the change")
	ErrUnavailable    = errors.New("the Redis server is unavailable")
	ErrNotReplicated  = errors.New("stored on the primary, but not acknowledged by enough replicas")
	ErrNotFound       = errors.New("not found")
	ErrUnsupported    = errors.New("the server does not offer this, or does not allow it to this user")
	ErrScheduled      = errors.New("it is the next job of a scheduler, which would end with it: remove the scheduler instead")
)

// StateError refuses an operation on a job that is in the wrong container.
type StateError struct{ Container string }

func (e *StateError) Error() string { return "the job is in " + e.Container }

func unknown(cause error) error { return fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause) }

func unavailable(cause error) error { return fmt.Errorf("%w: %w", ErrUnavailable, cause) }

// ended is the error of a context, together with its cause if it has one.
func ended(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, ctx.Err()) {
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return ctx.Err()
}

// Redis gives these before a script's first write.
var (
	passingRefusals = []string{
		"LOADING", "READONLY", "TRYAGAIN", "CLUSTERDOWN", "MASTERDOWN", "BUSY", "MOVED", "ASK", "NOREPLICAS",
		"ERR max number of clients",
	}
	lastingRefusals = []string{"OOM", "NOPERM", "NOAUTH", "WRONGPASS", "MISCONF", "CROSSSLOT", "NOSCRIPT"}
)

func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// hasCode also finds the code where Redis 6 puts it, inside the error of the script.
func hasCode(err error, codes ...string) bool {
	if !isReply(err) {
		return false
	}
	for _, code := range codes {
		if strings.HasPrefix(err.Error(), code) || strings.Contains(err.Error(), " -"+code+" ") {
			return true
		}
	}
	return false
}

// mayPass reports whether trying again can help.
func mayPass(err error) bool {
	return hasCode(err, passingRefusals...) || !isReply(err) && !errors.Is(err, redis.ErrClosed)
}

// wroteNothing reports whether err proves that the command that was sent had no effect.
func wroteNothing(err error) bool {
	return hasCode(err, passingRefusals...) || hasCode(err, lastingRefusals...)
}
