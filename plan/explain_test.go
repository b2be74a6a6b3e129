package plan_test

import (
	"strings"
	"testing"

	"github.com/baton/baton/plan"
)

func TestADeadlineThatHasPassedIsExplainedAsSuch(t *testing.T) {
	d, err := plan.Decide(plan.Situation{
		Steps:      []plan.Step{{Name: "code", Candidates: []plan.Candidate{{Agent: "ada"}}}},
		Agents:     []plan.Agent{{Name: "ada"}},
		DeadlineMS: new(1000.0),
		Checkpoint: plan.Checkpoint{ElapsedMS: 3000},
	})
	if err != nil {
		t.Fatal(err)
	}
	if text := d.Explain(); !strings.Contains(text, "this one is already past the deadline") {
		t.Errorf("the explanation is:\n%s", text)
	}
}
