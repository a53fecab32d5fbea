package yoke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/yoke/yoke/internal/engine"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/wire"
)

// Job is a job as it was when it was claimed or read.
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
	ctx     context.Context //nolint:containedctx // See Job.Context.
}

// newJob leaves Data to decode.
func newJob[T any](o origin) *Job[T] {
	r, parent := o.record, o.record.ParentField()
	return &Job[T]{
		ID: r.ID, Name: r.Name, Queue: o.client.name,
		AttemptsMade: int(r.Made), AttemptsStarted: int(r.Started), MaxAttempts: max(1, int(o.options.Attempts)),
		Stalls: int(r.Stalls), Priority: int(r.Priority), Delay: r.Delay.Duration(),
		CreatedAt: r.Timestamp.Time(), ProcessedAt: r.ProcessedOn.Time(), FinishedAt: r.FinishedOn.Time(),
		Progress: rawJSON(r.Progress), Result: rawJSON(r.ReturnValue), FailedReason: r.FailedReason, Stacktrace: r.Traces(),
		Parent: JobRef{parent.Queue, string(parent.ID)}, SchedulerID: r.SchedulerID, DeduplicationID: r.DeduplicationID,
		ProcessedBy: r.ProcessedBy, TraceContext: o.options.TraceContext,
		origin: o,
	}
}

func rawJSON(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}

func (j *Job[T]) decode() error {
	return decodeData(j.origin.client.codec, j.origin.record.Data, &j.Data)
}

func decodeData[T any](codec Codec, text string, data *T) error {
	if mixed, ok := any(data).(interface{ setRaw(string) }); ok {
		mixed.setRaw(text) // Its Kind decodes it.
		return nil
	}
	if err := codec.Unmarshal([]byte(text), data); err != nil {
		return &engine.Undecodable{What: "data", Err: err}
	}
	return nil
}

// readJob returns the job also if its data does not decode.
func readJob[T any](c *client, record *wire.Record) (*Job[T], error) {
	options, _ := wire.ParseOptions(record.Opts) // A reader can do without them.
	job := newJob[T](origin{client: c, record: record, options: options})
	return job, job.decode()
}

// Ref names the job to a job in any queue.
func (j *Job[T]) Ref() JobRef { return JobRef{j.Queue, j.ID} }

// Context returns the context of this job's attempt. A [Handler] is given it directly; a [BatchHandler] needs this.
func (j *Job[T]) Context() context.Context {
	if j.origin.ctx == nil {
		return context.Background()
	}
	return j.origin.ctx
}

// SetResult sets the return value, which is stored as JSON if this attempt completes the job.
func (j *Job[T]) SetResult(v any) error {
	text, err := encodeValue(v)
	if err != nil {
		return fmt.Errorf("yoke: result of job %q: %w", j.ID, err)
	}
	if j.Result = json.RawMessage(text); j.origin.task != nil {
		j.origin.task.Result = text
	}
	return nil
}

// UpdateProgress stores v as JSON, and announces it to dashboards and other readers of events.
func (j *Job[T]) UpdateProgress(ctx context.Context, v any) error {
	text, err := encodeValue(v)
	if err = j.annotate(ctx, "update progress of", store.Annotation{What: store.Progress, Value: text, KeepLogs: store.KeepAllLogs}, err); err == nil {
		j.Progress = json.RawMessage(text)
	}
	return err
}

// UpdateData replaces the job's data, for example to let its next attempt resume where this one stops.
func (j *Job[T]) UpdateData(ctx context.Context, data T) error {
	if j.origin.client == nil {
		return errDetachedJob
	}
	text, err := j.origin.client.encodeData(j.Name, &data, j.origin.options.SizeLimit)
	if err = j.annotate(ctx, "update data of", store.Annotation{What: store.Data, Value: text, KeepLogs: store.KeepAllLogs}, err); err == nil {
		j.Data = data
	}
	return err
}

// Log appends a line to the job's log in Redis: see [Queue.Logs] and [KeepLogs].
func (j *Job[T]) Log(ctx context.Context, line string) error {
	keep := store.KeepAllLogs
	if o := j.origin.options; o != nil && o.KeepLogs.Value() > 0 {
		keep = int(*o.KeepLogs)
	}
	return j.annotate(ctx, "log to", store.Annotation{What: store.LogLine, Value: line, KeepLogs: keep}, checkSize(line))
}

// TrimLogs deletes all but the last n lines of the job's log.
func (j *Job[T]) TrimLogs(ctx context.Context, n int) error {
	return j.annotate(ctx, "trim logs of", store.Annotation{What: store.LogTrim, KeepLogs: n}, checkCount("n", n))
}

var errDetachedJob = errors.New("yoke: this Job came from no queue: in a test, run the handler with yoketest.Run")

// annotate sends a unless the caller's own check has failed.
func (j *Job[T]) annotate(ctx context.Context, operation string, a store.Annotation, err error) error {
	c := j.origin.client
	if c == nil {
		return errDetachedJob
	}
	if a.ID = j.ID; err == nil {
		err = c.store.Annotate(ctx, a)
	}
	return c.failOn(operation+" job", j.ID, err)
}
