package yokeui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/words"
)

// A request is one view or one change.
type request struct {
	*dashboard
	w      http.ResponseWriter
	params url.Values
	user   string
	isPost bool

	// These are set once the request's queue has been opened.
	store  *store.Store
	queue  *yoke.Queue[json.RawMessage]
	header *queueHeader
}

// A view serves one kind of URL of a queue.
type view struct {
	serve func(*request, context.Context) error
	// searchTime is the longest that it goes through jobs.
	searchTime time.Duration
}

var views = map[string]view{
	"":           {serve: (*request).summary},
	"jobs":       {(*request).jobs, searchStepTime},
	"failures":   {(*request).failures, countTime},
	"workers":    {serve: (*request).workers},
	"groups":     {serve: (*request).groups},
	"schedulers": {serve: (*request).schedulers},
	"job":        {serve: (*request).job},
	"data":       {serve: (*request).download},
	"change":     {(*request).change, changeTime},
}

// A refusal is an error that is the request's own, and not that of Redis.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

func badRequest(err error) error {
	return refusal{http.StatusBadRequest, words.Capitalized(err.Error()) + "."}
}

// check refuses what no view may be asked.
func (r *request) check(raw *http.Request) error {
	isChange := r.params.Get("view") == "change"
	switch {
	case len(raw.URL.RawQuery) > longestURL:
		return refusal{http.StatusRequestURITooLong, "The address is too long."}
	case raw.Method != http.MethodGet && raw.Method != http.MethodHead && (!r.isPost || !isChange):
		r.w.Header().Set("Allow", "GET, HEAD")
		return refusal{http.StatusMethodNotAllowed, "This page can only be read."}
	case isChange && !r.cfg.AllowChanges:
		return refusal{http.StatusForbidden, "This dashboard is read-only."}
	case r.origins.Check(raw) != nil:
		return refusal{http.StatusForbidden, "The change was refused, since it came from another site."}
	}
	// A condition that cannot be read would be dropped, and a filter would then match more than was meant.
	if _, err := url.ParseQuery(raw.URL.RawQuery); err != nil {
		return refusal{http.StatusBadRequest, "The address cannot be read: percent-encode its special characters."}
	}
	return nil
}

func (r *request) serve(ctx context.Context) error {
	v, isKnown := views[r.params.Get("view")]
	if !isKnown {
		return refusal{http.StatusNotFound, "There is no such page."}
	}
	if !r.params.Has("queue") && !r.params.Has("view") {
		return r.overview(ctx)
	}
	openCtx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	if err := r.open(openCtx, r.params.Get("queue")); err != nil {
		return err
	}
	ctx, cancel = context.WithTimeout(ctx, answerTime+v.searchTime)
	defer cancel()
	return v.serve(r, ctx)
}

// queueHeader is what every page of a queue starts with.
type queueHeader struct {
	keys.Queue
	store.Settings
	Counts yoke.Counts
}

func (r *request) open(ctx context.Context, text string) error {
	missing := refusal{http.StatusNotFound, fmt.Sprintf("There is no queue %q here.", text)}
	name, ok := keys.Parse(text)
	if !ok || !r.offers(name) {
		return missing
	}
	s, err := store.Open(r.server, name)
	if err != nil {
		return missing
	}
	settings, err := s.Settings(ctx)
	if err != nil {
		return err
	}
	if !settings.IsUsed() && r.only == nil {
		return missing
	}
	contract, err := yoke.NewContract[json.RawMessage](name.Prefix, name.Name)
	if err != nil {
		return badRequest(err)
	}
	// The queue would announce itself in the log on each request.
	r.queue, err = yoke.NewQueue(r.rdb, contract, yoke.WithLogger(slog.New(warningsOnly{r.logger.Handler()})))
	if err != nil {
		return err
	}
	s.Notify(func(err error) {
		r.logger.Error("yokeui: a call has met a key that it cannot use", "queue", text, "error", err)
	}, func(int) {})
	r.store = s
	counts, err := r.queue.Counts(ctx)
	if err != nil {
		return err
	}
	r.header = &queueHeader{Queue: name, Settings: settings, Counts: counts}
	return nil
}

type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

func (h warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{h.Handler.WithAttrs(attrs)}
}

// link gives the URL of one of the queue's views, with more parameters as names and values.
func (r *request) link(view string, more ...string) string {
	return queueLink(r.store.Queue, view, more...)
}

func queueLink(queue keys.Queue, view string, more ...string) string {
	return link(append([]string{"queue", queue.String(), "view", view}, more...)...)
}

// link gives a URL that has only a query, of those names and values that are not empty.
func link(pairs ...string) string {
	text := "?"
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] == "" {
			continue
		}
		if text != "?" {
			text += "&"
		}
		text += pairs[i] + "=" + url.QueryEscape(pairs[i+1])
	}
	return text
}

// errorPage is the content of a page that could not be served.
type errorPage struct {
	Heading, Detail string
	// IsOutage has the page try again by itself.
	IsOutage bool
}

func (r *request) fail(err error) {
	status, page := http.StatusInternalServerError, errorPage{Heading: "Something went wrong", Detail: err.Error()}
	refused, isRefused := errors.AsType[refusal](err)
	_, isWrongState := errors.AsType[*yoke.StateError](err)
	switch {
	case isRefused:
		status = refused.status
		page.Heading = http.StatusText(status)
	case errors.Is(err, yoke.ErrOutcomeUnknown):
		status = http.StatusServiceUnavailable
		page.Heading = "The change may or may not have been made"
	case errors.Is(err, yoke.ErrUnavailable) || errors.Is(err, context.DeadlineExceeded):
		status = http.StatusServiceUnavailable
		page.Heading = "Redis is not answering"
		page.IsOutage = !r.isPost
	case errors.Is(err, yoke.ErrNotFound):
		status = http.StatusNotFound
		page.Heading = "The job is gone"
	case isWrongState:
		status = http.StatusConflict
		page.Heading = "The job has moved on"
	}
	r.renderStatus(status, "error", page.Heading, page)
}
