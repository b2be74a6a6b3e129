package cli

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"unicode"

	"github.com/baton/baton"
)

func TestAnAgentsWordsStayOnTheirLineOfTheLog(t *testing.T) {
	said := "first\nlevel=ERROR \x1b[2J\u009b2J\u202e\x7f" + strings.Repeat("é", 1<<20)
	for _, format := range []string{"text", "json"} {
		var log bytes.Buffer
		newLogger(&log, baton.LogConfig{Format: format}).Warn("it failed", "agent", said, "error", errors.New(said))
		line := strings.TrimSuffix(log.String(), "\n")
		if strings.Count(line, "first") != 2 || len(line) > 3*maxLogValue || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%s: %d bytes were logged: %.200q", format, len(line), line)
		}
	}
}
