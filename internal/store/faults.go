package store

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/wire"
)

// This file serves the faults that package yoketest injects.

// ErrKeptDown is the error of a command that a hook has kept from Redis. No call waits for such an outage to pass.
var ErrKeptDown = errors.New("yoketest: the fake is down")

// IsAdd reports whether cmd adds jobs.
func IsAdd(cmd redis.Cmder) bool {
	args := cmd.Args()
	return len(args) > frameSize && (args[1] == addScript().digest || args[1] == addScript().source)
}

// Revoke hands a job back in the name of whoever holds it.
func (s *Store) Revoke(ctx context.Context, id string) error {
	answer, err := s.read(ctx, "value", keys.Lock(id))
	if err == nil {
		attempt := &Attempt{ID: id, Token: answer.text(), Ending: wire.Ending{To: wire.Ready}}
		_, err = s.ExchangePromptly(ctx, &Exchange{Attempts: []*Attempt{attempt}})
	}
	return err
}
