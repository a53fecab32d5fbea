package wire

// NewJob is a job as the add script takes it.
type NewJob struct {
	// ID is empty for an automatic id.
	ID, Name, Data, Opts string
	// Placement is the JSON of a [Placement], or empty for the zero one.
	Placement string
}

// Placement tells the scripts what they need to know of a new job, so that they never parse its options.
type Placement struct {
	Queue         string         `json:"queue,omitempty"`
	Delay         Int            `json:"delay,omitempty,string"`
	Priority      Int            `json:"priority,omitempty,string"`
	LIFO          bool           `json:"lifo,omitempty"`
	HasChildren   bool           `json:"hasChildren,omitempty"`
	OnDuplicate   string         `json:"onDuplicate,omitempty"`
	Deduplication *Deduplication `json:"deduplication,omitempty"`
	ParentKey     string         `json:"parentKey,omitempty"`
	// Fields are more names and values for the hash.
	Fields []string `json:"fields,omitempty"`
	// Age is how long ago the job was made, if that was not now.
	Age Int `json:"age,omitempty"`
	// Timestamp and Due are the exact times of a job that comes from another queue.
	Timestamp Int `json:"timestamp,omitempty,string"`
	Due       Int `json:"due,omitempty"`
	// Once is a key that remembers for OnceMillis that this job was added.
	Once       string `json:"once,omitempty"`
	OnceMillis Int    `json:"onceMs,omitempty,string"`
	// OnceIfStored leaves Once unset for a job that was skipped or deduplicated.
	OnceIfStored bool `json:"onceIfStored,omitempty"`
}

// Place derives a job's placement from its options.
func Place(o *Options) Placement {
	p := Placement{
		Delay:         max(o.Delay.Value(), 0),
		Priority:      o.Priority.Value(),
		LIFO:          o.LIFO != nil && *o.LIFO,
		Deduplication: o.Deduplication,
	}
	if o.Deduplication != nil {
		p.Fields = append(p.Fields, "deid", string(o.Deduplication.ID))
	}
	if o.Parent != nil {
		p.ParentKey = o.Parent.Queue + ":" + string(o.Parent.ID)
		p.Fields = append(p.Fields, "parentKey", p.ParentKey,
			"parent", JSON(ParentField{o.Parent.ID, o.Parent.Queue, o.ChildPolicy}))
	}
	return p
}

// Encode gives the value of NewJob.Placement.
func (p *Placement) Encode() string {
	if text := JSON(p); text != "{}" {
		return text
	}
	return ""
}
