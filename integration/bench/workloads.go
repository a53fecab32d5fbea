package main

import "time"

// A workload is passed as JSON to the process of each contender.
type workload struct {
	Name string `json:"name"`
	// Kind is what is timed, and Feature is what sets it apart from the plain case.
	Kind        string `json:"kind"`
	Feature     string `json:"feature"`
	Jobs        int    `json:"jobs"`
	Concurrency int    `json:"concurrency"`
	// Bytes is about the size of a payload.
	Bytes     int    `json:"bytes"`
	HandlerMs int    `json:"handlerMs"`
	Addr      string `json:"addr"`
	// Nested has the bytes in many small objects, and not in one text.
	Nested bool `json:"nested"`
	// Rate is how many jobs a second all processes together add while they work.
	Rate int `json:"rate"`
	// Fills is false for all but the first of several worker processes.
	Fills     bool `json:"fills"`
	Processes int  `json:"processes"`
	// Groups is how many the jobs are spread over. BullMQ runs without them.
	Groups int `json:"groups"`

	group          string
	asynq, groupMQ bool
	// link is what the network adds to each round trip.
	link time.Duration
}

// contenders are the three columns of the workload's row.
func (w *workload) contenders() []string {
	if w.group == "groups" {
		return []string{"yoke", "BullMQ", "GroupMQ"}
	}
	return []string{"yoke", "BullMQ", "asynq"}
}

func (w *workload) runsOn(contender string) bool {
	return (contender != "asynq" || w.asynq) && (contender != "GroupMQ" || w.groupMQ)
}

// latency says that the result is a median in milliseconds, and not a rate.
func (w *workload) latency() bool { return w.Kind == "pickup" || w.Kind == "lateness" }

