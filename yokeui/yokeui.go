// Package yokeui is a dashboard for BullMQ queues, whether Go or Node services use them. It is an [http.Handler] that
// works under any path, and loads nothing from elsewhere.
package yokeui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/transport"
)

// Config configures the dashboard. Only Authorize is required.
type Config struct {
	// Authorize is called for every request. It returns who the user is, for the log of changes, or an error to refuse
	// the request with status 403. Every change is a POST, so it can let some users look and others change.
	Authorize func(r *http.Request) (user string, err error)
	// AllowChanges offers retry, remove, cancel, promote and pause. Without it the dashboard is read-only.
	AllowChanges bool

	// HidePayloads keeps the data, results, progress and steps of jobs from being shown or searched.
	// Ids, names, group keys, errors and logs are still shown.
	HidePayloads bool
	// Redact does the same for only the fields with these names, in any case and at any depth.
	Redact []string

	// Queues, each written "<prefix>:<name>", are the only ones to offer. The default is all, which needs SCAN.
	Queues []string
	// MaxWait is how long a ready job may wait before that is a problem. The default is five minutes.
	MaxWait time.Duration
	// Logger replaces [slog.Default]. It hears of each change, and of who has made it.
	Logger *slog.Logger
}

// These bound what requests cost Redis and the process, however many come.
const (
	// mostRequests are served at a time. Another waits for up to admissionTime.
	mostRequests  = 8
	admissionTime = 5 * time.Second
	// longestURL is in bytes.
	longestURL = 32 << 10
	// answerTime is how long a page waits for Redis, beyond the time that it may spend on a search.
	answerTime = 3 * time.Second
)

const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

type dashboard struct {
	cfg      Config
	rdb      redis.UniversalClient
	server   *transport.Server
	logger   *slog.Logger
	payloads payloadPolicy
	// only is nil if every queue is offered.
	only []keys.Queue

	origins   *http.CrossOriginProtection
	admitted  chan struct{}
	survey    survey
	histories histories
}

// New returns the dashboard, and does no I/O. It needs no Close: the caller owns the client.
func New(rdb redis.UniversalClient, cfg Config) (http.Handler, error) {
	if cfg.Authorize == nil {
		return nil, errors.New("yokeui: Config.Authorize is required, since the dashboard shows every job to whoever reaches it")
	}
	if cfg.MaxWait != 0 && cfg.MaxWait < time.Millisecond {
		return nil, fmt.Errorf("yokeui: Config.MaxWait must be at least 1ms, not %v", cfg.MaxWait)
	}
	server, err := transport.NewServer(rdb)
	if err != nil {
		return nil, err
	}
	d := &dashboard{
		cfg: cfg, rdb: rdb, server: server, logger: cmp.Or(cfg.Logger, slog.Default()),
		origins: http.NewCrossOriginProtection(), admitted: make(chan struct{}, mostRequests),
	}
	d.payloads, err = newPayloadPolicy(cfg)
	if err != nil {
		return nil, err
	}
	for _, text := range cfg.Queues {
		queue, ok := keys.Parse(text)
		if !ok {
			return nil, fmt.Errorf("yokeui: %q names no queue: write PREFIX:NAME, as in bull:invoices", text)
		}
		if _, err := store.Open(server, queue); err != nil {
			return nil, err
		}
		if !slices.Contains(d.only, queue) {
			d.only = append(d.only, queue)
		}
	}
	return d, nil
}

func (d *dashboard) offers(queue keys.Queue) bool {
	return d.only == nil || slices.Contains(d.only, queue)
}

// ServeHTTP takes every view from the query and none from the path, which is why any path will do.
func (d *dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", securityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	user, err := d.cfg.Authorize(r)
	if err != nil {
		http.Error(w, "You are not allowed to do this.", http.StatusForbidden)
		return
	}
	req := &request{dashboard: d, w: w, params: r.URL.Query(), user: user, isPost: r.Method == http.MethodPost}
	if err := req.check(r); err != nil {
		req.fail(err)
		return
	}
	if req.params.Has("asset") {
		serveAsset(w, req.params.Get("asset"))
		return
	}
	select {
	case d.admitted <- struct{}{}:
		defer func() { <-d.admitted }()
	case <-time.After(admissionTime):
		req.fail(refusal{http.StatusTooManyRequests, "The dashboard is busy with other requests. Try again in a moment."})
		return
	case <-r.Context().Done():
		return
	}
	ctx := r.Context()
	if req.isPost {
		ctx = context.WithoutCancel(ctx) // A change that has begun is logged with its outcome, also if the user leaves.
	}
	if err := req.serve(ctx); err != nil {
		req.fail(err)
	}
}
