package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/baton/baton"
)

// fault is what goes wrong, or right, in a scenario.
type fault string

const (
	none  fault = "none"
	crash fault = "crash" // the agent's process exits in the middle of a step
	stall fault = "stall" // it goes silent in the middle of a step
	leave fault = "leave" // it is removed before its step's turn comes
	join  fault = "join"  // a rival at half the price appears before then
	lie   fault = "lie"   // it charges five times its quote
)

var faults = []fault{none, crash, stall, leave, join, lie}

// stages are the jobs in the order that a plan needs them.
var stages = []string{"research", "draft", "translate"}

var jobs = map[string]string{
	"research":  "Research a market and its competitors",
	"draft":     "Draft a report from notes",
	"translate": "Translate a document into French",
}

const (
	// stallAfter is the silence at which the runner thinks again. The baselines
	// give an agent up after the same time.
	stallAfter = 800 * time.Millisecond
	// slack is the budget over the cost of a run with no fault.
	slack = 1.5
)

// scenario is one plan, its agents, and one fault.
type scenario struct {
	fault fault
	plan  baton.Plan
	// Each job has a favourite, and a rival that is dearer and a little worse.
	favourites, rivals map[string]profile
	// victim is the job whose favourite the fault concerns.
	victim string
}

func newScenario(seed uint64, n int) scenario {
	r := rand.New(rand.NewPCG(seed, uint64(n))) //nolint:gosec // The draws must be repeatable.
	s := scenario{fault: faults[n%len(faults)], favourites: map[string]profile{}, rivals: map[string]profile{}, victim: stages[r.IntN(len(stages))]}
	if s.fault == leave || s.fault == join {
		s.victim = stages[1+r.IntN(len(stages)-1)]
	}
	budget := 0.0
	var needs []string
	for _, job := range stages {
		favourite := profile{Name: job + "-1", Job: job, Score: 0.9, Price: 0.8 + 0.4*r.Float64(), Extended: r.IntN(2) == 0}
		s.rivals[job] = profile{Name: job + "-2", Job: job, Score: 0.87, Price: favourite.Price * (1.1 + 0.3*r.Float64()), Extended: r.IntN(2) == 0}
		if job == s.victim {
			// Only an agent that quotes can lie about its quote.
			favourite.Fault, favourite.FaultAt, favourite.Extended = s.fault, 2+r.IntN(7), favourite.Extended || s.fault == lie
		}
		s.favourites[job] = favourite
		width := 1 + r.IntN(2)
		if job == stages[len(stages)-1] {
			width = 1
		}
		var names []string
		for i := range width {
			names, budget = append(names, fmt.Sprint(job, "-", string(rune('a'+i)))), budget+slack*favourite.Price
			s.plan.Steps = append(s.plan.Steps, baton.PlanStep{Name: names[i], Task: jobs[job], Needs: needs})
		}
		needs = names
	}
	s.plan.Budget, s.plan.StallAfter = &budget, baton.Duration(stallAfter)
	return s
}

// newcomer is the agent that joins.
func (s scenario) newcomer() profile {
	old := s.favourites[s.victim]
	return profile{Name: s.victim + "-3", Job: s.victim, Score: old.Score, Price: old.Price / 2}
}
