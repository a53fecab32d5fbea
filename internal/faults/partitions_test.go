package faults

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
)

var twelve = Must(Must(yoke.NewContract[int]("bull", "spread", yoke.RemoveOnComplete(yoke.KeepNone()))).WithPartitions(12))

func servePool(t testing.TB, rdb redis.UniversalClient, c yoke.Contract[int], concurrency int, h yoke.Handler[int]) {
	cfg := yoke.WorkerConfig{Concurrency: concurrency, LockDuration: 4 * time.Second, StalledInterval: time.Second, MaxStalls: 100}
	pool := Must(yoke.NewPool(rdb, yoke.PoolConfig{WorkerConfig: cfg}))
	OK(t, yoke.Serve(pool, c, h, yoke.Share{}))
	Run(t, pool.Run)
}

func TestPartitionsSpreadEvenlyAndOutliveANodeAndAMigration(t *testing.T) {
	t.Parallel()
	NeedRedis(t)
	const jobs = 1200
	c := StartCluster(t, true)
	rdb := c.Client(t)
	q := Must(yoke.NewPartitionedQueue(rdb, twelve, yoke.WithReplicas(1, 20*time.Second)))
	nodes, perNode := map[string]*Redis{}, map[string]int{}
	for _, node := range c.Nodes {
		nodes[node.Addr] = node
	}
	ownerOf := func(index int) *Redis {
		return nodes[Must(rdb.MasterForKey(ctx, q.Partitions()[index].String())).Options().Addr]
	}
	for index := range 12 {
		perNode[ownerOf(index).Addr]++
	}
	Equal(t, "partitions on each node", perNode, map[string]int{ownerOf(0).Addr: 4, ownerOf(4).Addr: 4, ownerOf(8).Addr: 4})

	Must(q.AddBulk(ctx, numbered(jobs)))
	var ran [jobs]atomic.Bool
	var distinct atomic.Int32
	servePool(t, rdb, twelve, 8, func(_ context.Context, j *job) error {
		if !ran[j.Data].Swap(true) {
			distinct.Add(1)
		}
		time.Sleep(5 * time.Millisecond) // The work itself.
		return nil
	})
	Eventually(t, "the pool is under way", func() bool { return distinct.Load() > 50 })
	doomed := ownerOf(8)
	migrate(int(doomed.Admin.ClusterKeySlot(ctx, q.Partitions()[0].String()).Val()), ownerOf(0), ownerOf(4), doomed, func() {})
	doomed.Kill()
	Within(t, time.Minute, "every job has run", func() bool { return distinct.Load() == jobs })
}

// migrate moves a slot between two of the three primaries. It calls begun before the first key moves.
func migrate(slot int, from, to, third *Redis, begun func()) {
	to.Do("cluster", "setslot", slot, "importing", from.ID())
	from.Do("cluster", "setslot", slot, "migrating", to.ID())
	begun()
	for from.Admin.ClusterCountKeysInSlot(ctx, slot).Val() > 0 {
		args := []any{"migrate", "127.0.0.1", to.Port, "", 0, 5000, "keys"}
		for _, key := range from.Admin.ClusterGetKeysInSlot(ctx, slot, 5).Val() {
			args = append(args, key)
		}
		from.Do(args...)
	}
	for _, node := range []*Redis{to, from, third} {
		node.Do("cluster", "setslot", slot, "node", to.ID())
	}
}

func cpuOf(server *Redis) float64 {
	return Must(strconv.ParseFloat(server.Info("used_cpu_user"), 64)) + Must(strconv.ParseFloat(server.Info("used_cpu_sys"), 64))
}

// BenchmarkPartitions gives what three primaries spend to process a job, and how far the busiest is above their mean.
func BenchmarkPartitions(b *testing.B) {
	const jobs = 240_000
	one := Must(yoke.NewContract[int]("{bull}", "spread", yoke.RemoveOnComplete(yoke.KeepNone())))
	for name, contract := range map[string]yoke.Contract[int]{"one queue": one, "twelve partitions": twelve} {
		b.Run(name, func(b *testing.B) {
			c := StartCluster(b, false)
			rdb, partitions := c.Client(b), contract.Partitions()
			for _, partition := range partitions {
				Must(Must(yoke.NewQueue(rdb, partition)).AddBulk(ctx, make([]bulk, jobs/len(partitions))))
			}
			before, done := []float64{cpuOf(c.Nodes[0]), cpuOf(c.Nodes[1]), cpuOf(c.Nodes[2])}, make(chan bool, jobs)
			servePool(b, rdb, contract, 100, func(context.Context, *job) error {
				done <- true
				return nil
			})
			for range jobs {
				<-done
			}
			var sum, most float64
			calls := 0
			for i, node := range c.Nodes {
				spent := cpuOf(node) - before[i]
				sum += spent
				calls += node.Calls("evalsha")
				most = max(most, spent)
			}
			b.ReportMetric(jobs/float64(calls), "jobs/call")
			b.ReportMetric(sum*1e6/jobs, "redis-us/job")
			b.ReportMetric(100*(3*most/sum-1), "%-above-mean")
		})
	}
}

// BenchmarkPartitionsThroughFaults gives how far the busiest primary is above the mean, over a run in which two
// partitions swap their nodes, and a third node's replica takes over. That node counts with both its processes.
func BenchmarkPartitionsThroughFaults(b *testing.B) {
	const jobs = 480_000
	c := StartCluster(b, true)
	rdb, partitions := c.Client(b), twelve.Partitions()
	nodes := map[string]*Redis{}
	for _, node := range c.Nodes {
		nodes[node.Addr] = node
	}
	ownerOf := func(index int) *Redis {
		return nodes[Must(rdb.MasterForKey(ctx, partitions[index].String())).Options().Addr]
	}
	slotOf := func(index int) int { return int(rdb.ClusterKeySlot(ctx, partitions[index].String()).Val()) }
	first, second, doomed := ownerOf(0), ownerOf(4), ownerOf(8)
	heir := c.Nodes[slices.IndexFunc(c.Nodes, func(node *Redis) bool { return node.Info("master_port") == fmt.Sprint(doomed.Port) })]

	// The backlog stays short, so that a slot has few keys to move.
	room := make(chan bool, 6000)
	var done atomic.Int64
	servePool(b, rdb, twelve, 100, func(context.Context, *job) error {
		select {
		case <-room:
		default: // A failover may run a job twice.
		}
		done.Add(1)
		return nil
	})
	q := Must(yoke.NewPartitionedQueue(rdb, twelve))
	Run(b, func(ctx context.Context) error {
		for ctx.Err() == nil {
			for i := 0; i < 600 && ctx.Err() == nil; i++ {
				select {
				case room <- true:
				case <-time.After(time.Millisecond):
				}
			}
			if _, err := q.AddBulk(ctx, numbered(600)); err != nil && ctx.Err() == nil {
				b.Log("an add has met a fault:", err)
			}
		}
		return nil
	})
	reach := func(n int64) { Within(b, 2*time.Minute, "the jobs have run", func() bool { return done.Load() >= n }) }
	reach(jobs / 4)
	migrate(slotOf(0), first, second, doomed, func() {})
	migrate(slotOf(4), second, first, doomed, func() {})
	reach(jobs / 2)
	third := cpuOf(doomed) - cpuOf(heir)
	doomed.Kill()
	reach(jobs)
	spent := []float64{cpuOf(first), cpuOf(second), third + cpuOf(heir)}
	b.ReportMetric(100*(3*slices.Max(spent)/(spent[0]+spent[1]+spent[2])-1), "%-above-mean")
}
