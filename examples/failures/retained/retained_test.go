package retained

import (
	"context"
	"errors"
	"testing"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/yoketest"
)

func TestRetryIsAccepted(t *testing.T) {
	fake := yoketest.New(t)
	c, _ := Transcriptions() // NewQueue refuses the contract if this has failed.
	queue, err := yoke.NewQueue(fake.Client(), c)
	if err != nil {
		t.Fatal(err)
	}
	Transcribe(t.Context(), queue, "call-42")
	yoketest.RunAll(fake, c, func(context.Context, *yoke.Job[string]) error { return errors.New("the service is down") })

	if status := Transcribe(t.Context(), queue, "call-42"); status != "accepted" {
		t.Errorf("the status is %q", status)
	}
}
