package yokeotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/yoke/yoke/outbox"
)

// ObserveOutbox reports the gauges yoke.outbox.rows and yoke.outbox.oldest at each collection, until stop is called.
func (t *Telemetry) ObserveOutbox(box *outbox.Outbox) (stop func() error, err error) {
	rows, err1 := t.meter.Int64ObservableGauge("yoke.outbox.rows", metric.WithUnit("{job}"))
	oldest, err2 := t.meter.Float64ObservableGauge("yoke.outbox.oldest", metric.WithUnit("s"))
	name := attribute.String("yoke.outbox", box.String())
	return t.register(errors.Join(err1, err2), func(ctx context.Context, o metric.Observer) error {
		backlog, err := box.Backlog(ctx)
		if err == nil {
			o.ObserveInt64(rows, int64(backlog.Pending), metric.WithAttributes(name, stateKey.String("pending")))
			o.ObserveInt64(rows, int64(backlog.Undeliverable), metric.WithAttributes(name, stateKey.String("undeliverable")))
			o.ObserveFloat64(oldest, backlog.Oldest.Seconds(), metric.WithAttributes(name))
		}
		return err
	}, rows, oldest)
}
