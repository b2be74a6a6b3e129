package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// market has agents that can all do every step, some much better than others.
func market(seed uint64, agents, steps int) Situation {
	r := rand.New(rand.NewPCG(seed, 0))
	s := Situation{Incumbent: "a0", Budget: new(1.5), DeadlineMS: new(6000.0)}
	for i := range agents {
		s.Agents = append(s.Agents, Agent{Name: fmt.Sprint("a", i), Cost: 0.01 + 0.07*r.Float64(), LatencyMS: 500 + 900*r.Float64()})
	}
	for i := range steps {
		step := Step{Name: fmt.Sprint("s", i), Minimum: new(0.6)}
		if i > 0 && i%2 == 0 {
			step.Needs = []string{fmt.Sprint("s", i-1)}
		}
		for _, a := range s.Agents {
			step.Candidates = append(step.Candidates, offer(a.Name, 0.1+0.89*r.Float64()))
		}
		s.Steps = append(s.Steps, step)
	}
	return s
}

// situations draws valid situations that use every feature.
func situations(mostAgents, mostSteps int) *rapid.Generator[Situation] {
	return rapid.Custom(func(t *rapid.T) Situation {
		upTo := func(n int) int { return rapid.IntRange(0, n).Draw(t, "") }
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		chance := func(p float64) bool { return r.Float64() < p }
		maybe := func(most float64) *float64 { return []*float64{nil, new(most * r.Float64())}[r.IntN(2)] }
		permission := func(p float64) []string { return map[bool][]string{true: {"pii"}}[chance(p)] }

		s := market(r.Uint64(), mostAgents-upTo(mostAgents-1), mostSteps-upTo(mostSteps-1))
		anyone := func() string { return s.Agents[r.IntN(len(s.Agents))].Name }
		s.Budget, s.DeadlineMS, s.Permissions, s.Incumbent = maybe(0.1), maybe(1500), permission(0.1), []string{"", "a0"}[r.IntN(2)]
		s.Preferences = Preferences{Explore: chance(0.3), Seed: r.Uint64(), MaxTeam: []int{0, 0, 0, 2}[r.IntN(4)]}
		s.Now = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
		c := &s.Checkpoint
		c.Spent, c.ElapsedMS = or(maybe(0.02), 0), or(maybe(200), 0)
		for i := range s.Agents {
			a := &s.Agents[i]
			a.Permissions, a.Load, a.Availability, a.Parallel = permission(0.7), or(maybe(1), 0), maybe(1), chance(0.3)
			if chance(0.1) {
				c.Failed = append(c.Failed, Failure{Agent: a.Name})
			}
		}
		for i := range s.Steps {
			step := &s.Steps[i]
			step.Weight, step.Permissions, step.Needs = or(maybe(3), 0), permission(0.2), nil
			for _, earlier := range s.Steps[:i] {
				if chance(0.3) {
					step.Needs = append(step.Needs, earlier.Name)
				}
			}
			step.Candidates = slices.DeleteFunc(step.Candidates, func(Candidate) bool { return chance(0.1) })
			for j := range step.Candidates {
				o := &step.Candidates[j]
				o.Score, o.Cost, o.LatencyMS = []*float64{o.Score, o.Score, o.Score, nil, new(0.0)}[r.IntN(5)], maybe(0.03), maybe(400)
			}
			switch r.IntN(6) {
			case 0:
				c.Done = append(c.Done, Done{step.Name, anyone(), maybe(1), maybe(1)})
			case 1, 2:
				c.InFlight = append(c.InFlight, Work{Step: step.Name, Agent: anyone(), Progress: r.Float64(), Quality: maybe(1), Portability: maybe(1), Pinned: chance(0.1)})
			case 3:
				c.Failed = append(c.Failed, Failure{anyone(), step.Name})
			}
		}
		for range upTo(30) {
			a := Assignment{Agent: anyone(), Skill: fmt.Sprint("s", r.IntN(10)), Suppliers: []string{anyone()}, QuotedCost: 1, Quality: r.Float64()}
			if err := s.Learned.Observe(Outcome{Assignment: a, Score: maybe(1), Cost: maybe(3), At: s.Now.AddDate(0, 0, -r.IntN(90))}); err != nil {
				t.Fatal(err)
			}
		}
		r.Shuffle(len(s.Steps), func(i, j int) { s.Steps[i], s.Steps[j] = s.Steps[j], s.Steps[i] })
		return s
	})
}

