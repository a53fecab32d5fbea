package yokeui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yoke/yoke/internal/search"
)

// A filterForm is a filter as a URL and a form have it.
type filterForm struct {
	State, ID, Name, Group, Reason, Pattern string
	Where                                   []string
	// Age is a duration within which jobs must be, or after a minus, beyond which.
	Age string
}

func (r *request) filterForm() filterForm {
	text := func(name string) string { return strings.TrimSpace(r.params.Get(name)) }
	return filterForm{
		State: text("state"), ID: text("id"), Name: text("name"), Group: text("group"), Reason: text("reason"), Pattern: text("pattern"), Age: text("age"),
		Where: slices.DeleteFunc(slices.Clone(r.params["where"]), func(condition string) bool { return strings.TrimSpace(condition) == "" }),
	}
}

// With gives the form's names and values for a link, after those that are given, which take their place.
func (f filterForm) With(pairs ...string) []string {
	all := slices.Clone(pairs)
	own := [][2]string{{"state", f.State}, {"id", f.ID}, {"name", f.Name}, {"group", f.Group}, {"reason", f.Reason}, {"pattern", f.Pattern}, {"age", f.Age}}
	for _, condition := range f.Where {
		own = append(own, [2]string{"where", condition})
	}
	for _, pair := range own {
		isGiven := false
		for i := 0; i < len(pairs); i += 2 {
			isGiven = isGiven || pairs[i] == pair[0]
		}
		if !isGiven {
			all = append(all, pair[:]...)
		}
	}
	return all
}

// An option is an entry of a drop-down list.
type option struct{ Value, Label string }

// Ages lists those that the form offers, and its own.
func (f filterForm) Ages() []option {
	ages := []option{
		{"", "Any time"}, {"15m", "Last 15 minutes"}, {"1h", "Last hour"}, {"24h", "Last day"},
		{"-1h", "Over an hour ago"}, {"-24h", "Over a day ago"}, {"-168h", "Over a week ago"},
	}
	if !slices.ContainsFunc(ages, func(o option) bool { return o.Value == f.Age }) {
		ages = append(ages, option{f.Age, f.Age})
	}
	return ages
}

// newSearch gives the search that the form and the request's cursor ask for, or what is wrong with them.
func (r *request) newSearch(f filterForm) (*search.Search, error) {
	s := &search.Search{
		Store: r.store, Cursor: r.params.Get("cursor"), HasSecrets: !r.payloads.isOpen(),
		Filter: search.Filter{ID: f.ID, Name: f.Name, Group: f.Group, Reason: f.Reason, Pattern: f.Pattern},
	}
	if f.State != "" {
		s.Filter.States = []string{f.State}
	}
	switch age, err := time.ParseDuration(f.Age); {
	case f.Age == "":
	case err != nil || age == 0:
		return nil, fmt.Errorf("the age must be a duration such as 1h, or -1h for older jobs, not %q", f.Age)
	case age > 0:
		s.Filter.After = time.Now().Add(-age)
	default:
		s.Filter.Before = time.Now().Add(age)
	}
	var err error
	s.Filter.Where, err = search.ParseWhere(f.Where)
	if err != nil {
		return nil, err
	}
	if err := r.payloads.checkSearch(s.Filter.Where); err != nil {
		return nil, err
	}
	return s, s.Check()
}

var errTimeUp = errors.New("the search has had its time")

// A timedSearch stops between two steps once its time is up, so that no call is left with an unknown outcome.
type timedSearch struct {
	search.Progress
	// IsCut says that there are jobs which it has not looked at.
	IsCut bool
}

// limit returns the context for s. The caller passes the search's error through end.
func (t *timedSearch) limit(ctx context.Context, s *search.Search, d time.Duration) (_ context.Context, end func(error) error) {
	ctx, cancel := context.WithCancelCause(ctx)
	deadline := time.Now().Add(d)
	s.OnProgress = func(p search.Progress) {
		t.Progress = p
		if time.Now().After(deadline) {
			cancel(errTimeUp)
		}
	}
	return ctx, func(err error) error {
		t.IsCut = err != nil && errors.Is(context.Cause(ctx), errTimeUp)
		cancel(nil)
		if t.IsCut {
			return nil
		}
		return err
	}
}
