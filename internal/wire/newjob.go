package wire

// NewJob is a job that is to be stored.
type NewJob struct {
	// ID is empty for an automatic id.
	ID, Name, Data, Opts string
	*Placement
}

var noJob = NewJob{Placement: &Placement{}}

// AppendJobs appends jobs as the add script takes them. Each is the names and values that
// set it apart from the one before, and then its data, so what jobs share is sent once.
func AppendJobs(args []any, jobs []NewJob) []any {
	before := &noJob
	for i := range jobs {
		job := &jobs[i]
		args = change(args, "id", &job.ID, before.ID)
		args = change(args, "name", &job.Name, before.Name)
		args = change(args, "opts", &job.Opts, before.Opts)
		if job.Placement != before.Placement {
			args = job.appendChanges(args, before.Placement)
		}
		args, before = append(args, "data", &job.Data), job
	}
	return args
}

func (p *Placement) appendChanges(args []any, before *Placement) []any {
	args = change(args, "queue", &p.Queue, before.Queue)
	args = change(args, "delay", &p.Delay, before.Delay)
	args = change(args, "priority", &p.Priority, before.Priority)
	args = change(args, "lifo", &p.LIFO, before.LIFO)
	args = change(args, "hasChildren", &p.HasChildren, before.HasChildren)
	args = change(args, "onDuplicate", &p.OnDuplicate, before.OnDuplicate)
	args = change(args, "parentKey", &p.ParentKey, before.ParentKey)
	args = change(args, "parent", &p.Parent, before.Parent)
	args = change(args, "deid", &p.DeduplicationID, before.DeduplicationID)
	args = change(args, "ttl", &p.TTL, before.TTL)
	args = change(args, "extend", &p.Extend, before.Extend)
	args = change(args, "replace", &p.Replace, before.Replace)
	args = change(args, "reschedule", &p.Reschedule, before.Reschedule)
	args = change(args, "keepLastIfActive", &p.KeepLastIfActive, before.KeepLastIfActive)
	args = change(args, "age", &p.Age, before.Age)
	args = change(args, "timestamp", &p.Timestamp, before.Timestamp)
	args = change(args, "due", &p.Due, before.Due)
	args = change(args, "history", &p.History, before.History)
	args = change(args, "once", &p.Once, before.Once)
	args = change(args, "onceMs", &p.OnceMillis, before.OnceMillis)
	return change(args, "onceIfStored", &p.OnceIfStored, before.OnceIfStored)
}

// change appends a name and its value, if that has changed. The empty text stands for a zero value, which
// the script takes for none. It is given a pointer, because a string put into an interface is copied to the heap.
func change[V string | int64 | bool](args []any, name any, value *V, before V) []any {
	var zero V
	switch *value {
	case before:
		return args
	case zero:
		return append(args, name, "")
	}
	return append(args, name, value)
}
