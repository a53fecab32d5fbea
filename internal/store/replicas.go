package store

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke/internal/wire"
)

// Replicas says how many replicas must acknowledge a write, and how soon.
type Replicas struct {
	Count   int
	Timeout time.Duration
}

// sendAndWait sends WAIT behind cmd on the same connection: on any other it
// would report success for a write that it knows nothing of.
func (c *call) sendAndWait(ctx context.Context, cmd onceCmd) error {
	node, err := c.store.node(ctx, c.store.base)
	if err != nil {
		return err
	}
	wait := redis.NewIntCmd(ctx, "wait", c.replicas.Count, int64(wire.Millis(c.replicas.Timeout)))
	pipe := node.WithTimeout(c.replicas.Timeout + max(node.Options().ReadTimeout, time.Second)).Pipeline()
	_, _ = pipe.Process(ctx, cmd), pipe.Process(ctx, wait) // These only queue.
	_, err = pipe.Exec(ctx)
	switch {
	case cmd.Err() != nil:
		if hasCode(cmd.Err(), "MOVED", "ASK") {
			c.store.reroute(ctx)
		}
		return cmd.Err()
	case err != nil && !isReply(err):
		return err
	case err != nil:
		return fmt.Errorf("%w: %w", ErrNotReplicated, err)
	case wait.Val() < int64(c.replicas.Count):
		return fmt.Errorf("%w: %d of %d within %v", ErrNotReplicated, wait.Val(), c.replicas.Count, c.replicas.Timeout)
	}
	return nil
}
