package yoke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/yoke/yoke/internal/engine"
	"github.com/yoke/yoke/internal/jobspec"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/wire"
)

// Job is a job as it was when it was claimed or read. Its methods are safe for concurrent use, but some set its fields.
//
// The writes of an attempt are made under its lock, and return [ErrLockLost] once that is gone. Those of a job that was
// only read return [ErrNotFound] if the job has been removed or replaced.
type Job[T any] struct {
	ID   string
	Name string
	Data T
	// Queue is "<prefix>:<name>".
	Queue string

	// AttemptsMade counts the attempts that have ended, so it is 0 during the first.
	AttemptsMade int
	// AttemptsStarted counts claims, also those that ended in a stall, a snooze or a hand-back.
	AttemptsStarted int
	// MaxAttempts is at least 1.
	MaxAttempts int
	Stalls      int
	Priority    int
	Delay       time.Duration

	// The times are Redis's, or a Node client's. One that has not come is zero.
	CreatedAt, ProcessedAt, FinishedAt time.Time
	// DueAt is set only in a listing of delayed jobs.
	DueAt time.Time

	// Progress and Result are JSON, and nil until they are set.
	Progress, Result json.RawMessage
	// FailedReason is the error of the last failed attempt, and Stacktrace has that of each, oldest first.
	FailedReason string
	Stacktrace   []string

	// Parent is zero unless the job is a child.
	Parent          JobRef
	SchedulerID     string
	DeduplicationID string
	// Group is the key of the job's group, once a worker has filed it there.
	Group string
	// ProcessedBy is the name of the last worker with one to have claimed the job before.
	ProcessedBy  string
	TraceContext string

	origin origin
}

// RawJob is a job whose data has not been decoded.
type RawJob = Job[json.RawMessage]

// JobRef names a job in any queue.
type JobRef struct {
	// Queue is "<prefix>:<name>".
	Queue string
	ID    string
}

// origin is where a Job came from. task is set if this process holds it.
type origin struct {
	client  *client
	record  *wire.Record
	options *wire.Options
	task    *engine.Task
	// mu guards the record's data and progress, and the fields of the Job that its methods set.
	mu  *sync.Mutex
	ctx context.Context //nolint:containedctx // See Job.Context.
}

// lock takes mu, which a Job that a test has made by hand does not have.
func (o *origin) lock() (unlock func()) {
	if o.mu == nil {
		return func() {}
	}
	o.mu.Lock()
	return o.mu.Unlock
}

// terms are those of the job's contract. A Job that a test has made by hand has the defaults.
func (o *origin) terms() *jobspec.Terms {
	if o.client == nil {
		return &jobspec.Terms{}
	}
	return o.client.terms
}

// data is the job's data as it is stored.
func (o *origin) data() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.record.Data
}

// token is that of the job's lock, or empty if this process does not hold it.
func (o *origin) token() string {
	if o.task == nil {
		return ""
	}
	return o.task.Token()
}

// newJob leaves Data to decode.
func newJob[T any](o origin) *Job[T] {
	o.mu.Lock()
	defer o.mu.Unlock()
	r, parent := o.record, o.record.ParentField()
	return &Job[T]{
		ID: r.ID, Name: r.Name, Queue: o.client.name,
		AttemptsMade: int(r.Made), AttemptsStarted: int(r.Started), MaxAttempts: max(1, int(o.options.Attempts)),
		Stalls: int(r.Stalls), Priority: int(r.Priority), Delay: r.Delay.Duration(),
		CreatedAt: r.Timestamp.Time(), ProcessedAt: r.ProcessedOn.Time(), FinishedAt: r.FinishedOn.Time(),
		Progress: rawJSON(r.Progress), Result: rawJSON(r.ReturnValue), FailedReason: r.FailedReason, Stacktrace: r.Traces(),
		Parent: JobRef{parent.Queue, string(parent.ID)}, SchedulerID: r.SchedulerID, DeduplicationID: r.DeduplicationID,
		Group: r.Group, ProcessedBy: r.ProcessedBy, TraceContext: o.options.TraceContext,
		origin: o,
	}
}

func rawJSON(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}

// decodeForHandler fills in Data, and returns an error unless it fits. The attempt keeps what was missing.
func (j *Job[T]) decodeForHandler() error {
	o := &j.origin
	missing, err := readData(o.client, o.data(), &j.Data)
	if err == nil {
		err = jobspec.ValidateRead("data", &j.Data)
	}
	if missing != nil {
		defer o.lock()()
		o.task.MissingFields = missing
	}
	return err
}

// decode fills in Data for a job that is only read.
func (j *Job[T]) decode() error {
	_, err := readData(j.origin.client, j.origin.data(), &j.Data)
	return err
}

// readJob returns the job also if its data does not fit.
func readJob[T any](c *client, record *wire.Record) (*Job[T], error) {
	options, _ := wire.ParseOptions(record.Opts) // A reader can do without them.
	job := newJob[T](origin{client: c, record: record, options: options, mu: &sync.Mutex{}})
	return job, job.decode()
}

