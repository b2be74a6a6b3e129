package baton

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	"github.com/baton/baton/handoff"
	"github.com/baton/baton/internal/build"
)

// Explain returns why a task went where it did. id is the task's, or the
// caller's own for the handoff.
func (h *Hub) Explain(ctx context.Context, id string) (Explanation, error) {
	return h.audit.Explain(ctx, h.who, id)
}

// Report returns the explanations of the latest tasks that f selects, and their
// totals.
func (h *Hub) Report(ctx context.Context, f Filter) (handoff.Report, error) {
	return h.audit.Report(ctx, h.who, f)
}

// Trace returns what happened in a session, in order.
func (h *Hub) Trace(ctx context.Context, session string) ([]handoff.TraceEvent, error) {
	return h.audit.Trace(ctx, h.who, session)
}

// OnSignal has fn called with each later signal of the kinds, or of every kind
// if none is given, whoever's task it is about. Calls come in order, after the
// signal is in the ledger. A hook that panics or hangs is logged and delays no
// task; one that falls 1,024 signals behind misses some.
func (h *Hub) OnSignal(fn func(Signal), kinds ...handoff.SignalKind) { h.hooks.Add(fn, kinds...) }

func (c Config) tracer() trace.Tracer {
	if c.TracerProvider == nil {
		return nil
	}
	return c.TracerProvider.Tracer(build.Module, trace.WithInstrumentationVersion(build.Read().Version))
}

// Metrics returns each series' value under its Prometheus name, such as
// `baton_routes_total{verdict="routed"}`. Only admins and auditors get the series
// that name callers.
func (h *Hub) Metrics() map[string]float64 { return h.metrics.Snapshot(h.who.ReadsAll()) }