func workloads() []workload {
	var all []workload
	add := func(group string, list ...workload) {
		for _, w := range list {
			w.group = group
			w.Bytes = max(w.Bytes, 110)
			w.Processes = max(w.Processes, 1)
			all = append(all, w)
		}
	}
	add("core",
		workload{Name: "Process, concurrency 100", Kind: "process", Jobs: 60000, Concurrency: 100, asynq: true},
		workload{Name: "Process, concurrency 10", Kind: "process", Jobs: 40000, Concurrency: 10, asynq: true},
		workload{Name: "Process, concurrency 1", Kind: "process", Jobs: 15000, Concurrency: 1, asynq: true},
		workload{Name: "Add, 64 callers", Kind: "add", Jobs: 96000, Concurrency: 64, asynq: true},
		workload{Name: "AddBulk, 1,000 a call", Kind: "bulk", Jobs: 80000},
		workload{Name: "Add, one caller", Kind: "add", Jobs: 20000, Concurrency: 1, asynq: true},
		workload{Name: "Idle pickup, median", Kind: "pickup", Jobs: 100, Concurrency: 1, asynq: true},
		workload{Name: "Delayed job's lateness, median", Kind: "lateness", Jobs: 20, Concurrency: 1},
	)
	add("real",
		workload{Name: "Process, 2 KB nested", Kind: "process", Jobs: 30000, Concurrency: 100, Bytes: 2000, Nested: true, asynq: true},
		workload{Name: "Process, 20 KB nested", Kind: "process", Jobs: 6000, Concurrency: 100, Bytes: 20_000, Nested: true, asynq: true},
		workload{Name: "Add, 2 KB nested", Kind: "add", Jobs: 30000, Concurrency: 64, Bytes: 2000, Nested: true, asynq: true},
		workload{Name: "Add, 20 KB nested", Kind: "add", Jobs: 6000, Concurrency: 64, Bytes: 20_000, Nested: true, asynq: true},
	)
	for _, w := range []workload{
		{Name: "A backlog, 20 slots each", Kind: "process", Jobs: 40000, Concurrency: 20},
		{Name: "A backlog, 100 slots each", Kind: "process", Jobs: 60000, Concurrency: 100},
		{Name: "800 adds a second, 20 slots each", Kind: "steady", Jobs: 6400, Concurrency: 20, Rate: 800},
	} {
		w.Feature = "retention by count"
		w.Processes = 16
		w.HandlerMs = 35
		w.link = 500 * time.Microsecond
		add("fleet", w)
	}
	for _, feature := range []string{
		"custom ids", "duplicates", "priorities", "delays", "deduplication", "deduplication with ttl", "deduplication with extend",
		"deduplication with replace", "deduplication with reschedule", "deduplication with keepLastIfActive",
	} {
		add("features", workload{
			Name: "Add, " + feature, Kind: "add", Feature: feature, Jobs: 30000, Concurrency: 100,
			asynq: feature == "custom ids" || feature == "duplicates" || feature == "delays",
		})
	}
	for _, feature := range []string{
		"custom ids", "priorities", "deduplication", "retries", "keep all", "retention by count", "retention by age",
		"progress and logs", "rate limit", "wide flows", "deep flows",
	} {
		add("features", workload{
			Name: "Process, " + feature, Kind: "process", Feature: feature, Jobs: 20000, Concurrency: 100, asynq: feature == "keep all",
		})
	}
	add("features",
		workload{Name: "Process, 100,000 due at once", Kind: "process", Feature: "due at once", Jobs: 100000, Concurrency: 100},
		workload{Name: "Process, 10,000 schedulers", Kind: "process", Feature: "schedulers", Jobs: 10000, Concurrency: 100},
		workload{Name: "Add, wide flows", Kind: "flows", Feature: "wide flows", Jobs: 20000},
		workload{Name: "Add, deep flows", Kind: "flows", Feature: "deep flows", Jobs: 20000},
		workload{Name: "Upsert 10,000 schedulers", Kind: "schedulers", Jobs: 10000, Concurrency: 100},
		workload{Name: "Follow events", Kind: "events", Jobs: 50000},
		workload{Name: "Add, process and await", Kind: "await", Jobs: 10000, Concurrency: 100},
	)
	for _, size := range []struct {
		name        string
		bytes, jobs int
	}{{"10 KB", 10_000, 10000}, {"1 MB", 1_000_000, 300}} {
		add("shapes",
			workload{Name: "Add, " + size.name, Kind: "add", Jobs: size.jobs, Concurrency: 100, Bytes: size.bytes, asynq: true},
			workload{Name: "Process, " + size.name, Kind: "process", Jobs: size.jobs, Concurrency: 100, Bytes: size.bytes, asynq: true},
		)
	}
	add("shapes",
		workload{Name: "Process, concurrency 1,000", Kind: "process", Jobs: 30000, Concurrency: 1000, asynq: true},
		workload{Name: "Process, concurrency 10,000", Kind: "process", Jobs: 30000, Concurrency: 10000, asynq: true},
		workload{Name: "Process, 1 ms handlers", Kind: "process", Jobs: 20000, Concurrency: 100, HandlerMs: 1, asynq: true},
		workload{Name: "Process, 50 ms handlers", Kind: "process", Jobs: 3000, Concurrency: 100, HandlerMs: 50, asynq: true},
		workload{Name: "Process, 50 ms handlers, concurrency 10,000", Kind: "process", Jobs: 30000, Concurrency: 10000, HandlerMs: 50},
		workload{Name: "Process, 8 processes", Kind: "process", Jobs: 40000, Concurrency: 100, Processes: 8},
		workload{Name: "Process, 1 ms link", Kind: "process", Jobs: 20000, Concurrency: 100, link: time.Millisecond, asynq: true},
		workload{Name: "Add, 1 ms link", Kind: "add", Jobs: 20000, Concurrency: 100, link: time.Millisecond, asynq: true},
	)
	// BullMQ runs plain beside these, and so gives the yardstick.
	for _, feature := range []string{"hooks", "OpenTelemetry", "Prometheus", "timeouts", "kinds", "batches"} {
		add("options", workload{Name: "Process, with " + feature, Kind: "process", Feature: feature, Jobs: 30000, Concurrency: 100})
	}
	add("options", workload{Name: "Process, with none of these", Kind: "process", Jobs: 30000, Concurrency: 100})
	add("groups",
		workload{Name: "Add to finish, 100 ordered groups", Kind: "through", Feature: "ordered", Groups: 100, Jobs: 20000, Concurrency: 100, groupMQ: true},
		workload{Name: "Add to finish, 10,000 ordered groups", Kind: "through", Feature: "ordered", Groups: 10000, Jobs: 20000, Concurrency: 100, groupMQ: true},
		workload{Name: "Process, 1,000 ordered groups", Kind: "process", Feature: "ordered", Groups: 1000, Jobs: 20000, Concurrency: 100, groupMQ: true},
		workload{Name: "Process, 1,000 ordered groups, 2 KB nested", Kind: "process", Feature: "ordered", Groups: 1000, Jobs: 10000, Concurrency: 100, Bytes: 2000, Nested: true},
		workload{Name: "Process, 20 groups with a cap of 10", Kind: "process", Feature: "capped", Groups: 20, Jobs: 20000, Concurrency: 100},
	)
	// The two sizes of each run one after the other, since the machine's speed drifts.
	for _, kind := range []string{"list", "state", "retry all", "clean", "drain", "obliterate", "process"} {
		add("admin", workload{Name: kind + ", 100,000 jobs", Kind: kind, Jobs: 100_000, Concurrency: 100})
		add("million", workload{Name: kind + ", 1,000,000 jobs", Kind: kind, Jobs: 1_000_000, Concurrency: 100})
	}
	return all
}
