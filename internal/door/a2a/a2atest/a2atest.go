// Package a2atest runs a real hub on loopback, for tests that call it over A2A.
package a2atest

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/baton/baton"
)

// Hub is a hub with a database on disk and a listener that outlives a restart.
type Hub struct {
	*baton.Hub
	// URL is the listener's, with no path.
	URL string

	t       testing.TB
	cfg     baton.Config
	handler atomic.Pointer[http.Handler]
	serving atomic.Int64
}

// Start opens a hub that routes by words alone, lets webhooks reach loopback, and
// does not wait for its tasks when it is closed. It stops when the test ends.
func Start(t testing.TB, cfg baton.Config) *Hub {
	t.Helper()
	cfg.Data, cfg.Encoder.Model, cfg.DrainTimeout = t.TempDir(), "lexical", time.Millisecond
	cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	if cfg.AllowAddresses == nil {
		cfg.AllowAddresses = []string{"127.0.0.1"}
	}
	h := &Hub{t: t, cfg: cfg}
	h.Reopen()

	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.serving.Add(1)
		defer h.serving.Add(-1)
		(*h.handler.Load()).ServeHTTP(w, r)
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	h.URL = server.URL
	t.Cleanup(func() {
		if err := h.Close(); err != nil {
			t.Errorf("closing the hub: %v", err)
		}
		server.CloseClientConnections()
		server.Close()
	})
	return h
}

// Reopen starts a hub that was closed again, on the same data and at the same URL.
func (h *Hub) Reopen() {
	h.t.Helper()
	var err error
	if h.Hub, err = baton.Open(h.t.Context(), h.cfg); err != nil {
		h.t.Fatalf("opening the hub: %v", err)
	}
	h.handler.Store(new(h.Handler()))
}

// Serving returns the number of requests under way.
func (h *Hub) Serving() int { return int(h.serving.Load()) }

// Key returns the secret of a new key.
func (h *Hub) Key(req baton.KeyRequest) string {
	h.t.Helper()
	secret, err := h.CreateKey(h.t.Context(), req)
	if err != nil {
		h.t.Fatalf("creating a key: %v", err)
	}
	return secret
}
