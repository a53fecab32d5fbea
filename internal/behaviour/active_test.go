package behaviour

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/yoke/yoke/internal/store"
	. "github.com/yoke/yoke/internal/testenv"
	"github.com/yoke/yoke/internal/wire"
)

// Jobs that end together are cut off the active list in one piece, and any others in that piece are put back.
func TestEndingSomeJobsLeavesTheOthersActiveAndInOrder(t *testing.T) {
	each(t, func(e *env) {
		random, s := rand.New(rand.NewPCG(1, 0)), e.store()
		var held []string
		for round := range 30 {
			x := &store.Exchange{Room: 24 - len(held), Token: "token", Lock: time.Minute}
			e.fill(x.Room)
			for _, job := range Must(s.Exchange(ctx, x)).Claimed {
				held = append(held, job.ID)
			}

			x.Room = 0
			held = slices.DeleteFunc(held, func(id string) bool {
				ends := random.IntN(10) <= round%10
				if ends {
					x.Attempts = append(x.Attempts, &store.Attempt{ID: id, Token: x.Token, Ending: wire.Ending{To: wire.Completed}, Value: "1"})
				}
				return ends
			})
			if round%4 == 0 && len(x.Attempts) > 3 {
				x.Attempts[1], x.Attempts[3] = x.Attempts[3], x.Attempts[1]
			}
			Equal(e, "notes", len(Must(s.Exchange(ctx, x)).Notes), 0)
			active := Must(e.inspector.LRange(ctx, e.key("active"), 0, -1).Result())
			slices.Reverse(active)
			Equal(e, "active jobs", active, held)
		}
	})
}
