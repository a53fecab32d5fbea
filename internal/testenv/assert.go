package testenv

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// Quiet logs nothing.
var Quiet = slog.New(slog.DiscardHandler)

// Must panics on an error, for the steps of a test that are not what it is about.
func Must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// OK stops the test on an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal compares deeply, with nil equal to empty.
func Equal[V any](t testing.TB, what string, got, want V) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateErrors()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Is checks that err matches target.
func Is(t testing.TB, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("got the error %v, want %v", err, target)
	}
}

// Contains checks that text has every one of parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// Fails checks that there is an error, and that it has every one of parts.
func Fails(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("got no error, want one with %q", parts)
		return
	}
	Contains(t, err.Error(), parts...)
}

// Err drops a call's value.
func Err[V any](_ V, err error) error { return err }

// Collect panics on the first error of a listing.
func Collect[V any](seq iter.Seq2[V, error]) []V {
	var values []V
	for value, err := range seq {
		values = append(values, Must(value, err))
	}
	return values
}

// Receive waits for a signal.
func Receive[V any](t testing.TB, c <-chan V) V {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(time.Minute):
		t.Fatal("gave up waiting for a signal")
		panic("unreachable")
	}
}

// Run calls run in the background until stop is called or the test ends. stop returns run's error.
func Run(t testing.TB, run func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	t.Cleanup(func() { _ = stop() })
	return stop
}

// Log is a buffer that several goroutines may write to.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Logger writes to the buffer.
func (l *Log) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

// Await waits until the buffer has text.
func (l *Log) Await(t testing.TB, text string) {
	t.Helper()
	Eventually(t, "the log has "+text, func() bool { return strings.Contains(l.String(), text) })
}
