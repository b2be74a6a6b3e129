package testenv

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Promised holds lines, which list what users can build on, to the file at path.
// A line that has gone breaks someone's program. A new one is added to the file by
// running the test with BATON_PROMISE=1, so that nothing is promised by accident.
func Promised(t testing.TB, path string, lines []string) {
	t.Helper()
	raw, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(raw), func(r rune) bool { return r == '\n' || r == '\r' })
	slices.Sort(promised)
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	for _, line := range promised {
		if _, kept := slices.BinarySearch(lines, line); !kept {
			t.Errorf("%s promises what has gone or changed: %s", path, line)
		}
	}
	if os.Getenv("BATON_PROMISE") != "" && !t.Failed() {
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range lines {
		if _, known := slices.BinarySearch(promised, line); !known {
			t.Errorf("%s is new: hide it, or run with BATON_PROMISE=1 to promise it in %s", line, path)
		}
	}
}
