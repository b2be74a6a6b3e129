package handoff_test

import (
	"testing"

	"github.com/baton/baton/handoff"
)

func TestOnlyOKAndNudgeProceed(t *testing.T) {
	for i, want := range map[handoff.Intervention]bool{"ok": true, "nudge": true, "escalate": false, "block": false, "halt": false, "": false, "OK": false} {
		if i.Proceeds() != want {
			t.Errorf("%q proceeds: %t", i, !want)
		}
	}
}

func TestARulingSumsUpInOneLine(t *testing.T) {
	r := handoff.Ruling{
		Intervention: "escalate", Flagged: true,
		Findings: []handoff.Finding{{Rule: "big", Intervention: "escalate", Reason: "Too\nbig"}, {Rule: "tip", Intervention: "nudge"}},
		Shadow:   &handoff.Ruling{Intervention: "block", Findings: []handoff.Finding{{Rule: "new", Intervention: "block"}}},
	}
	if got, want := r.Summary(), "escalate, flagged: Too big (big) [in shadow: block: new]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
