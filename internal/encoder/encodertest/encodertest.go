// Package encodertest gives tests the default model.
package encodertest

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/baton/baton/internal/encoder"
	"github.com/baton/baton/internal/testenv"
)

var (
	open = sync.OnceValues(func() (encoder.Encoder, error) { return encoder.Open(context.Background(), encoder.Config{}) })
	pull = sync.OnceValues(func() (string, error) { return encoder.Pull(context.Background(), encoder.Config{}) })
)

// Model returns the default model, which is loaded once in a process and
// downloaded once on a machine.
func Model(t testing.TB) encoder.Encoder {
	t.Helper()
	return need(t, open)
}

// Folder returns the default model's folder, for a test that names it as the
// model of a hub or a command. The test must not change it.
func Folder(t testing.TB) string {
	t.Helper()
	return need(t, pull)
}

func need[T any](t testing.TB, get func() (T, error)) T {
	t.Helper()
	value, err := get()
	if err != nil {
		testenv.Missing(t, fmt.Sprintf("the default model, from `baton model pull` (%v)", err))
	}
	return value
}
