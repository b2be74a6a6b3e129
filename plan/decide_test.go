package plan

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
)

func offer(agent string, score float64) Candidate { return Candidate{Agent: agent, Score: &score} }

// duel is one step, in flight with "old", that "new" could take.
func duel(old, rival, progress, portability float64) Situation {
	return Situation{
		Steps:     []Step{{Name: "job", Candidates: []Candidate{offer("old", old), offer("new", rival)}}},
		Agents:    []Agent{{Name: "old", Cost: 0.1, LatencyMS: 1000}, {Name: "new", Cost: 0.1, LatencyMS: 1000}},
		Incumbent: "old", Budget: new(1.0), DeadlineMS: new(10_000.0),
		Checkpoint: Checkpoint{InFlight: []Work{{Step: "job", Progress: progress, Portability: &portability}}},
	}
}

// specialists is two steps, each with its expert, and a weak lead.
func specialists() Situation {
	return Situation{
		Steps: []Step{
			{Name: "draw", Candidates: []Candidate{offer("lead", 0.4), offer("artist", 0.95), offer("writer", 0.2)}},
			{Name: "write", Candidates: []Candidate{offer("lead", 0.4), offer("artist", 0.2), offer("writer", 0.95)}},
		},
		Agents: []Agent{{Name: "lead", Cost: 1, LatencyMS: 1000}, {Name: "artist", Cost: 2, LatencyMS: 1000}, {Name: "writer", Cost: 2, LatencyMS: 1000}},
	}
}

func with(s Situation, change func(*Situation)) Situation {
	change(&s)
	return s
}

