package transport

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// A managed Redis often forbids the commands in this file, and then they give ErrUnsupported.

// onPrimaries runs do on the primary that holds key, or if key is empty, on every primary in turn.
func (s *Server) onPrimaries(ctx context.Context, key string, do func(singleClient) error) error {
	nodes, err := interruptible(ctx, func(ctx context.Context) ([]singleClient, error) { return s.primaries(ctx, key) }, ContextError)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if err := do(node); err != nil {
			return err
		}
	}
	return nil
}

// ask runs a command that only reads. It is not retried, except past connections that were dropped while idle.
func ask[T any](ctx context.Context, s *Server, command string, do func(context.Context) (T, error)) (T, error) {
	pauses := retryPauses{server: s}
	value, err := interruptible(ctx, do, ContextError)
	for pauses.skips(err) {
		value, err = interruptible(ctx, do, ContextError)
	}
	switch {
	case err == nil || ctx.Err() != nil:
		return value, err
	case isTransient(err):
		return value, unavailable(err)
	case HasCode(err, "NOPERM", "ERR"):
		return value, fmt.Errorf("%s: %w", command, ErrUnsupported)
	}
	return value, err
}

// Ping returns an error unless the server answers. It does not wait for one that is down.
func (s *Server) Ping(ctx context.Context) error {
	_, err := ask(ctx, s, "PING", func(ctx context.Context) (string, error) { return s.rdb.Ping(ctx).Result() })
	return err
}

// Scan passes the keys that match pattern to visit, some at a time. A key may come twice.
// It looks on the primary that holds near or, if that is empty, on all.
func (s *Server) Scan(ctx context.Context, near, pattern string, visit func([]string) error) error {
	return s.onPrimaries(ctx, near, func(node singleClient) error {
		for cursor := uint64(0); ; {
			page, err := ask(ctx, s, "SCAN", func(ctx context.Context) (*redis.ScanCmd, error) {
				page := node.Scan(ctx, cursor, pattern, 4000)
				return page, page.Err()
			})
			if err != nil {
				return err
			}
			var found []string
			found, cursor = page.Val()
			if err := visit(found); err != nil || cursor == 0 {
				return err
			}
		}
	})
}

// HashesWithField returns those of keys that are hashes with that field, and that this user may read.
func (s *Server) HashesWithField(ctx context.Context, keys []string, field string) ([]string, error) {
	replies, err := interruptible(ctx, func(ctx context.Context) ([]redis.Cmder, error) {
		return s.rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for _, key := range keys {
				pipe.HExists(ctx, key, field)
			}
			return nil
		})
	}, ContextError)
	if err != nil && !isReply(err) {
		return nil, err
	}
	var found []string
	for i, reply := range replies {
		has, err := reply.(*redis.BoolCmd).Result()
		if err != nil && !HasCode(err, "WRONGTYPE", "NOPERM") {
			return nil, err
		}
		if has {
			found = append(found, keys[i])
		}
	}
	return found, nil
}

// Connection is a named client of the server.
type Connection struct {
	Name, Addr string
	Age        time.Duration
}

// Connections lists the named connections to our database, on the primary that holds near or, if that is empty, on all.
func (s *Server) Connections(ctx context.Context, near string) ([]Connection, error) {
	var connections []Connection
	err := s.onPrimaries(ctx, near, func(node singleClient) error {
		database, err := s.databaseOf(ctx, node)
		if err != nil {
			return err
		}
		list, err := ask(ctx, s, "CLIENT LIST", func(ctx context.Context) (string, error) { return node.ClientList(ctx).Result() })
		for line := range strings.Lines(list) {
			fields := clientFields(line)
			if fields["name"] != "" && fields["db"] == database {
				seconds, _ := strconv.Atoi(fields["age"]) // A server that gives no age has 0.
				connections = append(connections, Connection{Name: fields["name"], Addr: fields["addr"], Age: time.Duration(seconds) * time.Second})
			}
		}
		return err
	})
	return connections, err
}

// databaseOf gives the number of the client's database. That of redis.NewFailoverClusterClient is not in its options.
func (s *Server) databaseOf(ctx context.Context, node singleClient) (string, error) {
	if !s.HasOwnSlots() {
		return strconv.Itoa(node.Options().DB), nil
	}
	line, err := ask(ctx, s, "CLIENT INFO", func(ctx context.Context) (string, error) {
		cmd := redis.NewStringCmd(ctx, "client", "info")
		err := node.Process(ctx, cmd)
		return cmd.Val(), err
	})
	return clientFields(line)["db"], err
}

func clientFields(line string) map[string]string {
	fields := map[string]string{}
	for field := range strings.FieldsSeq(line) {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	return fields
}

// SafeEviction is the only policy under which Redis never deletes keys to make room.
const SafeEviction = "noeviction"

// EvictionPolicy gives the policy of the primary that holds near or, if that is empty, the least safe of all.
func (s *Server) EvictionPolicy(ctx context.Context, near string) (string, error) {
	policy := SafeEviction
	err := s.onPrimaries(ctx, near, func(node singleClient) error {
		info, err := ask(ctx, s, "INFO", func(ctx context.Context) (string, error) { return node.Info(ctx, "memory").Result() })
		if err != nil {
			return err
		}
		_, rest, ok := strings.Cut(info, "maxmemory_policy:")
		if !ok {
			return fmt.Errorf("INFO has no maxmemory_policy: %w", ErrUnsupported)
		}
		found, _, _ := strings.Cut(rest, "\r")
		if found != SafeEviction {
			policy = found
		}
		return nil
	})
	return policy, err
}

// IsClusterNode reports whether a single client's server is part of a cluster.
func (s *Server) IsClusterNode(ctx context.Context) (bool, error) {
	// Unlike INFO and CLUSTER, HELLO is open to every user.
	hello, err := interruptible(ctx, func(ctx context.Context) (any, error) {
		return s.rdb.Do(ctx, "hello", s.single.Options().Protocol).Result()
	}, ContextError)
	if HasCode(err, "ERR") {
		return false, nil
	}
	fields, _ := hello.(map[any]any)
	flat, _ := hello.([]any)
	return fields["mode"] == "cluster" || slices.Contains(flat[:min(len(flat), 10)], any("cluster")), err
}
