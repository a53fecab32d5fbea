package store

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// go-redis does not interrupt a read when a context ends, so a call that must be prompt
// runs on a goroutine of its own. For a small call to a server that is near, waking that
// goroutine costs nearly as much as the call. Such a call is first tried on the caller's
// goroutine under a short timeout. If that runs out, its receipt makes it safe to go on the usual way.
const (
	briefBytes   = 16 << 10
	nearWithin   = 2 * time.Millisecond
	briefTimeout = 50 * time.Millisecond
)

type hastyClient struct {
	*redis.Client
	made time.Time
}

// hastyView is client with briefTimeout. It is made anew each second, to pick up hooks that have been added since.
func (s *Store) hastyView(client *redis.Client) *redis.Client {
	hasty := s.hasty.Load()
	if hasty == nil || time.Since(hasty.made) > time.Second {
		hasty = &hastyClient{client.WithTimeout(briefTimeout), time.Now()}
		s.hasty.Store(hasty)
	}
	return hasty.Client
}

// await is resolve for a caller who must get an answer as soon as ctx ends.
func (c *call) await(ctx context.Context) (reply, error) {
	if ctx.Err() != nil {
		return nil, ended(ctx)
	}
	if client, plain := c.store.rdb.(*redis.Client); plain && c.brief && c.replicas.Count == 0 && ctx.Done() != nil && c.store.near.Load() {
		c.begin()
		answer, err := c.attempt(ctx, c.store.hastyView(client))
		if err == nil {
			c.sender.release()
			return answer, nil
		}
		if final := c.judge(ctx, err); final != nil {
			c.sender.release()
			return nil, final
		}
	}
	return promptly(ctx, c.resolve, c.abandon)
}

// promptly runs do, but when ctx ends it returns at once with the error that abandon gives.
func promptly[T any](ctx context.Context, do func(context.Context) (T, error), abandon func(context.Context) error) (T, error) {
	if ctx.Done() == nil {
		return do(ctx)
	}
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = do(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		var none T
		return none, abandon(ctx)
	}
}