// decidable skips the situations that have no route.
func decidable(t *rapid.T, s Situation) Decision {
	d, err := Decide(s)
	if r, refused := errors.AsType[*Refusal](err); refused && slices.Contains([]Code{Impossible, Finished, Stuck}, r.Code) {
		t.Skip()
	} else if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestNoRouteBreaksARule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := situations(12, 8).Draw(t, "situation")
		d := decidable(t, s)
		if d.Degraded != (d.OverBudget || d.Late) {
			t.Fatal("the degraded flag is wrong")
		}
		for _, route := range append(d.Alternatives, d.Route) {
			if err := errors.Join(checkOwners(s, route), checkSchedule(s, route)); err != nil {
				t.Fatal(err)
			}
			if fits := !route.OverBudget && !route.Late; fits && (d.Degraded || route.Utility > d.Utility+1e-6) {
				t.Fatalf("a better route was passed over: %+v", route)
			}
		}
	})
}

func checkOwners(s Situation, route Route) error {
	for _, step := range s.Steps {
		owner, assigned := route.Owners[step.Name]
		done := slices.ContainsFunc(s.Checkpoint.Done, func(d Done) bool { return d.Step == step.Name })
		if done == assigned {
			return fmt.Errorf("%s: done %v, assigned %v", step.Name, done, assigned)
		} else if done {
			continue
		}
		agent := s.Agents[slices.IndexFunc(s.Agents, func(a Agent) bool { return a.Name == owner })]
		for rule, broken := range map[string]bool{
			"skill":      !slices.ContainsFunc(step.Candidates, func(c Candidate) bool { return c.Agent == owner && or(c.Score, 1) > 0 }),
			"permission": len(step.Permissions)+len(s.Permissions) > 0 && len(agent.Permissions) == 0,
			"failure":    slices.Contains(s.Checkpoint.Failed, Failure{owner, ""}) || slices.Contains(s.Checkpoint.Failed, Failure{owner, step.Name}),
			"pin":        slices.ContainsFunc(s.Checkpoint.InFlight, func(w Work) bool { return w.Step == step.Name && w.Pinned && w.Agent != owner }),
			"team size":  s.Preferences.MaxTeam > 0 && len(route.team()) > s.Preferences.MaxTeam,
		} {
			if broken {
				return fmt.Errorf("giving %s to %s breaks the rule on %s", step.Name, owner, rule)
			}
		}
	}
	return nil
}

func checkSchedule(s Situation, route Route) error {
	const slack = 1e-6
	finish, free := map[string]float64{}, map[string]float64{}
	var cost, end float64
	for _, a := range route.Schedule {
		for _, need := range s.Steps[slices.IndexFunc(s.Steps, func(s Step) bool { return s.Name == a.Step })].Needs {
			if at, placed := finish[need]; route.Owners[need] != "" && (!placed || at > a.StartMS) {
				return fmt.Errorf("%s starts before %s ends", a.Step, need)
			}
		}
		if a.StartMS < free[a.Agent] && slices.ContainsFunc(s.Agents, func(b Agent) bool { return b.Name == a.Agent && !b.Parallel }) {
			return fmt.Errorf("%s does two steps at once", a.Agent)
		}
		finish[a.Step], free[a.Agent], cost, end = a.FinishMS, a.FinishMS, cost+a.Cost, max(end, a.FinishMS)
	}
	if math.Abs(cost-route.Cost) > slack || end != route.LatencyMS || math.Abs(route.Terms.sum()-route.Utility) > 10*slack {
		return fmt.Errorf("the parts do not add up: %+v", route)
	}
	if over := cost - or(s.Budget, math.Inf(1)) + s.Checkpoint.Spent; math.Abs(over) > slack && cost > slack && over > 0 != route.OverBudget {
		return fmt.Errorf("%v over budget, flagged %v", over, route.OverBudget)
	}
	if over := end - or(s.DeadlineMS, math.Inf(1)) + s.Checkpoint.ElapsedMS; math.Abs(over) > slack && over > 0 != route.Late {
		return fmt.Errorf("%v ms late, flagged %v", over, route.Late)
	}
	return nil
}

