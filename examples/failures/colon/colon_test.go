package colon

import (
	"testing"

	"github.com/yoke/yoke"
	"github.com/yoke/yoke/yoketest"
)

// The test never looks at the queue, and still fails if the job is refused.
func TestAnswerIsRecorded(t *testing.T) {
	c, _ := Notifications() // NewQueue refuses the contract if this has failed.
	queue, err := yoke.NewQueue(yoketest.New(t).Client(), c)
	if err != nil {
		t.Fatal(err)
	}
	if status := Answered(t.Context(), queue, 7); status != "recorded" {
		t.Errorf("the status is %q", status)
	}
}
