package baton

import (
	"context"

	"github.com/baton/baton/internal/door/ws"
)

// NetworkConfig says how long the hub waits for the agents that connect to it:
// HeartbeatTimeout and ReconnectGrace.
type NetworkConfig = ws.Config

// openNetwork comes before the tasks, so that connections outlast their draining.
func (h *hub) openNetwork(context.Context) error {
	h.network = ws.New(h.cfg.Network)
	h.undo = append(h.undo, h.network.Close)
	h.metrics.Gauge("agents_connected", "Agents that are connected over a WebSocket.", h.network.Connected)
	return nil
}
