package plan

import (
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

func observe(t *testing.T, l *Learned, times int, o Outcome) {
	t.Helper()
	for range times {
		if err := l.Observe(o); err != nil {
			t.Fatal(err)
		}
	}
}

func graded(agent, skill string, score float64) Outcome {
	return Outcome{Assignment: Assignment{Agent: agent, Skill: skill}, Score: &score, At: noon}
}

func TestEvidenceOutweighsAClaimAndThenFades(t *testing.T) {
	s := duel(0.95, 0.4, 0, 1)
	observe(t, &s.Learned, 10, graded("old", "job", 0.2))
	observe(t, &s.Learned, 10, graded("new", "job", 1))
	for now, want := range map[time.Time]string{noon: "new", noon.AddDate(1, 0, 0): "old"} {
		if s.Now = now; decide(t, s).Owners["job"] != want {
			t.Errorf("at %v, want %s:\n%s", now, want, decide(t, s).Explain())
		}
	}
}

func TestRecentOutcomesOutweighALongPast(t *testing.T) {
	var l Learned
	observe(t, &l, 5000, graded("a", "x", 1))
	observe(t, &l, 50, graded("a", "x", 0))
	if got := l.Expect("a", "x", nil, noon); got > 0.4 {
		t.Errorf("after 50 failures in a row it still expects %.2f", got)
	}
}

func TestTrustIsMostlyPerSkill(t *testing.T) {
	var l Learned
	observe(t, &l, 20, graded("a", "x", 0))
	if x, y := l.Expect("a", "x", nil, noon), l.Expect("a", "y", nil, noon); x > 0.1 || y < 0.35 || y >= neutralPrior {
		t.Errorf("failing at x leaves %.2f there and %.2f at y", x, y)
	}
}

func TestALaterGradeReplacesTheFirstScore(t *testing.T) {
	var regraded, direct Learned
	grade := graded("a", "x", 0.2)
	observe(t, &direct, 1, grade)
	observe(t, &regraded, 1, graded("a", "x", 1))
	grade.Replaces = new(1.0)
	observe(t, &regraded, 1, grade)
	if a, b := regraded.Expect("a", "x", nil, noon), direct.Expect("a", "x", nil, noon); math.Abs(a-b) > 1e-12 {
		t.Errorf("regraded %v, graded at once %v", a, b)
	}
}

func TestBrokenQuotesAreCorrectedAndMeasurementsAreNot(t *testing.T) {
	s := duel(0.4, 0.95, 0, 1)
	s.Steps[0].Candidates[1].Cost = new(0.3)
	for range 2 {
		a := decide(t, s).Schedule[0]
		if a.Agent != "new" || a.QuotedCost != 0.3 {
			t.Fatalf("got %+v", a)
		}
		observe(t, &s.Learned, 1, Outcome{Assignment: a, Cost: new(3.0)})
	}
	if d := decide(t, s); d.Mode != Self {
		t.Errorf("the agent that charges ten times its quote is still believed:\n%s", d.Explain())
	}
	s.Steps[0].Candidates[1].Measured = true
	if d := decide(t, s); d.Cost != 0.3 {
		t.Errorf("a measured cost became %v", d.Cost)
	}
}

func TestCreditIsPartialForInheritedWorkAndTeamScores(t *testing.T) {
	var l Learned
	observe(t, &l, 1, Outcome{Assignment: decide(t, duel(0.2, 0.9, 0.5, 0.5)).Schedule[0], Score: new(1.0)})
	if err := l.ObserveTask(TaskOutcome{Route: decide(t, specialists()).Route, Score: 1}); err != nil {
		t.Fatal(err)
	}
	if heir, member := l.Agents["new"].Skills["job"].Weight, l.Agents["artist"].Skills["draw"].Weight; heir != 0.75 || member != teamCredit {
		t.Errorf("the heir's outcome weighs %v and the team member's %v", heir, member)
	}
}

func TestAPairThatWorksBadlyTogetherIsSplit(t *testing.T) {
	s := specialists()
	s.Steps[1].Needs = []string{"draw"}
	s.Agents = append(s.Agents, Agent{Name: "poet", Cost: 2, LatencyMS: 1000})
	s.Steps[1].Candidates = append(s.Steps[1].Candidates, offer("poet", 0.93))
	route := decide(t, s).Route
	for range 10 {
		if err := s.Learned.ObserveTask(TaskOutcome{Route: route, Score: 0.2, StepsScored: true}); err != nil {
			t.Fatal(err)
		}
	}
	if after := decide(t, s).Owners["write"]; route.Owners["write"] != "writer" || after != "poet" {
		t.Errorf("write went to %s and then to %s", route.Owners["write"], after)
	}
}

func TestTheSuccessModelCalibrates(t *testing.T) {
	s := duel(0.95, 0.5, 0, 1)
	for range 500 {
		if err := s.Learned.ObserveTask(TaskOutcome{Route: decide(t, s).Route, Score: 0.4, StepsScored: true}); err != nil {
			t.Fatal(err)
		}
	}
	if d := decide(t, s); math.Abs(d.Success-0.4) > 0.05 || d.Mode != Self {
		t.Error(d.Explain())
	}
}

func TestABadOutcomeTeachesNothing(t *testing.T) {
	var l Learned
	for _, err := range []error{
		l.Observe(graded("a", "x", 1.5)), l.Observe(graded("a", "x", math.NaN())), l.Observe(graded("", "x", 1)),
		l.ObserveTask(TaskOutcome{Score: 1}), l.ObserveTask(TaskOutcome{Route: decide(t, specialists()).Route, Score: -1}),
	} {
		if err == nil || l.Agents != nil || l.Model.Updates != 0 {
			t.Errorf("got %v and %+v", err, l)
		}
	}
}

func TestAVersion1SnapshotStillWorksWithAnotherRoster(t *testing.T) {
	data, err := os.ReadFile("testdata/learned-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	s := duel(0.9, 0.6, 0, 1)
	if err := json.Unmarshal(data, &s.Learned); err != nil {
		t.Fatal(err)
	}
	if got, want := encode(t, s.Learned), strings.Join(strings.Fields(string(data)), ""); got != want {
		t.Errorf("the snapshot was saved again as %s", got)
	}
	if d := decide(t, s); d.Mode != Handoff {
		t.Errorf("the evidence against the incumbent was lost:\n%s", d.Explain())
	}
	if part := encode(t, s.Learned.ReadBy(s)); strings.Contains(part, "retired") || strings.Contains(part, "translate") {
		t.Errorf("the decision did not read all of %s", part)
	}
}

func TestADamagedOrNewerSnapshotIsRefusedWhole(t *testing.T) {
	for snapshot, want := range map[string]string{
		`{"version":2}`: "upgrade",
		`{"version":1,"agents":{"a":{"skills":{"x":{"sum":3,"weight":1}}}}}`: `agent "a"`,
		`{"version":1,"model":{"updates":-1}}`:                               "damaged",
		`{"agents":[]}`:                                                      "reading learned state",
	} {
		var l Learned
		observe(t, &l, 1, graded("kept", "x", 1))
		if err := json.Unmarshal([]byte(snapshot), &l); err == nil || !strings.Contains(err.Error(), want) || len(l.Agents["kept"].Skills) != 1 {
			t.Errorf("%s: got %v and %+v", snapshot, err, l)
		}
	}
}
