package main

import (
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	. "github.com/yoke/yoke/internal/testenv"
)

// micros reads a clock that all processes share, Node's too.
func micros() int {
	var now unix.Timespec
	Must(0, unix.ClockGettime(unix.CLOCK_MONOTONIC, &now))
	return int(now.Nano() / 1000)
}

// waits has the time from add to start of each job that this process has run.
var waits struct {
	sync.Mutex
	ms []float64
}

func noteWait(addedAt int) {
	waits.Lock()
	defer waits.Unlock()
	waits.ms = append(waits.ms, float64(micros()-addedAt)/1000)
}

// addSteadily adds this process's share of the jobs at random moments, as the requests of many users would.
func (b *bench) addSteadily() {
	var adds sync.WaitGroup
	next := time.Now()
	for range b.Jobs / b.Processes {
		next = next.Add(time.Duration(rand.ExpFloat64() * float64(b.Processes) / float64(b.Rate) * float64(time.Second)))
		time.Sleep(time.Until(next))
		adds.Go(func() { Must(b.q.Add(ctx, "job", b.payloadOf(micros()))) })
	}
	adds.Wait()
}

// awaitFleet returns once several processes have done all jobs. Only the first asks Redis, whose time is being measured.
func (b *bench) awaitFleet() {
	if !b.Fills {
		awaitOrder()
		return
	}
	for b.rdb.Exists(ctx, "bull:bench:wait", "bull:bench:active").Val() > 0 || Must(b.rdb.Get(ctx, "bull:bench:id").Int()) < b.Jobs {
		time.Sleep(20 * time.Millisecond)
	}
}
