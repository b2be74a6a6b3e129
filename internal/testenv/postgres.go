package testenv

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Postgres starts a throwaway PostgreSQL server on loopback for one test, and
// returns its URL.
func Postgres(t testing.TB) string {
	t.Helper()
	return StartPostgres(t).URL
}

// PostgresServer is a server that a test may crash.
type PostgresServer struct {
	URL string

	bin, dir, port string
	databases      atomic.Int64
}

// StartPostgres starts a server that ends with the test.
func StartPostgres(t testing.TB) *PostgresServer {
	t.Helper()
	s := &PostgresServer{bin: postgresFolder(), port: FreePort(t)}
	if s.bin == "" {
		Missing(t, "PostgreSQL's initdb and pg_ctl (Debian: apt-get install postgresql)")
	}
	// The test's own folder is closed to the user that a root test runs it as.
	var err error
	if s.dir, err = os.MkdirTemp("", "baton-postgres-"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(s.dir) })
	s.run(t, "initdb", "--pgdata=data", "--username=baton", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")
	s.Start(t)
	t.Cleanup(func() { s.Crash(t) })
	s.URL = s.url("postgres")
	return s
}

func (s *PostgresServer) url(database string) string {
	return "postgres://baton@127.0.0.1:" + s.port + "/" + database + "?sslmode=disable"
}

// NewDatabase returns the URL of another empty database.
func (s *PostgresServer) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	conn, err := pgx.Connect(t.Context(), s.URL)
	if err == nil {
		_, err = conn.Exec(t.Context(), "CREATE DATABASE "+name)
		_ = conn.Close(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return s.url(name)
}

// Crash stops the server with no warning to its clients, and no checkpoint.
func (s *PostgresServer) Crash(t testing.TB) {
	t.Helper()
	s.run(t, "pg_ctl", "stop", "--pgdata=data", "--mode=immediate")
}

// Start starts the server again, at the same address.
func (s *PostgresServer) Start(t testing.TB) {
	t.Helper()
	s.run(t, "pg_ctl", "start", "--pgdata=data", "--log=log", "--wait", "--timeout=300", "--options",
		fmt.Sprintf("-p %s -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off -c shared_buffers=16MB -c max_connections=300", s.port))
}

func (s *PostgresServer) run(t testing.TB, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(context.Background(), filepath.Join(s.bin, program), args...)
	cmd.Dir = s.dir
	if err := dropRoot(cmd, s.dir); err != nil {
		t.Fatal(err)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		t.Fatalf("%s: %v\n%s%s", program, err, out, log)
	}
}

func postgresFolder() string {
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path)
	}
	// Debian keeps the server's programs off the path.
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	return ""
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// EachDatabase runs test against SQLite, with an empty URL, and against PostgreSQL.
func EachDatabase(t *testing.T, test func(t *testing.T, databaseURL string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, "") })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}
