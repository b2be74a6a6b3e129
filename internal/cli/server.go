package cli

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"time"

	"github.com/baton/baton"
)

// lastWords is how long requests have to finish once the hub has closed.
const lastWords = 2 * time.Second

// server is a hub that is listening.
type server struct {
	hub      *baton.Hub
	http     *http.Server
	log      *slog.Logger
	local    localHub
	loopback bool
	failed   chan error
}

// startServer opens a hub and serves it on listener, which it takes over.
func startServer(ctx context.Context, cfg baton.Config, listener net.Listener) (*server, error) {
	keyFile, err := filepath.Abs(filepath.Join(cfg.Data, "admin.key"))
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	hub, err := baton.Open(ctx, cfg)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	address := listener.Addr().(*net.TCPAddr)
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	s := &server{
		hub: hub, log: cfg.Logger, loopback: address.IP.IsLoopback(), failed: make(chan error, 1),
		local: localHub{URL: "http://" + net.JoinHostPort(host, strconv.Itoa(address.Port)), KeyFile: keyFile},
		http: &http.Server{
			Handler: hub.Handler(), Protocols: new(http.Protocols),
			ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10,
			ErrorLog: slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelWarn),
		},
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetUnencryptedHTTP2(true) // for gRPC
	go func() { s.failed <- s.http.Serve(listener) }()
	return s, nil
}

// wait serves until ctx ends, and then stops.
func (s *server) wait(ctx context.Context) error {
	select {
	case err := <-s.failed:
		return errors.Join(err, s.stop())
	case <-ctx.Done():
		s.log.Info("draining: tasks under way may finish; a second signal stops the hub at once, and they carry on at the next start")
		return s.stop()
	}
}

// stop drains the hub while still serving, so that callers get their answers.
func (s *server) stop() error {
	err := s.hub.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		err = errors.Join(err, s.http.Close())
	}
	return err
}
