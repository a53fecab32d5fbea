package main

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/yoke/yoke"
	. "github.com/yoke/yoke/internal/testenv"
	"github.com/yoke/yoke/yokeotel"
	"github.com/yoke/yoke/yokeprom"
)

func (b *bench) hooks() []yoke.Hooks {
	switch b.Feature {
	case "hooks":
		return []yoke.Hooks{{AroundJob: func(ctx context.Context, _ *yoke.RawJob, next func(context.Context) error) error { return next(ctx) }}}
	case "OpenTelemetry":
		return []yoke.Hooks{Must(yokeotel.New(yokeotel.Config{
			TracerProvider: trace.NewTracerProvider(trace.WithBatcher(tracetest.NewNoopExporter())),
			MeterProvider:  metric.NewMeterProvider(metric.WithReader(metric.NewManualReader())),
		})).Hooks()}
	case "Prometheus":
		collector := yokeprom.New()
		prometheus.MustRegister(collector)
		return []yoke.Hooks{collector.Hooks()}
	}
	return nil
}
