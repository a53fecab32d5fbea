package integration

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

func steppedContract(name string) yoke.Contract[int] {
	return Must(yoke.NewContract[int]("bull", name))
}

// stepsRole works the queue that is named after a point of its job. The first attempt kills the process there.
func stepsRole(args []string) {
	rdb, deadly := redis.NewClient(&redis.Options{Addr: args[0]}), args[1]
	cfg := yoke.WorkerConfig{LockDuration: time.Second, StalledInterval: 200 * time.Millisecond, MaxStalls: 10}
	_ = Must(yoke.NewWorker(rdb, steppedContract(deadly), func(ctx context.Context, j *job) error {
		pass := func(point string) {
			if point == deadly && j.AttemptsStarted == 1 {
				Must(0, syscall.Kill(os.Getpid(), syscall.SIGKILL))
				select {}
			}
		}
		sum := 0
		for n := 1; n <= 3; n++ {
			sum += Must(yoke.Step(ctx, j, fmt.Sprint(n), func(context.Context) (int, error) {
				Must(rdb.Append(ctx, "ran-"+deadly, fmt.Sprint(n)).Result())
				pass(fmt.Sprint("in-", n))
				return n, nil
			}))
			pass(fmt.Sprint("after-", n))
		}
		return j.SetResult(sum)
	}, cfg)).Run(ctx)
}

func TestAKilledWorkerRepeatsNoStoredStep(t *testing.T) {
	t.Parallel()
	server := NewRedis(t)
	runs := map[string]string{"in-1": "1123", "after-1": "123", "in-2": "1223", "after-2": "123", "in-3": "1233", "after-3": "123"}
	for point := range runs {
		Must(Must(yoke.NewQueue(server.Admin, steppedContract(point))).Add(ctx, "job", 0))
		Must(startRole(t, "steps", server.Addr, point).Process.Wait())
		startRole(t, "steps", server.Addr, point)
	}
	limited, cancel := context.WithTimeout(ctx, testLimit)
	defer cancel()
	for point, want := range runs {
		Equal(t, "the result", Must(yoke.Await[int](limited, Must(yoke.NewQueue(server.Admin, steppedContract(point))), "1")), 6)
		Equal(t, "the steps that ran, with a kill "+point, server.Admin.Get(ctx, "ran-"+point).Val(), want)
	}
}