// exhaustive scores every route, with none of the search's code.
func exhaustive(s Situation) score {
	p, _ := compile(&s)
	e, c := newScorer(p), make(choice, len(p.open))
	var best score
	for n := 0; ; n++ {
		rest := n
		for i, step := range p.open {
			c[i], rest = &step.options[rest%len(step.options)], rest/len(step.options)
		}
		if rest > 0 {
			return best
		}
		if r := e.score(c); n == 0 || r.beats(&best) {
			best = r
		}
	}
}

func TestSmallCasesMatchExhaustiveSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := situations(4, 4).Draw(t, "situation")
		if d, best := decidable(t, s), exhaustive(s); !d.Exact || math.Abs(d.Utility-best.utility) > 1e-6 {
			t.Fatalf("the best is %+v, got\n%s", best, d.Explain())
		}
	})
}

func TestLargerCasesComeCloseToExhaustiveSearch(t *testing.T) {
	const cases = 100
	matched, gap := 0, 0.0
	for seed := range uint64(cases) {
		s := market(seed, 11, 4)
		s.Budget, s.DeadlineMS = new(0.04+0.02*float64(seed%4)), new(500+400*float64(seed%3))
		d, best := decide(t, s), exhaustive(s)
		if d.Exact || d.Degraded && !best.overBudget && !best.late {
			t.Errorf("seed %d: exact %v, degraded %v", seed, d.Exact, d.Degraded)
		}
		if best.utility < d.Utility+1e-6 {
			matched++
		}
		gap += (best.utility - d.Utility) / cases
	}
	t.Logf("%d of %d match; the mean gap is %.5f", matched, cases, gap)
	if matched < cases*9/10 || gap > 0.002 {
		t.Fail()
	}
}

func TestASpecialistSurvivesAmongManyGeneralists(t *testing.T) {
	s := market(1, 500, 6)
	for i := range s.Steps[3].Candidates {
		s.Steps[3].Candidates[i].Score = new(0.4)
	}
	s.Agents = append(s.Agents, Agent{Name: "specialist", Cost: 0.08, LatencyMS: 1400})
	s.Steps[3].Candidates = append(s.Steps[3].Candidates, offer("specialist", 0.95))
	if d := decide(t, s); d.Owners["s3"] != "specialist" {
		t.Error(d.Explain())
	}
}

func TestARecordedSituationReplays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := situations(12, 6).Draw(t, "situation")
		before := encode(t, s)
		d := decidable(t, s)
		if encode(t, s) != before {
			t.Fatal("deciding changed the situation")
		}
		s.Learned = s.Learned.ReadBy(s)
		var recorded Situation
		var reread Decision
		if err := errors.Join(json.Unmarshal([]byte(encode(t, s)), &recorded), json.Unmarshal([]byte(encode(t, d)), &reread)); err != nil {
			t.Fatal(err)
		}
		if again := decidable(t, recorded); encode(t, again) != encode(t, d) || encode(t, reread) != encode(t, d) || reread.Explain() != d.Explain() {
			t.Fatalf("%s\nreplayed as\n%s", encode(t, d), encode(t, again))
		}
	})
}

func encode(t interface{ Fatal(...any) }, v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func BenchmarkDecide(b *testing.B) {
	for _, size := range [][2]int{{4, 6}, {100, 6}, {5000, 6}, {100, 30}, {976, 256}} {
		s := market(1, size[0], size[1])
		b.Run(fmt.Sprintf("agents=%d/steps=%d", size[0], size[1]), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Decide(s); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
