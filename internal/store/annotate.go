package store

import (
	"context"
	"errors"
)

// Annotation changes what a job says about itself.
type Annotation struct {
	ID    string
	What  Annotated
	Value string
	// KeepLogs is how many log lines stay, or KeepAllLogs.
	KeepLogs int
}

// KeepAllLogs leaves a job's log as long as it is.
const KeepAllLogs = -1

// Annotated is the part of a job that an Annotation changes.
type Annotated string

// The values of Annotated.
const (
	Data     Annotated = "data"
	Progress Annotated = "progress"
	LogLine  Annotated = "log"
	LogTrim  Annotated = "trim"
)

// Annotate shares a script call with the annotations of other goroutines.
func (s *Store) Annotate(ctx context.Context, a Annotation) error {
	refused, err := s.notes.one(ctx, a, len(a.Value))
	return errors.Join(refused, err)
}

func (s *Store) sendAnnotations(ctx context.Context, c *call, batch []Annotation) ([]error, error) {
	c.store, c.script, c.args = s, annotateScript, append(frame(1+4*len(batch)), len(batch))
	for i := range batch {
		a := &batch[i]
		c.args = append(c.args, &a.ID, (*string)(&a.What), &a.Value, a.KeepLogs)
	}
	return verdicts(ctx, c, (*reply).verdict)
}

// verdicts resolves a call that answers for each of its items.
func verdicts(ctx context.Context, c *call, parse func(*reply) error) ([]error, error) {
	answer, err := c.resolve(ctx)
	var results []error
	for answer.more() {
		results = append(results, parse(&answer))
	}
	return results, err
}
