package yokeui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/yoke/yoke/internal/search"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/words"
)

// changeTime is how long one request counts or changes jobs. What is left then needs another.
const changeTime = 20 * time.Second

// pastTenses has every action.
var pastTenses = map[string]string{
	"retry": "retried", "promote": "promoted", "cancel": "cancelled", "remove": "removed", "pause": "paused", "resume": "resumed",
}

var consequences = map[string]string{
	"retry":   "Each becomes ready, and runs again.",
	"promote": "Each becomes ready now.",
	"cancel":  "Pending jobs fail, and running ones are told to stop.",
	"remove":  "They are deleted for good. A parent that waits for one counts that as its failure.",
	"pause":   "No worker starts a job until it is resumed. Running jobs go on.",
	"resume":  "Workers start its jobs again.",
}

// A confirmation is the page that a change shows first. Its form posts to Submit.
type confirmation struct {
	Action, Question, Consequence string
	// Count is that of the jobs affected. IsCut says that more may match, which are left for another time.
	Count int
	IsCut bool
	// Conditions are the filter's, as names and values.
	Conditions   []option
	Submit, Back string
}

// change asks for a GET, and acts for a POST.
func (r *request) change(ctx context.Context) error {
	action := r.params.Get("action")
	switch {
	case pastTenses[action] == "":
		return refusal{http.StatusBadRequest, "There is no such action."}
	case action == "pause" || action == "resume":
		return r.pauseOrResume(ctx, action)
	case r.params.Has("job"):
		return r.changeJob(ctx, action, r.params.Get("job"))
	}
	return r.changeMatching(ctx, action)
}

func (r *request) confirm(action string, c confirmation) error {
	c.Action = words.Capitalized(action)
	c.Consequence = cmp.Or(c.Consequence, consequences[action])
	return r.render("change", c.Question, c)
}

