package transport

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// Hashes reads hashes of one slot from their primary, with no script. One that does not exist is empty.
func (s *Server) Hashes(ctx context.Context, keys []string) ([]map[string]string, error) {
	node, err := s.primary(ctx, keys[0])
	if err != nil {
		return nil, err
	}
	pipe := node.Pipeline()
	for _, key := range keys {
		pipe.HGetAll(ctx, key)
	}
	replies, err := pipe.Exec(ctx)
	if err != nil {
		return nil, err
	}
	hashes := make([]map[string]string, len(replies))
	for i, reply := range replies {
		hashes[i] = reply.(*redis.MapStringStringCmd).Val()
	}
	return hashes, nil
}
