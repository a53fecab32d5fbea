package keys

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"
)

// WorkerConnection is the connection name by which BullMQ finds a worker.
func (q Queue) WorkerConnection(worker string) string {
	if worker == "" {
		return q.connection()
	}
	return q.connection() + ":w:" + worker
}

// ListenerConnection is the connection name by which BullMQ finds a reader of events.
func (q Queue) ListenerConnection() string { return q.connection() + ":qe" }

// ParseWorker undoes WorkerConnection. Another program's connection can pass for a worker of a queue that does not exist.
func ParseWorker(connection string) (queue Queue, worker string, ok bool) {
	for end := 0; end < len(connection); {
		// The prefix and the worker's name may both have ":w:" in them.
		if i := strings.Index(connection[end+1:], ":w:"); i >= 0 {
			end += 1 + i
		} else {
			end = len(connection)
		}
		queue, ok = Parse(connection[:end])
		if name, err := base64.StdEncoding.DecodeString(queue.Name); ok && err == nil && utf8.Valid(name) {
			return Queue{queue.Prefix, string(name)}, strings.TrimPrefix(connection[end:], ":w:"), true
		}
	}
	return Queue{}, "", false
}

func (q Queue) connection() string {
	return q.Prefix + ":" + base64.StdEncoding.EncodeToString([]byte(q.Name))
}
