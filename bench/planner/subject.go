package main

import (
	"slices"

	"github.com/baton/baton/bench/planner/world"
	"github.com/baton/baton/plan"
)

// subject is the planner under study. It is told only what is advertised, and
// the checkpoint.
type subject struct {
	learned plan.Learned
	masked  bool // it is told that the step in flight has no progress
	explore bool
	asked   uint64
}

func (p *subject) situation(c *world.Case) plan.Situation {
	incumbent := world.Agents[world.Incumbent].Name
	budget, ms := c.Left()
	p.asked++
	s := plan.Situation{
		Incumbent: incumbent, Budget: &c.Budget, DeadlineMS: &c.DeadlineMS, Learned: p.learned,
		Checkpoint:  plan.Checkpoint{Spent: c.Budget - budget, ElapsedMS: c.DeadlineMS - ms},
		Preferences: plan.Preferences{RiskTolerance: &c.RiskTolerance, Overhead: &c.Overhead, Explore: p.explore, Seed: p.asked},
	}
	if c.Restricted {
		s.Permissions = []string{"restricted"}
	}
	if c.Failed {
		s.Checkpoint.Failed = []plan.Failure{{Agent: incumbent}}
	}
	for _, a := range world.Agents {
		agent := plan.Agent{Name: a.Name, Cost: a.Cost, LatencyMS: a.LatencyMS}
		if a.Cleared {
			agent.Permissions = []string{"restricted"}
		}
		s.Agents = append(s.Agents, agent)
	}
	for _, given := range c.Steps {
		step := plan.Step{Name: world.Skills[given.Skill], Weight: given.Weight, Minimum: &given.Minimum}
		if given.Needs >= 0 {
			step.Needs = []string{world.Skills[c.Steps[given.Needs].Skill]}
		}
		for _, a := range world.Agents {
			step.Candidates = append(step.Candidates, plan.Candidate{Agent: a.Name, Score: new(a.Advertised[given.Skill])})
		}
		s.Steps = append(s.Steps, step)
		if given.Done {
			s.Checkpoint.Done = append(s.Checkpoint.Done, plan.Done{Step: step.Name, Quality: &given.Quality, Portability: &given.Portability})
		}
		if given.InFlight {
			s.Checkpoint.InFlight = []plan.Work{{
				Step: step.Name, Progress: given.Progress * indicator(!p.masked), Quality: &given.Quality, Portability: &given.Portability,
			}}
		}
	}
	return s
}

func (p *subject) decide(c *world.Case) (plan.Decision, world.Owners) {
	d, err := plan.Decide(p.situation(c))
	must(err)
	var owners world.Owners
	for i, s := range c.Steps {
		owners[i] = slices.IndexFunc(world.Agents[:], func(a world.Agent) bool { return a.Name == d.Owners[world.Skills[s.Skill]] })
	}
	return d, owners
}

// run has the planner's choice evaluated, in the published world.
func (p *subject) run(c *world.Case) world.Result {
	_, owners := p.decide(c)
	return c.Evaluate(owners, false)
}

// runWithRestarts also obeys a decision to start the step in flight afresh.
func (p *subject) runWithRestarts(c *world.Case) world.Result {
	d, owners := p.decide(c)
	return c.Evaluate(owners, slices.ContainsFunc(d.Schedule, func(a plan.Assignment) bool { return a.Restart }))
}

// runAndLearn tells the planner the results of the route that it chose.
func (p *subject) runAndLearn(c *world.Case) world.Result {
	d, owners := p.decide(c)
	r := c.Evaluate(owners, false)
	for _, a := range d.Schedule {
		i := slices.IndexFunc(c.Steps, func(s world.Step) bool { return world.Skills[s.Skill] == a.Step })
		must(p.learned.Observe(plan.Outcome{Assignment: a, Score: &r.Scores[i], Cost: &r.Costs[i], LatencyMS: &r.Durations[i]}))
	}
	must(p.learned.ObserveTask(plan.TaskOutcome{Route: d.Route, Score: r.Quality, StepsScored: true}))
	return r
}
