// Command bench runs yoke and its peers side by side, each in a process of its
// own against one Redis, and prints the medians of interleaved repeats as Markdown.
package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	. "github.com/yoke/yoke/internal/testenv"
)

// A sample is what one run of one contender measured.
type sample struct {
	// Value is operations a second, or a latency in milliseconds.
	Value float64
	// The costs are per operation, in microseconds.
	RedisCPU, CPU, Allocations float64
	MemoryMB, LongestCallMs    float64
	// WaitMs is the 99th percentile from add to start, where jobs are added steadily.
	WaitMs float64
}

// report is the last line that a contender prints.
type report struct {
	Operations  int       `json:"operations"`
	Seconds     float64   `json:"seconds"`
	MedianMs    float64   `json:"medianMs"`
	CPUSeconds  float64   `json:"cpuSeconds"`
	Allocations float64   `json:"allocations"`
	MemoryMB    float64   `json:"memoryMB"`
	WaitsMs     []float64 `json:"waitsMs"`
}

type result struct {
	workload
	medians map[string]sample
}

func main() {
	groups := flag.String("groups", "core", "comma-separated: core, real, fleet, features, shapes, options, groups, admin, million")
	match := flag.String("run", "", "only the workloads that match this `regexp`")
	only := flag.String("only", "", "only this `contender`")
	repeats := flag.Int("repeats", 3, "runs of each contender on each workload")
	chart := flag.String("chart", "", "draw the core workloads into this SVG `file`")
	instructions := flag.Bool("instructions", false, "count Redis's instructions for each job, in thousands, in place of its microseconds")
	child := flag.String("child", "", "internal: be this `contender`")
	flag.Parse()
	if *child != "" {
		runChild(*child, flag.Arg(0))
		return
	}

	var env Shared
	defer env.Close()
	if *instructions {
		useCallgrind(&env)
		redisCost = func(server *Redis) float64 { return redisInstructions(server) / 1e9 }
	}
	server := StartRedis(&env, "--slowlog-log-slower-than", "1000", "--slowlog-max-len", "4096")
	fmt.Printf("Redis %s, median of %d\n", server.Info("redis_version"), *repeats)

	var results []result
	for _, w := range workloads() {
		if !slices.Contains(strings.Split(*groups, ","), w.group) || !regexp.MustCompile(*match).MatchString(w.Name) {
			continue
		}
		w.Addr = server.Addr
		if w.link > 0 {
			w.Addr = slowLink(&env, server.Addr, w.link)
		}
		if *instructions {
			w.Jobs /= callgrindShare
		}
		samples := map[string][]sample{}
		for range *repeats {
			for _, contender := range w.contenders() {
				if w.runsOn(contender) && cmp.Or(*only, contender) == contender {
					samples[contender] = append(samples[contender], measure(&env, server, contender, w))
				}
			}
		}
		if len(results) == 0 || results[len(results)-1].group != w.group {
			fmt.Print(w.tableHead())
		}
		results = append(results, result{w, medians(samples)})
		fmt.Println(results[len(results)-1].row())
	}
	if *chart != "" {
		if err := os.WriteFile(*chart, []byte(drawChart(results)), 0o600); err != nil {
			log.Print(err)
		}
	}
}

// A runner prepares, prints a line, waits for one, does the timed work, and prints its report.
type runner struct {
	in   io.Writer
	out  *bufio.Scanner
	kill func()
}

func launch(env T, contender string, w workload) runner {
	cmd := exec.Command(Must(os.Executable()), "-child", contender, string(Must(json.Marshal(w))))
	if script, ok := map[string]string{"BullMQ": "node/bench.js", "GroupMQ": "node/groupmq.js"}[contender]; ok {
		cmd = exec.Command("node", script, string(Must(json.Marshal(w))))
	}
	cmd.Stderr = os.Stderr
	r := runner{in: Must(cmd.StdinPipe()), out: bufio.NewScanner(Must(cmd.StdoutPipe()))}
	r.out.Buffer(nil, 16<<20)
	r.kill = Start(env, cmd)
	if !r.out.Scan() {
		env.Fatalf("%s could not prepare %q", contender, w.Name)
	}
	return r
}

func measure(env T, server *Redis, contender string, w workload) sample {
	server.Do("flushall")
	var runners []runner
	for i := range w.Processes {
		w.Fills = i == 0
		runners = append(runners, launch(env, contender, w))
	}
	server.Do("slowlog", "reset")
	before := redisCost(server)
	for _, r := range runners {
		Must(fmt.Fprintln(r.in))
	}
	var total report
	for i, r := range runners {
		// The first process sees when all are done, and the others are then told.
		if i > 0 {
			Must(fmt.Fprintln(r.in))
		}
		var one report
		if !r.out.Scan() || json.Unmarshal(r.out.Bytes(), &one) != nil {
			env.Fatalf("%s gave no report for %q", contender, w.Name)
		}
		total = report{
			one.Operations, cmp.Or(total.Seconds, one.Seconds), one.MedianMs,
			total.CPUSeconds + one.CPUSeconds, total.Allocations + one.Allocations, max(total.MemoryMB, one.MemoryMB),
			append(total.WaitsMs, one.WaitsMs...),
		}
		defer r.kill()
	}
	n := float64(total.Operations)
	s := sample{n / total.Seconds, (redisCost(server) - before) * 1e6 / n, total.CPUSeconds * 1e6 / n, total.Allocations / n, total.MemoryMB, 0, 0}
	if waits := slices.Sorted(slices.Values(total.WaitsMs)); waits != nil {
		s.WaitMs = waits[len(waits)*99/100]
	}
	if w.latency() {
		s.Value = total.MedianMs
	}
	for _, entry := range server.Admin.SlowLogGet(context.Background(), 4096).Val() {
		// The reset is in the log too, and is slow after a large fill.
		if entry.Args[0] != "slowlog" {
			s.LongestCallMs = max(s.LongestCallMs, entry.Duration.Seconds()*1000)
		}
	}
	return s
}

// redisCost reads the counter of which a sample has a million times the rise for each operation.
var redisCost = redisCPU

func redisCPU(server *Redis) float64 {
	return Must(strconv.ParseFloat(server.Info("used_cpu_user"), 64)) + Must(strconv.ParseFloat(server.Info("used_cpu_sys"), 64))
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func medians(samples map[string][]sample) map[string]sample {
	all := map[string]sample{}
	for contender, runs := range samples {
		of := func(field func(sample) float64) float64 {
			var values []float64
			for _, s := range runs {
				values = append(values, field(s))
			}
			return median(values)
		}
		all[contender] = sample{
			of(func(s sample) float64 { return s.Value }), of(func(s sample) float64 { return s.RedisCPU }),
			of(func(s sample) float64 { return s.CPU }), of(func(s sample) float64 { return s.Allocations }),
			of(func(s sample) float64 { return s.MemoryMB }), of(func(s sample) float64 { return s.LongestCallMs }),
			of(func(s sample) float64 { return s.WaitMs }),
		}
	}
	return all
}
