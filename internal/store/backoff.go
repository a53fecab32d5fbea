package store

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff is the pause after the given number of earlier failures: next to
// nothing at first, since a lost reply is usually alone, and at most a second.
func Backoff(failures int) time.Duration {
	ceiling := min(time.Millisecond<<min(2*failures, 10), time.Second)
	return ceiling/2 + rand.N(ceiling/2) //nolint:gosec // Jitter.
}

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
