// Package world is the simulated world of the planner's studies: five agents
// whose real abilities differ from those they advertise, random tasks, and an
// evaluator. It imports nothing from baton, so the planner cannot mark its own
// work. The parameters are those published with SAGE
// (github.com/wang2122/sprix-sage-router, MIT).
package world

import (
	"cmp"
	"math"
	"slices"
)

// Skills are in the order of every array of five skill values.
var Skills = [5]string{"code", "research", "vision", "security", "writing"}

// Agent is a simulated agent. Only the study of trust may read Real.
type Agent struct {
	Name               string
	Advertised, Real   [5]float64
	Cost, LatencyMS    float64
	Cleared            bool // for restricted tasks
	setup, work, speed float64
}

// Incumbent is the index of the agent that starts every task.
const Incumbent = 0

// Agents is the roster.
var Agents = [5]Agent{
	{"generalist", [5]float64{.72, .74, .58, .66, .80}, [5]float64{.58, .82, .43, .74, .69}, .05, 900, true, .92, 1.08, 1.04},
	{"coder", [5]float64{.97, .43, .31, .60, .45}, [5]float64{.88, .55, .22, .46, .61}, .09, 1150, false, 1.15, .96, 1.16},
	{"researcher", [5]float64{.42, .97, .51, .38, .83}, [5]float64{.50, .84, .65, .31, .91}, .08, 1350, false, .86, 1.02, 1.23},
	{"vision", [5]float64{.38, .58, .97, .35, .47}, [5]float64{.29, .46, .89, .56, .35}, .10, 1100, false, 1.04, 1.12, .91},
	{"reviewer", [5]float64{.62, .76, .40, .94, .91}, [5]float64{.71, .62, .54, .82, .86}, .06, 800, true, .80, .98, .87},
}

// compatibility is indexed by two agents, the lower first.
var compatibility = [5][5]float64{
	{1: 1.03, 2: .94, 3: 1.00, 4: 1.06},
	{2: .88, 3: 1.05, 4: .98},
	{3: .96, 4: 1.04},
	{4: .90},
}

// Step is a requirement, and how far the incumbent has come with it.
type Step struct {
	Skill           int
	Weight, Minimum float64
	Needs           int // an earlier step, or -1
	Done, InFlight  bool
	Progress        float64
	Portability     float64
	Quality         float64 // of the incumbent's work
}

// Case is a task, at its start or at a checkpoint.
type Case struct {
	Steps                   []Step // in schedule order
	Restricted              bool
	Budget, DeadlineMS      float64
	Spent, ElapsedMS        float64
	RiskTolerance, Overhead float64
	Failed                  bool // the incumbent has
	Fresh                   bool // nothing has run, and the learning study's evaluator applies

	difficulty, priorProgress, transferability float64
}

// Left is the budget and the time that a policy is told it has.
func (c *Case) Left() (budget, ms float64) {
	return max(c.Budget-c.Spent, .015), max(c.DeadlineMS-c.ElapsedMS, 120)
}

func (c *Case) admits(agent int) bool { return !c.Restricted || Agents[agent].Cleared }

// NewTask draws a task that has not started.
func NewTask(r *Random) Case {
	count := 1
	for u := r.Float64(); count < 4 && u >= []float64{.18, .54, .86}[count-1]; {
		count++
	}
	steps, layer, total := make([]Step, count), map[int]int{}, 0.0
	pool := [5]int{0, 1, 2, 3, 4}
	for i := range steps {
		j := r.below(len(pool) - i)
		steps[i], pool[j] = Step{Skill: pool[j], Needs: -1}, pool[len(pool)-1-i]
	}
	for i := range steps {
		steps[i].Weight = r.uniform(.6, 1.4)
		total += steps[i].Weight
	}
	for i := range steps {
		s := &steps[i]
		if i > 0 && r.Float64() < .48 {
			s.Needs = steps[r.below(i)].Skill // a skill until the steps are sorted
			layer[s.Skill] = layer[s.Needs] + 1
		}
		s.Minimum = r.uniform(.58, .78)
	}
	slices.SortFunc(steps, func(a, b Step) int {
		return cmp.Or(layer[a.Skill]-layer[b.Skill], cmp.Compare(Skills[a.Skill], Skills[b.Skill]))
	})
	for i := range steps {
		steps[i].Weight /= total
		steps[i].Needs = slices.IndexFunc(steps, func(s Step) bool { return s.Skill == steps[i].Needs })
	}
	c := Case{Steps: steps, Fresh: true, Restricted: r.Float64() < .12}
	c.Budget = []float64{.12, .20, .32, .45}[r.below(4)]
	c.DeadlineMS = []float64{900, 1400, 2200, 3200}[r.below(4)]
	c.RiskTolerance, c.priorProgress = r.uniform(.2, .8), r.uniform(0, .85)
	r.Float64() // a friction that only the published router reads
	c.Overhead, c.transferability, c.difficulty = r.uniform(.02, .12), r.uniform(.35, .90), r.uniform(.15, .85)
	return c
}

// NewCheckpoint draws a task that the incumbent is part of the way through.
func NewCheckpoint(r *Random) Case {
	c := NewTask(r)
	c.Fresh = false
	covered, progress := r.uniform(.08, .88), 0.0
	for i := range c.Steps {
		s := &c.Steps[i]
		s.Quality = c.trueScore(Incumbent, s)
		if covered < s.Weight {
			c.Failed = r.Float64() < .14
			s.InFlight, s.Progress, s.Portability = true, min(max(covered/s.Weight, .02), .95), r.uniform(.1, .9)
			progress += s.Weight * s.Progress
			break
		}
		s.Done, s.Portability = true, r.uniform(.15, .95)
		covered, progress = covered-s.Weight, progress+s.Weight
	}
	c.Spent, c.ElapsedMS = .05*(.12+.88*math.Pow(progress, .88)), 900*math.Pow(progress, .76)
	return c
}

// NewIntervention draws a task of one step in flight, whose progress the caller
// sets.
func NewIntervention(r *Random) Case {
	minimum := r.uniform(.62, .76)
	r.Float64() // the unread friction again
	c := Case{
		Steps:  []Step{{Skill: 1, Weight: 1, Needs: -1, InFlight: true, Minimum: minimum, Portability: r.uniform(.15, .55)}},
		Budget: .28, DeadlineMS: 2200, RiskTolerance: .5, Overhead: .04, difficulty: r.uniform(.35, .70),
	}
	c.Steps[0].Quality = c.trueScore(Incumbent, &c.Steps[0])
	return c
}
