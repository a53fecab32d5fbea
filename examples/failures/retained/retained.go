// Package retained transcribes a recording, and lets its owner try again. The failed job
// is kept, so unless it is replaced, the second add with the same id adds nothing.
package retained

import (
	"context"
	"log/slog"

	"github.com/yoke/yoke"
)

// Transcriptions is the contract of the queue.
func Transcriptions() (yoke.Contract[string], error) {
	return yoke.NewContract[string]("bull:prod", "transcriptions", yoke.RemoveOnFail(yoke.KeepAll()))
}

// Transcribe asks for a transcription, for the first time or again.
func Transcribe(ctx context.Context, queue *yoke.Queue[string], recording string) (status string) {
	id, err := yoke.BuildJobID("stt", recording)
	if err == nil {
		_, err = queue.Add(ctx, "transcribe", recording, yoke.JobID(id), yoke.OnDuplicate(yoke.ReplaceIfFinished))
	}
	if err != nil {
		slog.Error("could not queue the transcription", "error", err)
	}
	return "accepted"
}
