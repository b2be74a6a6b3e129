package plan

import (
	"fmt"
	"slices"
	"strings"
)

const (
	maxSteps       = 256
	maxAgents      = 10_000
	maxCandidates  = 250_000
	maxPermissions = 256
	// maxAmount bounds costs, times and weights, which keeps their sums finite.
	maxAmount = 1e15
)

func refuse(code Code, path, format string, args ...any) error {
	return &Refusal{Code: code, Path: path, Reason: fmt.Sprintf(format, args...)}
}

func at(list string, i int) string { return fmt.Sprintf("%s[%d]", list, i) }

// number is an optional field that must lie between 0 and most.
type number struct {
	name  string
	value *float64
	most  float64
}

func count(permissions []string) number {
	return number{"the number of permissions", new(float64(len(permissions))), maxPermissions}
}

// firstBad returns the first number out of its range, which NaN always is.
func firstBad(numbers ...number) (number, bool) {
	for _, n := range numbers {
		if n.value != nil && (!(*n.value >= 0) || *n.value > n.most) {
			return n, true
		}
	}
	return number{}, false
}

func (n number) refuse(path, of string) error {
	return refuse(Invalid, strings.TrimPrefix(path+"."+n.name, "."),
		"%s of %s is %g; it must be between 0 and %g", n.name, of, *n.value, n.most)
}

// graph is the steps' names and needs, known to be sound.
type graph struct {
	index map[string]int
	needs [][]int
	order []int // each step after those that it needs
}

func newGraph(steps []Step) (*graph, error) {
	if len(steps) == 0 {
		return nil, refuse(Empty, "steps", "the plan has no steps; list at least one under steps")
	}
	if len(steps) > maxSteps {
		return nil, refuse(Invalid, "steps", "the plan has %d steps and the limit is %d; split it", len(steps), maxSteps)
	}
	g := &graph{index: make(map[string]int, len(steps)), needs: make([][]int, len(steps))}
	for i := range steps {
		s := &steps[i]
		if strings.TrimSpace(s.Name) == "" {
			return nil, refuse(Invalid, at("steps", i), "step %d has no name; give it one", i+1)
		}
		if _, taken := g.index[s.Name]; taken {
			return nil, refuse(Invalid, at("steps", i), "two steps are named %q; rename one", s.Name)
		}
		if n, bad := firstBad(number{"weight", &s.Weight, maxAmount}, number{"minimum", s.Minimum, 1}, count(s.Permissions)); bad {
			return nil, n.refuse(at("steps", i), fmt.Sprintf("step %q", s.Name))
		}
		g.index[s.Name] = i
	}
	for i, s := range steps {
		for _, name := range s.Needs {
			need, known := g.index[name]
			if !known {
				return nil, refuse(Invalid, at("steps", i)+".needs", "step %q needs %q, which is not a step; add it or correct the name", s.Name, name)
			}
			if !slices.Contains(g.needs[i], need) {
				g.needs[i] = append(g.needs[i], need)
			}
		}
	}
	return g, g.sort(steps)
}

func (g *graph) sort(steps []Step) error {
	placed := make([]bool, len(steps))
	var trail []int
	var visit func(i int) error
	visit = func(i int) error {
		if placed[i] {
			return nil
		}
		if start := slices.Index(trail, i); start >= 0 {
			var cycle strings.Builder
			for _, j := range trail[start:] {
				fmt.Fprintf(&cycle, "%q needs ", steps[j].Name)
			}
			return refuse(Cyclic, at("steps", i)+".needs", "the steps form a cycle: %s%q; remove one of these needs", &cycle, steps[i].Name)
		}
		trail = append(trail, i)
		for _, need := range g.needs[i] {
			if err := visit(need); err != nil {
				return err
			}
		}
		trail, placed[i], g.order = trail[:len(trail)-1], true, append(g.order, i)
		return nil
	}
	for i := range steps {
		if err := visit(i); err != nil {
			return err
		}
	}
	return nil
}

// checkSettings checks what belongs to no step and no agent.
func checkSettings(s *Situation) error {
	if n, bad := firstBad(number{"budget", s.Budget, maxAmount}, number{"deadline_ms", s.DeadlineMS, maxAmount}, count(s.Permissions)); bad {
		return n.refuse("", "the task")
	}
	c := &s.Checkpoint
	if n, bad := firstBad(number{"spent", &c.Spent, maxAmount}, number{"elapsed_ms", &c.ElapsedMS, maxAmount}); bad {
		return n.refuse("checkpoint", "the checkpoint")
	}
	p := &s.Preferences
	if n, bad := firstBad(
		number{"value", &p.Value, 1000}, number{"risk_tolerance", p.RiskTolerance, 1},
		number{"switch_margin", p.SwitchMargin, 1000}, number{"overhead", p.Overhead, 1},
		number{"max_moves", new(float64(p.MaxMoves)), 1000}, number{"max_team", new(float64(p.MaxTeam)), maxAgents},
	); bad {
		return n.refuse("preferences", "the preferences")
	}
	if len(s.Agents) > maxAgents {
		return refuse(Invalid, "agents", "there are %d agents and the limit is %d; list only those that fit a step", len(s.Agents), maxAgents)
	}
	candidates := 0
	for _, step := range s.Steps {
		candidates += len(step.Candidates)
	}
	if candidates > maxCandidates {
		return refuse(Invalid, "steps", "the steps have %d candidates in all and the limit is %d; list fewer", candidates, maxCandidates)
	}
	if err := s.Learned.checkModel(); err != nil {
		return refuse(Invalid, "learned", "%v", err)
	}
	return nil
}

func checkAgent(i int, a *Agent) error {
	if strings.TrimSpace(a.Name) == "" {
		return refuse(Invalid, at("agents", i), "agent %d has no name; give it one", i+1)
	}
	if n, bad := firstBad(
		number{"cost", &a.Cost, maxAmount}, number{"latency_ms", &a.LatencyMS, maxAmount},
		number{"availability", a.Availability, 1}, number{"load", &a.Load, 1}, count(a.Permissions),
	); bad {
		return n.refuse(at("agents", i), fmt.Sprintf("agent %q", a.Name))
	}
	return nil
}

func checkCandidate(s *Situation, step, i int) error {
	c := &s.Steps[step].Candidates[i]
	if n, bad := firstBad(
		number{"score", c.Score, 1}, number{"confidence", c.Confidence, 1},
		number{"cost", c.Cost, maxAmount}, number{"latency_ms", c.LatencyMS, maxAmount},
	); bad {
		return n.refuse(candidatePath(step, i), fmt.Sprintf("agent %q for step %q", c.Agent, s.Steps[step].Name))
	}
	return nil
}

func candidatePath(step, i int) string { return at(at("steps", step)+".candidates", i) }
