package cron

import (
	"testing"
	"time"

	. "github.com/yoke/yoke/internal/testenv"
)

// The integration module compares thousands more with cron-parser itself.
func TestNext(t *testing.T) {
	for _, c := range []struct{ pattern, after, want string }{
		{"30 2 * * *", "2027-03-14T00:00:00-05:00", "2027-03-14T03:30:00-04:00"},
		{"30 1 * * *", "2027-11-07T00:00:00-04:00", "2027-11-07T01:30:00-04:00"},
		{"30 1 * * *", "2027-11-07T01:30:00-04:00", "2027-11-08T01:30:00-05:00"},
		{"30 * * * *", "2027-11-07T01:30:00-04:00", "2027-11-07T01:30:00-05:00"},
		{"0 6 * * MON", "2027-03-08T06:00:00-05:00", "2027-03-15T06:00:00-04:00"},
		{"0 0 L 2 *", "2027-03-01T00:00:00-05:00", "2028-02-29T00:00:00-05:00"},
		{"0 0 13 * 5", "2027-01-09T00:00:00-05:00", "2027-01-13T00:00:00-05:00"},
		{"0 0 * * 7#2", "2027-01-01T00:00:00-05:00", "2027-01-10T00:00:00-05:00"},
		{"0 0 * * 5L", "2027-01-01T00:00:00-05:00", "2027-01-29T00:00:00-05:00"},
		{"H(7-7) H(9-9)/5 * * *", "2027-01-01T00:00:00-05:00", "2027-01-01T09:07:00-05:00"},
	} {
		next, _ := Must(Parse(c.pattern, "America/New_York")).Next(Must(time.Parse(time.RFC3339, c.after)))
		Equal(t, c.pattern+" after "+c.after, next.Format(time.RFC3339), c.want)
	}
}

func FuzzNext(f *testing.F) {
	for _, pattern := range []string{"*/5 1-3 L * 1#2", "@daily", "0 0 30 2 *", "H H/2 H * 5L", "1,,2"} {
		f.Add(pattern, uint32(1_800_000_000))
	}
	f.Fuzz(func(t *testing.T, pattern string, seconds uint32) {
		s, err := Parse(pattern, "America/Santiago")
		if err != nil {
			return
		}
		after := time.Unix(int64(seconds), 0)
		if next, ok := s.Next(after); ok && (!next.After(after) || !s.matchesDay(next) || !s.minutes.has(next.Minute())) {
			t.Errorf("after %v comes %v", after, next)
		}
	})
}