// Ref names the job to a job in any queue.
func (j *Job[T]) Ref() JobRef { return JobRef{j.Queue, j.ID} }

// Steps returns the results that [Step] and [Checkpoint] had stored when the job was claimed or read, by their names.
func (j *Job[T]) Steps() map[string]json.RawMessage {
	steps := map[string]json.RawMessage{}
	defer j.origin.lock()()
	if j.origin.record != nil {
		for name, result := range j.origin.record.Steps {
			steps[name] = json.RawMessage(result)
		}
	}
	return steps
}

// Context returns the context of this job's attempt. A [Handler] is given it directly; a [BatchHandler] needs this.
func (j *Job[T]) Context() context.Context {
	if j.origin.ctx == nil {
		return context.Background()
	}
	return j.origin.ctx
}

var (
	errDetachedJob = errors.New("yoke: this Job came from no queue: in a test, run the handler with yoketest.Run")
	errNoAttempt   = errors.New("only a running attempt has a result: set it in the handler, or before Claim.Finish")
)

// SetResult sets the return value, which is stored as JSON if this attempt completes the job.
// If v has a method Validate() error, that must pass. It refuses a job that was only read, and one whose attempt has ended.
func (j *Job[T]) SetResult(v any) error {
	text, err := encodeResult(j.origin.terms(), v)
	defer j.origin.lock()()
	if task := j.origin.task; err == nil && j.origin.client != nil && (task == nil || !task.SetResult(text)) {
		err = errNoAttempt
	}
	if err != nil {
		return fmt.Errorf("yoke: result of job %q: %w", j.ID, err)
	}
	j.Result = json.RawMessage(text)
	return nil
}

// UpdateProgress stores v as JSON, and announces it to dashboards and other readers of events.
func (j *Job[T]) UpdateProgress(ctx context.Context, v any) error {
	text, err := j.origin.terms().Codec.EncodeValue(v)
	err = j.annotate(ctx, "update progress of", store.Annotation{What: store.Progress, Value: text, KeepLogs: store.KeepAllLogs}, err)
	if err != nil {
		return err
	}
	defer j.origin.lock()()
	j.Progress = json.RawMessage(text)
	j.origin.record.Progress = text
	return nil
}

// UpdateData replaces the job's data, for example to let its next attempt resume where this one stops.
// Fields that the stored data has and T lacks, such as those of a Node producer, are kept.
func (j *Job[T]) UpdateData(ctx context.Context, data T) error {
	if j.origin.client == nil {
		return errDetachedJob
	}
	text, err := j.mergeData(&data)
	err = j.annotate(ctx, "update data of", store.Annotation{What: store.Data, Value: text, KeepLogs: store.KeepAllLogs}, err)
	if err != nil {
		return err
	}
	defer j.origin.lock()()
	j.Data = data
	j.origin.record.Data = text
	return nil
}

// mergeData encodes data, along with what the stored data has and T has no field for.
func (j *Job[T]) mergeData(data *T) (string, error) {
	c, sizeLimit := j.origin.client, j.origin.options.SizeLimit
	after, err := encodeData(c.terms, j.Name, data, sizeLimit)
	if err != nil {
		return "", err
	}
	stored := j.origin.data()
	var known T
	if mixed, ok := any(&known).(interface{ setRaw(string) }); ok {
		mixed.setRaw(stored)
	} else if c.terms.Codec.Decode(stored, &known) != nil {
		return after, nil // The caller is mending data that does not decode.
	}
	before, err := c.terms.Codec.Encode(&known)
	if err != nil {
		return "", fmt.Errorf("the data cannot be encoded as JSON: %w", err)
	}
	merged := string(wire.Merge([]byte(stored), []byte(before), []byte(after)))
	return merged, jobspec.CheckDataSize(j.Name, merged, sizeLimit)
}

// Log appends a line to the job's log in Redis: see [Queue.Logs] and [KeepLogs].
func (j *Job[T]) Log(ctx context.Context, line string) error {
	keep := store.KeepAllLogs
	if o := j.origin.options; o != nil && o.KeepLogs.Value() > 0 {
		keep = int(*o.KeepLogs)
	}
	return j.annotate(ctx, "log to", store.Annotation{What: store.LogLine, Value: line, KeepLogs: keep}, jobspec.CheckSize(line))
}

// TrimLogs deletes all but the last n lines of the job's log.
func (j *Job[T]) TrimLogs(ctx context.Context, n int) error {
	return j.annotate(ctx, "trim logs of", store.Annotation{What: store.LogTrim, KeepLogs: n}, jobspec.CheckCount("n", n))
}

// annotate sends a unless the caller's own check has failed.
func (j *Job[T]) annotate(ctx context.Context, operation string, a store.Annotation, err error) error {
	c := j.origin.client
	if c == nil {
		return errDetachedJob
	}
	a.ID = j.ID
	a.Timestamp = j.origin.record.Timestamp
	a.Token = j.origin.token()
	if err == nil {
		err = c.store.Annotate(ctx, a)
	}
	return c.failOn(operation+" job", j.ID, err)
}
