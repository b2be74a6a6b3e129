package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/baton/baton/internal/testenv"
)

func TestEveryTaskIsTimed(t *testing.T) {
	cards := filepath.Join(t.TempDir(), "poet.json")
	if err := os.WriteFile(cards, []byte(`{"name":"poet","url":"http://127.0.0.1:9","skills":[{"id":"verse","name":"Writes poems"}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if err := run(t.Context(), cards, true, strings.NewReader(`["a poem", "a sum"]`), &out); err != nil {
		t.Fatal(err)
	}
	var times []float64
	if err := json.Unmarshal(out.Bytes(), &times); err != nil || len(times) != 2 {
		t.Errorf("got %s, %v", &out, err)
	}
}

func TestScoringAndSupervisor(t *testing.T) {
	python, err := exec.LookPath("python3")
	if err != nil {
		testenv.Missing(t, "Python 3.10 or later")
	}
	if out, err := exec.CommandContext(t.Context(), python, "-B", "-m", "unittest", "test_bench").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
