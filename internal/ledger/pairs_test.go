package ledger

import (
	"strings"
	"testing"

	"github.com/baton/baton/handoff"
)

// history has a task from alice to billing for each letter: o is ok, e escalated,
// b blocked, r blocked after routing, f blocked by a failed rule, t timed out, and
// T timed out on a large request.
func history(letters string) (tasks []handoff.Explanation) {
	for _, letter := range letters {
		d := handoff.Decision{Verdict: handoff.Routed, Ruling: &handoff.Ruling{Intervention: handoff.InterventionOK, Receiver: "billing"}}
		x := handoff.Explanation{Caller: "alice"}
		switch letter {
		case 'e':
			d.Verdict, d.Ruling.Intervention = handoff.Escalated, handoff.InterventionEscalate
		case 'r':
			d.Ranking.Candidates = []handoff.Candidate{{Agent: "billing"}}
			fallthrough
		case 'b', 'f':
			d.Verdict, d.Ruling.Intervention = handoff.Blocked, handoff.InterventionBlock
		case 'T':
			x.Tokens.Request = 1_000_000
			fallthrough
		case 't':
			x.Attempts = []handoff.Attempt{{Agent: "billing", Code: "idle_timeout"}}
		default:
			x.Attempts = []handoff.Attempt{{Agent: "billing"}}
		}
		d.Ruling.Findings = []handoff.Finding{{Rule: "limit", Intervention: d.Ruling.Intervention, Failed: letter == 'f'}}
		x.Decision = d
		tasks = append(tasks, x)
	}
	return tasks
}

func TestTheReportPointsOutPatternsWithTheirLikelyCause(t *testing.T) {
	for letters, want := range map[string]string{
		"oooooooo":                      "",
		"eeeoeeeo":                      "",
		"eeeeoooo":                      "",
		"bbtt":                          "",
		"bbb" + strings.Repeat("o", 60): "",
		"oooooeee":                      "rising_escalations: the policy does not fit",
		"ototot":                        "frequent_timeouts: the agent, or something",
		"oToToT":                        "frequent_timeouts: the tasks are oversized",
		"obobob":                        "repeated_blocks: the sender keeps asking",
		"ororor":                        "repeated_blocks: routing is stale",
		"ofofof":                        "repeated_blocks: the rule cannot be evaluated",
	} {
		got := ""
		for _, c := range Report(history(letters)).Concerns {
			got += c.Kind + ": " + c.Cause
		}
		if !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s gave %q, want %q", letters, got, want)
		}
	}
	if text := Report(history("ooeb")).String(); !strings.Contains(text, "50% of 4     alice -> billing: nudge=0 escalate=1 block=1 halt=0") {
		t.Errorf("the report is\n%s", text)
	}
}
