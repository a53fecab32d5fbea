package store

import (
	"context"

	"github.com/yoke/yoke/internal/scripts"
	"github.com/yoke/yoke/internal/wire"
)

// A Clue is text that a job must have in one of its fields, or it cannot match a search.
type Clue struct {
	Field string   `json:"field"`
	AnyOf []string `json:"anyOf"`
	// Lower has the field's ASCII letters put in lower case first.
	Lower bool `json:"lower"`
}

// A Query says which jobs a step of a search sends, and how much of each.
type Query struct {
	// ID, if set, is the only job to look at.
	ID    string `json:"id,omitempty"`
	Clues []Clue `json:"clues"`
	Group string `json:"group,omitempty"`
	// Fields, if set, are the only ones to send, and the data if it has at most LargestData bytes.
	Fields      []string `json:"fields,omitempty"`
	LargestData int      `json:"largestData"`
	// Cursors asks for the position behind each job.
	Cursors bool `json:"cursors"`
	// Stamp asks for what Apply needs, and StampData has that cover the data.
	Stamp     bool `json:"stamp"`
	StampData bool `json:"stampData"`
}

// A Position is in front of a job in a container. The zero Position is the start, and as the result of a step, the end.
type Position struct {
	Anchor string
	// Place is the job's score in a set. In a list it is its index, then a slash and what tells that it has moved.
	Place string
}

// A Candidate is a job that may match.
type Candidate struct {
	Listed
	// Next is the position behind the job, and Seen is how many jobs the step had looked at by then.
	Next Position
	Seen int
	// DataSize is known also if the data was not sent.
	DataSize int
	// Token is that of an active job's lock.
	Token string

	stamp string
}

// A SearchStep is the answer of one call.
type SearchStep struct {
	Candidates []Candidate
	Next       Position
	Seen       int
}

// Search looks at up to count jobs of a container: the finished ones newest first, and others in the order in which they would run.
func (s *Store) Search(ctx context.Context, container string, from Position, count int, query Query) (SearchStep, error) {
	query.Clues = append([]Clue{}, query.Clues...) // The script cannot go through null.
	text := wire.JSON(struct {
		Query
		Rules string `json:"rules"`
	}{query, s.GroupRules})
	descending := container == Completed || container == Failed
	answer, err := s.read(ctx, "search", container, count, from.Anchor, from.Place, descending, text)
	step := SearchStep{Next: Position{answer.text(), answer.text()}, Seen: answer.int()}
	for answer.more() {
		step.Candidates = append(step.Candidates, parseCandidate(&answer))
	}
	return step, err
}

func parseCandidate(answer *reply) Candidate {
	id := answer.text()
	var c Candidate
	c.Score = answer.number()
	c.Next = Position{answer.text(), answer.text()}
	c.Seen = answer.int()
	c.DataSize = answer.int()
	c.stamp = answer.text()
	c.Token = answer.text()
	c.Record = wire.ParseRecord(id, answer.take(answer.int()))
	return c
}

// An Action is what Apply does to each job.
type Action string

// The actions.
const (
	Retry   Action = "retry"
	Promote Action = "promote"
	Cancel  Action = "cancel"
	Remove  Action = "remove"
)

// Applied is the apply script's word for what became of a job. Any but these two is a refusal.
type Applied string

// What became of a job.
const (
	Done    Applied = "ok"
	Changed Applied = "changed"
)

// Apply makes one call, for jobs that a query with stamps has found in container. It answers for the first of them:
// at least one, and at most removeStep.
func (s *Store) Apply(ctx context.Context, action Action, container string, query Query, jobs []*Candidate) ([]Applied, error) {
	const mostBytes = 1 << 20
	jobs = jobs[:min(len(jobs), removeStep)]
	place, span := jobs[0].Score, jobs[len(jobs)-1].Score-jobs[0].Score
	args := []any{string(action), container, query.StampData, s.Queue.Inbox(""), place.String(), span.String()}
	bytes := 0
	for _, job := range jobs {
		ending := ""
		if action == Cancel {
			options, _ := wire.ParseOptions(job.Opts) // Without them the job is kept.
			ending = cancelEnding(options.KeepFailed)
		}
		args = append(args, job.ID, job.stamp, ending)
		bytes += job.DataSize
		if query.StampData && bytes > mostBytes {
			break
		}
	}
	answer, err := s.write(ctx, scripts.Apply, args...)
	outcomes := make([]Applied, len(answer))
	for i, word := range answer {
		outcomes[i] = Applied(word)
	}
	return outcomes, err
}

// Fault is the error that has kept the job as it was, if there was one.
func (a Applied) Fault() error { return Note(a).Fault() }
