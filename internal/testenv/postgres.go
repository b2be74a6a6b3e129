package testenv

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

// Postgres starts a throwaway PostgreSQL server on loopback for one test, and
// returns its URL.
func Postgres(t testing.TB) string {
	t.Helper()
	bin := postgresFolder()
	if bin == "" {
		Missing(t, "PostgreSQL's initdb and pg_ctl (Debian: apt-get install postgresql)")
	}
	// The test's own folder is closed to the user that a root test runs it as.
	dir, err := os.MkdirTemp("", "baton-postgres-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	run := func(program string, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(context.Background(), filepath.Join(bin, program), args...)
		cmd.Dir = dir
		if err := dropRoot(cmd, dir); err != nil {
			t.Fatal(err)
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			log, _ := os.ReadFile(filepath.Join(dir, "log"))
			t.Fatalf("%s: %v\n%s%s", program, err, out, log)
		}
	}
	port := FreePort(t)
	run("initdb", "--pgdata=data", "--username=baton", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")
	run("pg_ctl", "start", "--pgdata=data", "--log=log", "--wait", "--timeout=300", "--options",
		fmt.Sprintf("-p %s -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off -c shared_buffers=16MB", port))
	t.Cleanup(func() { run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate") })
	return "postgres://baton@127.0.0.1:" + port + "/postgres?sslmode=disable"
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