// finish logs a change with the given attributes, and leads to the URL next, which says what was done.
func (r *request) finish(action, next string, result search.Result, err error, attributes ...any) error {
	r.survey.expire()
	attributes = append([]any{"user", r.user, "queue", r.queue.String(), "action", action, "done", result.Done}, attributes...)
	if err != nil {
		r.logger.Warn("yokeui: a change has failed", append(attributes, "error", err)...)
		if result.Done > 0 {
			return fmt.Errorf("%s Then: %w", search.Summary(pastTenses[action], result.Done, result.Changed, result.Refused), err)
		}
		return err
	}
	r.logger.Info("yokeui: a change was made", attributes...)
	next += fmt.Sprintf("&did=%s&done=%d&changed=%d&refused=%d", action, result.Done, result.Changed, result.Refused)
	// http.Redirect would add the request's path, from which a router may have stripped the mount.
	r.w.Header().Set("Location", next)
	r.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// noticeOf says what finish has put in a URL. It takes only numbers from there, so a link cannot put words in our mouth.
func noticeOf(params url.Values) string {
	action := params.Get("did")
	count := func(name string) int {
		n, _ := strconv.Atoi(params.Get(name))
		return n
	}
	switch {
	case pastTenses[action] == "":
		return ""
	case action == "pause" || action == "resume":
		return words.Capitalized(pastTenses[action]) + "."
	}
	notice := search.Summary(pastTenses[action], count("done"), count("changed"), count("refused"))
	if params.Has("cut") {
		notice += " The time for one request ran out, so repeat it for the others."
	}
	return notice
}

// pauseOrResume pauses or resumes the queue, or one of its groups.
func (r *request) pauseOrResume(ctx context.Context, action string) error {
	key, isGroup := r.params.Get("key"), r.params.Has("key")
	c := confirmation{Question: words.Capitalized(action) + " the queue?", Count: r.header.Counts.Pending(), Submit: r.link("change", "action", action), Back: r.link("")}
	do := map[string]func(context.Context) error{"pause": r.queue.Pause, "resume": r.queue.Resume}[action]
	if isGroup {
		group, err := r.queue.Group(ctx, key)
		if err != nil {
			return err
		}
		c = confirmation{Question: fmt.Sprintf("%s the group %q?", words.Capitalized(action), key), Count: group.Waiting, Submit: c.Submit + "&key=" + url.QueryEscape(key), Back: r.link("groups")}
		onGroup := map[string]func(context.Context, string) error{"pause": r.queue.PauseGroup, "resume": r.queue.ResumeGroup}[action]
		do = func(ctx context.Context) error { return onGroup(ctx, key) }
	}
	if !r.isPost {
		c.Consequence = fmt.Sprintf("It has %s. %s", jobCount(c.Count, "pending"), consequences[action])
		return r.confirm(action, c)
	}
	if isGroup {
		return r.finish(action, c.Back, search.Result{}, do(ctx), "group", key)
	}
	return r.finish(action, c.Back, search.Result{}, do(ctx))
}

func jobCount(n int, kind string) string {
	return strings.Join(strings.Fields(number(n)+" "+kind+map[bool]string{true: " job", false: " jobs"}[n == 1]), " ")
}

func (r *request) changeJob(ctx context.Context, action, id string) error {
	m, err := r.mustFindJob(ctx, id, search.Outline)
	if err != nil {
		return err
	}
	next := r.link("job", "id", id)
	if !r.isPost {
		c := confirmation{
			Question: words.Capitalized(action) + " 1 job?", Count: 1, Submit: r.link("change", "action", action, "job", id), Back: next,
			Conditions: []option{{id, "id"}, {clip(200, m.Name), "name"}, {m.State(), "state"}},
		}
		if action == "remove" {
			counts, err := r.store.ChildCounts(ctx, id)
			if err != nil {
				return err
			}
			children := counts[store.PendingSet] + counts[store.CompletedSet] + counts[store.IgnoredSet] + counts[store.FailedSet]
			c.Consequence = "It is deleted for good. A parent that waits for it goes on without it."
			if children > 0 {
				c.Question = fmt.Sprintf("Remove 1 job, with its %s and their descendants?", jobCount(children, "child"))
			}
		}
		return r.confirm(action, c)
	}
	switch store.Action(action) {
	case store.Retry:
		err = r.queue.Retry(ctx, id)
	case store.Promote:
		err = r.queue.Promote(ctx, id)
	case store.Cancel:
		_, err = r.queue.Cancel(ctx, id)
	case store.Remove:
		err = r.queue.Remove(ctx, id)
		next = r.link("jobs")
	}
	if err != nil {
		return r.finish(action, next, search.Result{}, err, "job", id)
	}
	return r.finish(action, next, search.Result{Done: 1}, nil, "job", id)
}

func (r *request) changeMatching(ctx context.Context, action string) error {
	form := r.filterForm()
	change := search.Change{Action: store.Action(action), DryRun: !r.isPost}
	s, err := r.newSearch(form)
	if err == nil {
		err = change.Check(&s.Filter)
	}
	if err == nil && r.isPost {
		err = r.boundToConfirmation(s, &change)
	}
	if err != nil {
		return badRequest(err)
	}
	var timed timedSearch
	searchCtx, end := timed.limit(ctx, s, changeTime)
	result, err := s.Apply(searchCtx, change)
	err = end(err)
	back := r.link("jobs", form.With()...)
	if form.Pattern != "" {
		back = r.link("failures")
	}
	if r.isPost {
		if timed.IsCut {
			back += "&cut=1"
		}
		// The values of a filter may be those of payloads, which stay out of logs.
		var names []string
		for _, condition := range conditionsOf(form) {
			names = append(names, condition.Label)
		}
		return r.finish(action, back, result, err, "changed", result.Changed, "refused", result.Refused, "state", form.State, "filter", strings.Join(names, ","))
	}
	if err != nil {
		return err
	}
	submit := form.With("action", action, "limit", strconv.Itoa(result.Matched), "until", strconv.FormatInt(result.Newest.UnixMilli(), 10))
	return r.confirm(action, confirmation{
		Question: fmt.Sprintf("%s %s?", words.Capitalized(action), jobCount(result.Matched, "")), Count: result.Matched, IsCut: timed.IsCut,
		Conditions: conditionsOf(form), Submit: r.link("change", submit...), Back: back,
	})
}

// boundToConfirmation keeps a change to the jobs that the user has agreed to: no more, and none that is newer.
func (r *request) boundToConfirmation(s *search.Search, change *search.Change) error {
	limit, limitErr := strconv.Atoi(r.params.Get("limit"))
	until, untilErr := strconv.ParseInt(r.params.Get("until"), 10, 64)
	if limitErr != nil || untilErr != nil || limit < 1 {
		return errors.New("the change has not been confirmed with a count")
	}
	change.Limit = limit
	if before := time.UnixMilli(until + 1); s.Filter.Before.IsZero() || before.Before(s.Filter.Before) {
		s.Filter.Before = before
	}
	return s.Check()
}

func conditionsOf(form filterForm) (conditions []option) {
	pairs := form.With()
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			conditions = append(conditions, option{Label: pairs[i], Value: pairs[i+1]})
		}
	}
	return conditions
}
