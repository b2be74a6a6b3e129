package cli

import (
	"context"
	"errors"
	"fmt"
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
	hub  *baton.Hub
	http []*http.Server
	log  *slog.Logger
	// url is the public listener's. local is the internal one's, if there is one.
	url      string
	local    localHub
	loopback bool
	failed   chan error
}

// startServer opens a hub and serves it on listener, which it takes over, and on
// the internal address if cfg has one.
func startServer(ctx context.Context, cfg baton.Config, listener net.Listener) (_ *server, err error) {
	var internal net.Listener
	defer func() {
		for _, l := range []net.Listener{listener, internal} {
			if err != nil && l != nil {
				_ = l.Close()
			}
		}
	}()
	s := &server{log: cfg.Logger, loopback: listener.Addr().(*net.TCPAddr).IP.IsLoopback(), failed: make(chan error, 2)}
	if s.local.KeyFile, err = filepath.Abs(filepath.Join(cfg.Data, "admin.key")); err != nil {
		return nil, err
	}
	if cfg.InternalListen != "" {
		if internal, err = new(net.ListenConfig).Listen(ctx, "tcp", cfg.InternalListen); err != nil {
			return nil, fmt.Errorf("cannot listen (%w): choose another address with --internal-listen HOST:PORT", err)
		}
	} else if len(cfg.InternalRoles) > 0 {
		return nil, errors.New("internal_roles would have no effect: set internal_listen too")
	}
	if s.hub, err = baton.Open(ctx, cfg); err != nil {
		return nil, err
	}
	s.local.CertFile, s.local.Postgres = cfg.TLS.CertFile, cfg.Database != ""
	if internal == nil {
		s.url = s.serve(listener, s.hub.Handler())
		s.local.URL = s.url
	} else {
		s.url, s.local.URL = s.serve(listener, s.hub.PublicHandler()), s.serve(internal, s.hub.Handler())
	}
	return s, nil
}

// serve returns the URL at which this machine reaches the handler.
func (s *server) serve(listener net.Listener, handler http.Handler) string {
	h := &http.Server{
		Handler: handler, Protocols: new(http.Protocols), TLSConfig: s.hub.TLSConfig(),
		ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	h.Protocols.SetHTTP1(true)
	s.http = append(s.http, h)
	address := listener.Addr().(*net.TCPAddr)
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	host = net.JoinHostPort(host, strconv.Itoa(address.Port))
	if h.TLSConfig != nil {
		h.Protocols.SetHTTP2(true)
		go func() { s.failed <- h.ServeTLS(listener, "", "") }()
		return "https://" + host
	}
	h.Protocols.SetUnencryptedHTTP2(true) // for gRPC
	go func() { s.failed <- h.Serve(listener) }()
	return "http://" + host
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
	if err != nil {
		err = fmt.Errorf("the hub has stopped, but not cleanly: %w", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	for _, h := range s.http {
		if h.Shutdown(ctx) != nil {
			err = errors.Join(err, h.Close())
		}
	}
	return err
}
