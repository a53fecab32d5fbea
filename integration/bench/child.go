package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	. "github.com/yoke/yoke/internal/testenv"
)

// ctx can be cancelled, as a real caller's can: that is the slower path.
var ctx, _ = context.WithCancel(context.Background())

// payload is about 110 bytes with an empty note. node/bench.js has the same.
type payload struct {
	ID     int     `json:"id"`
	Tenant string  `json:"tenant"`
	Email  string  `json:"email"`
	Amount float64 `json:"amount"`
	Paid   bool    `json:"paid"`
	Note   string  `json:"note"`
	Lines  []line  `json:"lines,omitempty"`
}

// A line is about lineBytes of a nested payload.
type line struct {
	SKU      string   `json:"sku"`
	Title    string   `json:"title"`
	Quantity int      `json:"quantity"`
	Price    price    `json:"price"`
	Tags     []string `json:"tags"`
}

type price struct {
	Amount   float64 `json:"amount"`
	Currency string  `json:"currency"`
}

const lineBytes = 145

func (w *workload) payloads() func(i int) payload {
	note := strings.Repeat("lorem ips ", (w.Bytes-100)/10)
	var lines []line
	for k := 0; w.Nested && k < (w.Bytes-100)/lineBytes; k++ {
		note = ""
		lines = append(lines, line{"SKU-" + strconv.Itoa(10000+k), "Stainless hinge, 80 mm", 1 + k%9, price{12.25 + float64(k%50), "EUR"}, []string{"hardware", "in-stock"}})
	}
	return func(i int) payload {
		tenant := "acme-corp"
		if w.Groups > 0 {
			tenant = "acme-" + strconv.Itoa(i%w.Groups)
		}
		return payload{i, tenant, "billing@example.com", 1234.5, true, note, lines}
	}
}

// A timed run returns how many operations it did, and for a latency, their median.
type timed func() (operations int, medianMs float64)

func runChild(contender, spec string) {
	var w workload
	Must(0, json.Unmarshal([]byte(spec), &w))
	run := map[string]func(*workload) timed{"yoke": prepareYoke, "asynq": prepareAsynq}[contender](&w)
	fmt.Println("ready")
	awaitOrder()
	if path := os.Getenv("YOKE_BENCH_PROFILE"); path != "" {
		Must(0, pprof.StartCPUProfile(Must(os.Create(path))))
	}
	before, began := usage(), time.Now()
	operations, medianMs := run()
	seconds, after := time.Since(began).Seconds(), usage()
	pprof.StopCPUProfile()
	Must(0, json.NewEncoder(os.Stdout).Encode(report{
		operations, seconds, medianMs, after.CPUSeconds - before.CPUSeconds, after.Allocations - before.Allocations, after.MemoryMB, waits.ms,
	}))
}

var orders = bufio.NewReader(os.Stdin)

// awaitOrder waits for the next line from the benchmark's main process.
func awaitOrder() { Must(orders.ReadString('\n')) }

func usage() report {
	var used syscall.Rusage
	Must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	// Rusage's own peak starts from that of the parent.
	status, _ := os.ReadFile("/proc/self/status")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes float64
	_, _ = fmt.Sscan(peak, &kilobytes)
	return report{CPUSeconds: float64(used.Utime.Nano()+used.Stime.Nano()) / 1e9, Allocations: float64(memory.Mallocs), MemoryMB: kilobytes / 1024}
}

// inParallel times w.Jobs calls of do, from w.Concurrency callers.
func (w *workload) inParallel(do func(i int)) timed {
	return func() (int, float64) {
		var next atomic.Int64
		var callers sync.WaitGroup
		for range w.Concurrency {
			callers.Go(func() {
				for i := int(next.Add(1)); i <= w.Jobs; i = int(next.Add(1)) {
					do(i)
				}
			})
		}
		callers.Wait()
		return w.Jobs, 0
	}
}

// work stands for a handler that takes w.HandlerMs, give or take three sevenths: 35 is from 20 to 50.
func (w *workload) work() {
	if w.HandlerMs > 0 {
		time.Sleep(time.Duration(float64(w.HandlerMs) * (4 + 6*rand.Float64()) / 7 * float64(time.Millisecond)))
	}
}

// countdown returns a function to call n times, and a channel that is then closed.
func countdown(n int) (tick func(), done <-chan struct{}) {
	var count atomic.Int64
	zero := make(chan struct{})
	return func() {
		if count.Add(1) == int64(n) {
			close(zero)
		}
	}, zero
}

// latencies times how long after delay each of n jobs begins, on a worker that is idle.
func latencies(n int, delay time.Duration, add func(), began <-chan time.Time) timed {
	return func() (int, float64) {
		var values []float64
		for range n {
			time.Sleep(5 * time.Millisecond)
			start := time.Now()
			add()
			late := (<-began).Sub(start) - delay
			values = append(values, late.Seconds()*1000)
			if late < 0 {
				panic("a job ran early")
			}
		}
		return n, median(values)
	}
}
