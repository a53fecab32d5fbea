package yoke

import (
	"fmt"
	"time"

	"github.com/yoke/yoke/internal/wire"
)

func checkDuration(option string, d time.Duration) error {
	if d < 0 || d > wire.MaxDelay {
		return fmt.Errorf("option %s must be between 0 and 100 years, not %v", option, d)
	}
	return nil
}

// checkSpan is checkDuration where a bare number, which Go takes for nanoseconds, would cost jobs.
func checkSpan(option string, d time.Duration) error {
	if d > 0 && d < time.Millisecond {
		return fmt.Errorf("option %s is %v: is its unit missing?", option, d)
	}
	return checkDuration(option, d)
}

const maxCount = 1<<31 - 1

func checkCount(option string, n int) error {
	if n < 0 || n > maxCount {
		return fmt.Errorf("option %s must be between 0 and %d, not %d", option, maxCount, n)
	}
	return nil
}
