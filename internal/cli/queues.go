package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/yoke/yoke/internal/health"
	"github.com/yoke/yoke/internal/store"
	"github.com/yoke/yoke/internal/transport"
)

type queueRow struct {
	Queue           string  `json:"queue"`
	Waiting         int     `json:"waiting"`
	Prioritized     int     `json:"prioritized"`
	Delayed         int     `json:"delayed"`
	WaitingChildren int     `json:"waitingChildren"`
	Active          int     `json:"active"`
	Completed       int     `json:"completed"`
	Failed          int     `json:"failed"`
	Paused          bool    `json:"paused"`
	Workers         *int    `json:"workers"`
	OldestWaiting   float64 `json:"oldestWaitingSeconds"`
	*health.Rates
}

// openAll opens the named queues, or with none named, all.
func (a *app) openAll(ctx context.Context, names []string) (stores []*store.Store, err error) {
	server, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	named := len(names) > 0
	if !named {
		found, err := store.Queues(ctx, server, "", func(found int) { a.progress("scanning: %d queues", found) })
		if err != nil {
			return nil, err
		}
		for _, queue := range found {
			names = append(names, queue.String())
		}
	}
	for _, name := range names {
		s, err := a.openStore(ctx, name)
		if err == nil && named {
			err = mustExist(ctx, s)
		}
		if err != nil {
			return nil, err
		}
		stores = append(stores, s)
	}
	return stores, nil
}

// printQueues adds the rates if it is given meters.
func (a *app) printQueues(ctx context.Context, stores []*store.Store, meters []health.Meter) error {
	server, err := a.connect(ctx)
	if err != nil {
		return err
	}
	workers := health.FindWorkers(ctx, server, "")
	columns := []any{"QUEUE", "READY", "DELAYED", "PARENTS", "ACTIVE", "COMPLETED", "FAILED", "WORKERS", "OLDEST", "PAUSED"}
	if meters != nil {
		columns = append(columns, "ADDED/S", "COMPLETED/S", "FAILED/S")
	}
	l := a.list(columns...)
	for i, s := range stores {
		st, err := health.Measure(ctx, s)
		if err != nil {
			return err
		}
		row := queueRow{
			s.Queue.String(), st.Waiting, st.Prioritized, st.Delayed, st.WaitingChildren, st.Active, st.Completed, st.Failed,
			st.Paused, nil, st.OldestWaiting.Seconds(), nil,
		}
		if workers.Err == nil {
			row.Workers = new(workers.Count(s.Queue))
		}
		cells := []any{
			row.Queue, st.Ready(), st.Delayed, st.WaitingChildren, st.Active, st.Completed, st.Failed,
			orUnknown(row.Workers), st.OldestWaiting.Round(time.Second), st.Paused,
		}
		if meters != nil {
			activity, err := meters[i].Read(ctx, s, 10*time.Second, 3000)
			if err != nil {
				return err
			}
			row.Rates = new(activity.Rates())
			cells = append(cells, fmt.Sprintf("%.1f", row.Added), fmt.Sprintf("%.1f", row.Rates.Completed), fmt.Sprintf("%.1f", row.Rates.Failed))
		}
		l.add(row, cells...)
	}
	return l.close()
}

func (a *app) queues() *cobra.Command {
	return command("queues [QUEUE...]", "List queues with their counts", 0, -1, func(ctx context.Context, args []string) error {
		stores, err := a.openAll(ctx, args)
		if err != nil {
			return err
		}
		return a.printQueues(ctx, stores, nil)
	})
}

func (a *app) top() *cobra.Command {
	var interval time.Duration
	var frames int
	cmd := command("top [QUEUE...]", "Watch counts, rates and age live", 0, -1, func(ctx context.Context, args []string) error {
		if interval < 10*time.Millisecond {
			return errors.New("--interval must be at least 10ms")
		}
		stores, err := a.openAll(ctx, args)
		meters := make([]health.Meter, len(stores))
		for frame := 1; err == nil; frame++ {
			if isTerminal(a.out) && !a.json {
				_, _ = fmt.Fprint(a.out, "\x1b[H\x1b[2J")
			}
			err = a.printQueues(ctx, stores, meters)
			if frame == frames || err == nil && !transport.Sleep(ctx, interval) {
				break
			}
		}
		if ctx.Err() != nil {
			return nil
		}
		return err
	})
	cmd.Flags().DurationVar(&interval, "interval", 2*time.Second, "the time between updates")
	cmd.Flags().IntVar(&frames, "count", 0, "stop after this many updates")
	return cmd
}
