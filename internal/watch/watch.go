// Package watch lets the strict fake see what ordinary application code does with its client.
package watch

import (
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke/internal/keys"
)

// A Watcher is told, on the caller's goroutine, of what a test should know.
type Watcher interface {
	// Opened says that a producer, or a consumer, of the queue has been made.
	Opened(queue keys.Queue, consumer bool)
	// Refused says that a job was refused through the caller's fault.
	Refused(queue string, err error)
	// Running says that a handler is about to be called, and how to end its context.
	Running(queue, id string, interrupt func(cause error)) (returned func())
}

var watchers sync.Map // by the client's *redis.Options

// Set puts a client under watch until the returned function is called.
func Set(client *redis.Options, w Watcher) (unset func()) {
	watchers.Store(client, w)
	return func() { watchers.Delete(client) }
}

// Nobody is the Watcher of a client that has none.
var Nobody Watcher = nobody{}

// Of never returns nil.
func Of(client *redis.Options) Watcher {
	if w, ok := watchers.Load(client); ok {
		return w.(Watcher)
	}
	return Nobody
}

type nobody struct{}

func (nobody) Opened(keys.Queue, bool)                    {}
func (nobody) Refused(string, error)                      {}
func (nobody) Running(string, string, func(error)) func() { return func() {} }
