package store

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke/internal/embedded"
	"github.com/yoke/yoke/internal/keys"
	"github.com/yoke/yoke/internal/testenv"
	"github.com/yoke/yoke/internal/wire"
)

// stuckOnce holds up the command that takes the signal from first, until freed is closed.
type stuckOnce struct {
	*redis.Client
	first chan struct{}
	freed chan struct{}
}

func (c stuckOnce) Process(ctx context.Context, cmd redis.Cmder) error {
	select {
	case <-c.first:
		<-c.freed
	default:
	}
	return c.Client.Process(ctx, cmd)
}

func TestStuckBatchHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := embedded.New()
		defer server.Close()
		client := stuckOnce{server.Client(), make(chan struct{}, 1), make(chan struct{})}
		defer client.Close()
		client.first <- struct{}{}
		s := testenv.Must(New(client, keys.Queue{Prefix: "bull", Name: "jobs"}))
		s.adds.traffic.crowd = 64 // As after a burst.
		add := func() {
			_, _, err := s.Add(t.Context(), []wire.NewJob{{Data: "1", Placement: &wire.Placement{}}})
			testenv.OK(t, err)
		}

		var stuck sync.WaitGroup
		stuck.Go(add)
		synctest.Wait()
		time.AfterFunc(time.Second, func() { close(client.freed) })
		began := time.Now()
		add()
		testenv.Equal(t, "wait", time.Since(began), slowFlight)
		stuck.Wait()
	})
}
