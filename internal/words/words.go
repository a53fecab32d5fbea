// Package words has the wording that the command and the dashboard share.
package words

import (
	"fmt"
	"strings"
	"time"
)

// Brief gives a duration in at most two units, as in 3h12m.
func Brief(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = max(d, 0); {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	case d < day:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
}

// Capitalized puts the first letter of an ASCII word or sentence in upper case.
func Capitalized(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// Schedule says when a scheduler runs: at an interval, or else by a cron pattern.
func Schedule(every time.Duration, pattern, timeZone string) string {
	if every > 0 {
		return "every " + every.String()
	}
	return strings.TrimSpace(pattern + " " + timeZone)
}