func decide(t testing.TB, s Situation) Decision {
	t.Helper()
	d, err := Decide(s)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func owners(d Decision) string {
	var names []string
	for _, step := range slices.Sorted(maps.Keys(d.Owners)) {
		names = append(names, d.Owners[step])
	}
	return fmt.Sprint(d.Mode, names)
}

func TestChoosesTheRightOwners(t *testing.T) {
	work := func(s Situation, change func(*Work)) Situation {
		change(&s.Checkpoint.InFlight[0])
		return s
	}
	for name, c := range map[string]struct {
		situation Situation
		want      string
	}{
		"nearly done and unportable": {duel(0.6, 0.95, 0.9, 0.05), "self[old]"},
		"barely started":             {duel(0.6, 0.95, 0.1, 0.05), "handoff[new]"},
		"half done and portable":     {duel(0.6, 0.95, 0.5, 0.95), "handoff[new]"},
		"far weaker, however late":   {duel(0.25, 0.95, 0.9, 0.05), "handoff[new]"},
		"a gain within the margin":   {duel(0.9, 0.91, 0, 1), "self[old]"},
		"no margin":                  {with(duel(0.9, 0.91, 0, 1), func(s *Situation) { s.Preferences.SwitchMargin = new(0.0) }), "handoff[new]"},
		"poor quality":               {work(duel(0.9, 0.8, 0.5, 0.5), func(w *Work) { w.Quality = new(0.1) }), "handoff[new]"},
		"stalled":                    {work(duel(0.9, 0.6, 0.5, 0.5), func(w *Work) { w.RemainingMS = new(60_000.0) }), "handoff[new]"},
		"heading over budget":        {work(duel(0.9, 0.6, 0.5, 0.5), func(w *Work) { w.RemainingCost = new(2.0) }), "handoff[new]"},
		"pinned":                     {work(duel(0.2, 0.95, 0.1, 1), func(w *Work) { w.Pinned = true }), "self[old]"},
		"rival had it before":        {work(duel(0.2, 0.95, 0.1, 1), func(w *Work) { w.Previous = []string{"new"} }), "self[old]"},
		"moved too often":            {work(duel(0.2, 0.95, 0.1, 1), func(w *Work) { w.Previous = []string{"a", "b"} }), "self[old]"},
		"failed, however often moved": {with(duel(0.95, 0.3, 0.9, 0), func(s *Situation) {
			s.Checkpoint.Failed, s.Checkpoint.InFlight[0].Previous = []Failure{{Agent: "old"}}, []string{"a", "new"}
		}), "handoff[new]"},
		"left the roster": {with(duel(0.95, 0.3, 0.9, 0), func(s *Situation) {
			s.Agents, s.Steps[0].Candidates, s.Checkpoint.Left = s.Agents[1:], s.Steps[0].Candidates[1:], []string{"old"}
		}), "handoff[new]"},
		"rival too dear":      {with(duel(0.4, 0.95, 0, 1), func(s *Situation) { s.Agents[1].Cost = 1.01 }), "self[old]"},
		"rival just in reach": {with(duel(0.4, 0.95, 0, 1), func(s *Situation) { s.Agents[1].Cost = 1 }), "handoff[new]"},
		"budget spent":        {with(duel(0.4, 0.95, 0, 1), func(s *Situation) { s.Agents[1].Cost, s.Checkpoint.Spent = 0.5, 0.6 }), "self[old]"},
		"rival too slow":      {with(duel(0.4, 0.95, 0, 1), func(s *Situation) { s.Agents[1].LatencyMS = 10_001 }), "self[old]"},
		"rival's quote binds": {with(duel(0.4, 0.95, 0, 1), func(s *Situation) { s.Steps[0].Candidates[1].Cost = new(2.0) }), "self[old]"},
		"rival unavailable":   {with(duel(0.4, 0.95, 0, 1), func(s *Situation) { s.Agents[1].Availability = new(0.0) }), "self[old]"},
		"incumbent inferred":  {with(duel(0.9, 0.9, 0.5, 1), func(s *Situation) { s.Incumbent, s.Checkpoint.InFlight[0].Agent = "", "old" }), "self[old]"},
		"unscored beats poor": {with(duel(0.3, 0, 0, 1), func(s *Situation) { s.Steps[0].Candidates[1].Score = nil }), "handoff[new]"},

		"first decision":         {specialists(), "collaborate[artist writer]"},
		"specialist in charge":   {with(specialists(), func(s *Situation) { s.Incumbent = "artist" }), "collaborate[artist writer]"},
		"a team after a failure": {with(specialists(), func(s *Situation) { s.Incumbent, s.Checkpoint.Failed = "lead", []Failure{{Agent: "lead"}} }), "handoff[artist writer]"},
		"failed one step":        {with(specialists(), func(s *Situation) { s.Checkpoint.Failed = []Failure{{"artist", "write"}, {"writer", "write"}} }), "collaborate[artist lead]"},
		"a team of one":          {with(specialists(), func(s *Situation) { s.Preferences.MaxTeam = 1 }), "handoff[lead lead]"},
		"permission for one step": {with(specialists(), func(s *Situation) {
			s.Steps[1].Permissions, s.Agents[0].Permissions = []string{"pii"}, []string{"pii"}
		}), "collaborate[artist lead]"},
		"two in flight": {with(specialists(), func(s *Situation) {
			s.Checkpoint.InFlight = []Work{{Step: "draw", Agent: "artist", Progress: 0.5}, {Step: "write", Agent: "lead", Progress: 0.2}}
		}), "collaborate[artist writer]"},
		"finished steps stay finished": {with(specialists(), func(s *Situation) { s.Incumbent, s.Checkpoint.Done = "writer", []Done{{Step: "draw"}} }), "self[writer]"},
	} {
		if d := decide(t, c.situation); owners(d) != c.want || d.Degraded {
			t.Errorf("%s: want %s, got\n%s", name, c.want, d.Explain())
		}
	}
}

func TestPricesAgainstTheWholeTask(t *testing.T) {
	d := decide(t, with(specialists(), func(s *Situation) {
		s.Checkpoint = Checkpoint{Done: []Done{{Step: "draw", Agent: "gone"}}, InFlight: []Work{{Step: "write", Agent: "lead", Progress: 0.4, Portability: new(0.5)}}}
	}))
	// The writer pays its setup, and does 80% of half the task.
	if a := d.Schedule[0]; a.From != "lead" || a.Kept != 0.2 || a.Redone != 0.2 || d.Cost != 0.98 || d.LatencyMS != 400 {
		t.Errorf("got %+v", d.Route)
	}
}

func TestPoorWorkIsRestartedAndGoodWorkPassedOn(t *testing.T) {
	for quality, restart := range map[float64]bool{0.05: true, 0.9: false} {
		s := duel(0.9, 0.9, 0.8, 0.9)
		s.Checkpoint.InFlight[0].Quality, s.Checkpoint.Failed = &quality, []Failure{{Agent: "old"}}
		if a := decide(t, s).Schedule[0]; a.Restart != restart || (a.Kept == 0) != restart {
			t.Errorf("at quality %v: %+v", quality, a)
		}
	}
}

func TestOnlyAParallelAgentOverlapsItsSteps(t *testing.T) {
	for parallel, want := range map[bool]float64{false: 1000, true: 500} {
		s := with(specialists(), func(s *Situation) { s.Checkpoint.Left, s.Agents[0].Parallel = []string{"artist", "writer"}, parallel })
		if got := decide(t, s).LatencyMS; got != want {
			t.Errorf("parallel %v takes %v ms, want %v", parallel, got, want)
		}
	}
}

func TestADegradedRouteIsFlaggedAndMayBeATeam(t *testing.T) {
	d := decide(t, with(specialists(), func(s *Situation) { s.DeadlineMS = new(400.0) }))
	if !d.Degraded || !d.Late || d.OverBudget || d.Mode != Collaborate || !strings.Contains(d.Explain(), "takes 500 ms with 400 ms left") {
		t.Error(d.Explain())
	}
}

func TestUnitsDoNotMatter(t *testing.T) {
	scaled := specialists()
	for i := range scaled.Agents {
		scaled.Agents[i].Cost *= 1e6
		scaled.Agents[i].LatencyMS /= 1e3
	}
	if a, b := decide(t, specialists()), decide(t, scaled); a.Terms != b.Terms {
		t.Errorf("%+v became %+v", a.Terms, b.Terms)
	}
}

func TestNoisyReportsCannotMakeAStepFlap(t *testing.T) {
	s := duel(0.9, 0.9, 0.1, 1)
	for _, name := range []string{"third", "fourth"} {
		s.Agents, s.Steps[0].Candidates = append(s.Agents, Agent{Name: name, Cost: 0.1}), append(s.Steps[0].Candidates, offer(name, 0.9))
	}
	w := &s.Checkpoint.InFlight[0]
	w.Agent, w.Quality = "old", new(0.05)
	for range 20 {
		if next := decide(t, s).Owners["job"]; next != w.Agent {
			w.Previous, w.Agent = append(w.Previous, w.Agent), next
		}
	}
	if len(w.Previous) != defaultMaxMoves || slices.Contains(w.Previous, w.Agent) {
		t.Errorf("the step went through %v to %s", w.Previous, w.Agent)
	}
}

func TestExplorationDependsOnlyOnItsSeed(t *testing.T) {
	s, chosen := duel(0.8, 0.78, 0, 1), map[string]int{}
	s.Incumbent, s.Checkpoint, s.Preferences.Explore = "", Checkpoint{}, true
	for s.Preferences.Seed = range uint64(50) {
		first := owners(decide(t, s))
		slices.Reverse(s.Steps[0].Candidates)
		if again := owners(decide(t, s)); again != first {
			t.Fatalf("seed %d gave %s and then %s", s.Preferences.Seed, first, again)
		}
		chosen[first]++
	}
	if chosen["handoff[old]"] < 10 || chosen["handoff[new]"] < 10 {
		t.Errorf("near equals were chosen %v", chosen)
	}
}

func TestRefusesWithTheReason(t *testing.T) {
	for _, c := range []struct {
		code         Code
		path, reason string
		change       func(*Situation)
	}{
		{Empty, "steps", "no steps", func(s *Situation) { s.Steps = nil }},
		{Cyclic, "steps[0].needs", `"draw" needs "write" needs "draw"`, func(s *Situation) { s.Steps[0].Needs, s.Steps[1].Needs = []string{"write"}, []string{"draw"} }},
		{Cyclic, "steps[1].needs", `"write" needs "write"`, func(s *Situation) { s.Steps[1].Needs = []string{"write"} }},
		{Impossible, "steps[1]", "none has the skill", func(s *Situation) { s.Steps[1].Candidates = nil }},
		{Impossible, "steps[0]", `"lead" lacks permission "pii"`, func(s *Situation) { s.Permissions = []string{"pii"} }},
		{Impossible, "preferences.max_team", "has 2 agents", func(s *Situation) {
			s.Preferences.MaxTeam, s.Steps[0].Candidates, s.Steps[1].Candidates = 1, s.Steps[0].Candidates[:1], s.Steps[1].Candidates[1:]
		}},
		{Finished, "checkpoint.done", "every step is done", func(s *Situation) { s.Checkpoint.Done = []Done{{Step: "draw"}, {Step: "write"}} }},
		{Stuck, "steps[0]", "may not move", func(s *Situation) {
			s.Checkpoint = Checkpoint{InFlight: []Work{{Step: "draw", Agent: "lead", Pinned: true}}, Left: []string{"lead"}}
		}},
		{OverLimit, "budget", "with 0 left", func(s *Situation) { s.Budget, s.Preferences.Strict = new(0.0), true }},
		{Invalid, "steps[1].needs", `"drew", which is not a step`, func(s *Situation) { s.Steps[1].Needs = []string{"drew"} }},
		{Invalid, "steps[1]", "two steps", func(s *Situation) { s.Steps[1].Name = "draw" }},
		{Invalid, "steps", "limit is 256", func(s *Situation) { s.Steps = make([]Step, 257) }},
		{Invalid, "agents", "limit is 10000", func(s *Situation) { s.Agents = make([]Agent, 10_001) }},
		{Invalid, "agents[1]", "two agents", func(s *Situation) { s.Agents[1].Name = "lead" }},
		{Invalid, "agents[2].cost", "is NaN", func(s *Situation) { s.Agents[2].Cost = math.NaN() }},
		{Invalid, "steps[0].candidates[1].score", "is 95", func(s *Situation) { s.Steps[0].Candidates[1].Score = new(95.0) }},
		{Invalid, "steps[0].candidates[1]", "twice", func(s *Situation) { s.Steps[0].Candidates[1].Agent = "lead" }},
		{Invalid, "incumbent", "not an agent", func(s *Situation) { s.Incumbent = "boss" }},
		{Invalid, "checkpoint.in_flight[0]", "with nobody", func(s *Situation) { s.Checkpoint.InFlight = []Work{{Step: "draw"}} }},
		{Invalid, "learned", "damaged", func(s *Situation) { s.Learned.Model.Bias = math.Inf(1) }},
	} {
		_, err := Decide(with(specialists(), c.change))
		if r, ok := errors.AsType[*Refusal](err); !ok || r.Code != c.code || r.Path != c.path || !strings.Contains(r.Reason, c.reason) {
			t.Errorf("want %s at %s saying %q, got %#v", c.code, c.path, c.reason, err)
		}
	}
}

func TestExplainsWhy(t *testing.T) {
	for want, s := range map[string]Situation{
		"why: the next best route scores":              duel(0.9, 0.9, 0.9, 0),
		"90% kept, 0% redone":                          duel(0.9, 0.9, 0.9, 0),
		"from old, 10% kept, 10% redone":               duel(0.2, 0.9, 0.2, 0.5),
		"why: old cannot keep job: it lacks the skill": duel(0, 0.9, 0, 0),
		"why: there is no other route":                 duel(0.9, 0, 0, 0),
		"why: staying would miss the deadline":         with(duel(0.9, 0.5, 0, 0), func(s *Situation) { s.Agents[0].LatencyMS = 1e5 }),
		"would pass the budget":                        with(duel(0.5, 0.9, 0, 0), func(s *Situation) { s.Agents[1].Cost = 2 }),
	} {
		if got := decide(t, s).Explain(); !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}

func TestAnExplanationIsOneScreenOfASCII(t *testing.T) {
	s := market(1, 50, 40)
	s.Steps[39].Name, s.Budget = "é\x1b[2J\n\t"+strings.Repeat("x", 500), new(0.001)
	s.Checkpoint.Done = []Done{{Step: s.Steps[39].Name}}
	for _, a := range s.Agents[:20] {
		s.Checkpoint.Left = append(s.Checkpoint.Left, a.Name)
	}
	text := decide(t, s).Explain()
	if strings.Count(text, "\n") > 27 || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') }) {
		t.Error(text)
	}
}
