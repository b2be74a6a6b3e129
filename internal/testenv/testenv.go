// Package testenv finds and starts the outside parts that tests run against.
package testenv

import (
	"os"
	"testing"
)

// Missing skips a test that lacks something it needs, or fails it where
// BATON_TEST_ALL says that nothing may be skipped.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("BATON_TEST_ALL") != "" {
		t.Fatalf("BATON_TEST_ALL is set, but this test needs %s", what)
	}
	t.Skipf("needs %s", what)
}
