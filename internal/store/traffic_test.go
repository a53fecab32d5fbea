package store

import (
	"testing"
	"time"

	"github.com/yoke/yoke/internal/testenv"
)

// arrivalsUntilLane counts the callers that come before a lane opens for them, up to a limit.
func arrivalsUntilLane(traffic *traffic, now time.Time) (n int) {
	for n = 1; n < 1000; n++ {
		if traffic.arrive(1); traffic.opensLane(now) {
			break
		}
	}
	return n
}

func TestWhenTheNextBatchLeaves(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		traffic traffic
		want    int
	}{
		"beside a lone caller":        {traffic{lanes: 1, departed: now}, 1},
		"with half of the crowd":      {traffic{lanes: 1, flying: 20, crowd: 40, departed: now}, 20},
		"when full":                   {traffic{lanes: 1, flying: 250, crowd: 500, departed: now}, fullLoad},
		"beside a batch that is slow": {traffic{lanes: 1, flying: 20, crowd: 40, departed: now.Add(-time.Second)}, 1},
		"with every lane taken":       {traffic{lanes: maxLanes, departed: now}, 1000},
	} {
		testenv.Equal(t, name, arrivalsUntilLane(&c.traffic, now), c.want)
	}
}

func TestTheLastLaneLeavesNobodyBehind(t *testing.T) {
	now := time.Now()
	traffic := traffic{lanes: 2, queued: 1, crowd: 64, departed: now}
	testenv.Equal(t, "the second lane goes on", traffic.keepsLane(now), false)
	testenv.Equal(t, "the last lane goes on", traffic.keepsLane(now), true)
	traffic.depart(1, 1, now)
	testenv.Equal(t, "it goes on with nothing queued", traffic.keepsLane(now), false)
	testenv.Equal(t, "idle", traffic.claimIdle(now), true)
}
