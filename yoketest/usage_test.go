package yoketest_test

import (
	"context"
	"testing"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/yoketest"
)

func TestSignUp(t *testing.T) {
	fake := yoketest.New(t)
	queue, err := yoke.NewQueue(fake.Client(), contract) // As in production.
	if err != nil {
		t.Fatal(err)
	}
	if _, err := queue.Add(t.Context(), "welcome", 7); err != nil {
		t.Fatal(err)
	}

	yoketest.AssertEnqueued(fake, contract, yoketest.Want[int]{Name: "welcome", Data: 7})
	ends := yoketest.RunAll(fake, contract, func(context.Context, *yoke.Job[int]) error { return nil })
	if ends[0].Ending != yoke.EndCompleted {
		t.Errorf("the job ended with %v", ends[0].Err)
	}
}
