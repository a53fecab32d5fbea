package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/transport"
)

type queue = yoke.Queue[json.RawMessage]

// The parsers' own errors quote the URL, or the part of a password that they have taken for something else.
var errBadURL = errors.New("the Redis URL cannot be read: write redis://USER:PASSWORD@HOST:PORT/DB, or " +
	"redis+sentinel://HOST:PORT?master_name=NAME, with special characters in the password percent-encoded")

func (a *app) connect(ctx context.Context) (*transport.Server, error) {
	if a.rdb == nil {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		if err := a.dial(ctx, cmp.Or(a.url, os.Getenv("REDIS_URL"))); err != nil {
			return nil, err
		}
	}
	return transport.NewServer(a.rdb)
}

func (a *app) dial(ctx context.Context, address string) error {
	if address == "" {
		return errors.New("which Redis? Give --redis URL, or set REDIS_URL")
	}
	scheme, rest, _ := strings.Cut(strings.TrimSpace(address), "://")
	scheme, sentinel := strings.CutSuffix(scheme, "+sentinel")
	address = scheme + "://" + rest
	if parsed, err := url.Parse(address); err != nil || parsed.User == nil && strings.Contains(rest, "@") && !sentinel || parsed.Fragment != "" {
		return errBadURL
	}

	if sentinel {
		options, err := redis.ParseFailoverURL(address)
		if err != nil || options.MasterName == "" {
			return errBadURL
		}
		if err := a.trust(options.TLSConfig); err != nil {
			return err
		}
		a.rdb = redis.NewFailoverClient(options)
		return reach(a.rdb.Ping(ctx).Err())
	}

	options, err := redis.ParseURL(address)
	if err != nil {
		return errBadURL
	}
	if err := a.trust(options.TLSConfig); err != nil {
		return err
	}
	client := redis.NewClient(options)
	a.rdb = client
	// Taken for a single server, a node of a cluster would show a third of the queues and no error.
	if server, err := transport.NewServer(client); err != nil {
		return err
	} else if isNode, err := server.IsClusterNode(ctx); err != nil || !isNode {
		return reach(err)
	}
	a.rdb = redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{options.Addr}, Username: options.Username, Password: options.Password, TLSConfig: options.TLSConfig,
	})
	return client.Close()
}

func reach(err error) error {
	if err != nil {
		return fmt.Errorf("cannot use Redis: %w", err)
	}
	return nil
}

func (a *app) trust(config *tls.Config) error {
	if a.caFile == "" {
		return nil
	}
	if config == nil {
		return errors.New("--tls-ca needs a URL that starts with rediss")
	}
	certificates, err := readFile(a.caFile, 16<<20)
	config.RootCAs = x509.NewCertPool()
	if err == nil && !config.RootCAs.AppendCertsFromPEM(certificates) {
		return fmt.Errorf("%s has no certificate in PEM form", a.caFile)
	}
	return err
}

func parseQueue(text string) (keys.Queue, error) {
	name, ok := keys.Parse(text)
	if !ok {
		return name, fmt.Errorf("%q names no queue: write PREFIX:NAME, as in bull:%s", text, strings.Trim(text, ":"))
	}
	return name, nil
}

func (a *app) openStore(ctx context.Context, text string) (*store.Store, error) {
	name, err := parseQueue(text)
	if err != nil {
		return nil, err
	}
	server, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	return store.Open(server, name)
}

// mustExist keeps a typo from making a new queue, or from passing for an empty one.
func mustExist(ctx context.Context, s *store.Store) error {
	exists, err := s.Exists(ctx)
	if err == nil && !exists {
		return fmt.Errorf("there is no queue %q: see yoke queues", s.Queue)
	}
	return err
}

func (a *app) open(c yoke.Contract[json.RawMessage]) (*queue, error) {
	return yoke.NewQueue(a.rdb, c, yoke.WithLogger(slog.New(slog.NewTextHandler(a.err, &slog.HandlerOptions{Level: slog.LevelWarn}))))
}

// queueCommand is a command whose first argument is a queue that exists. run gets the others.
func (a *app) queueCommand(use, short string, least, most int, run func(ctx context.Context, q *queue, args []string) error) *cobra.Command {
	if most >= 0 {
		most++
	}
	return command(use, short, least+1, most, func(ctx context.Context, args []string) error {
		s, err := a.openStore(ctx, args[0])
		if err != nil {
			return err
		}
		if err := mustExist(ctx, s); err != nil {
			return err
		}
		c, err := yoke.NewContract[json.RawMessage](s.Queue.Prefix, s.Queue.Name)
		if err != nil {
			return err
		}
		q, err := a.open(c)
		if err != nil {
			return err
		}
		return run(ctx, q, args[1:])
	})
}
