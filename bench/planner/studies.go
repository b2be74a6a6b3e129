package main

import "github.com/baton/baton/bench/planner/world"

type policy func(*world.Case) world.Result

func baseline(choose func(*world.Case) world.Owners) policy {
	return func(c *world.Case) world.Result { return c.Evaluate(choose(c), false) }
}

// scoreboard has a tally for each policy.
type scoreboard map[string]tally

func (b scoreboard) play(seedIndex int, c *world.Case, policies map[string]policy) {
	for name, run := range policies {
		if b[name] == nil {
			b[name] = tally{}
		}
		r := run(c)
		for measure, value := range map[string]float64{
			"utility": r.Utility, "quality": r.Quality, "cost_of_budget": r.Cost / c.Budget, "time_of_deadline": r.MS / c.DeadlineMS,
			"waste": r.Waste, "switched": indicator(r.Switched), "missed_deadline": indicator(r.Missed),
		} {
			b[name].add(seedIndex, measure, value)
		}
	}
}

func (b scoreboard) summaries() map[string]summary {
	all := map[string]summary{}
	for name, t := range b {
		all[name] = t.summary()
	}
	return all
}

type replayStudy struct {
	Policies     map[string]summary  `json:"policies"`
	PlannerMinus map[string]interval `json:"planner_minus"`
}

// replay gives every policy the same 200 checkpoints a seed.
func replay(seeds []uint32) replayStudy {
	board := scoreboard{}
	for i, seed := range seeds {
		// Training draws from another seed, so it meets none of the cases.
		trained, training := &subject{}, world.NewRandom(^seed)
		for range 500 {
			trained.runAndLearn(new(world.NewCheckpoint(training)))
		}
		policies := map[string]policy{
			"planner": new(subject).run, "masked": (&subject{masked: true}).run, "trained": trained.run,
			"planner_with_restarts": new(subject).runWithRestarts,
			"continue":              baseline(world.Continue), "hand_off": baseline(world.HandOff),
			"greedy": baseline(world.Greedy), "coalition": baseline(world.Coalition), "oracle": baseline(world.Oracle),
			"ceiling": baseline(world.Ceiling),
		}
		cases := world.NewRandom(seed)
		for range 200 {
			board.play(i, new(world.NewCheckpoint(cases)), policies)
		}
	}
	study := replayStudy{Policies: board.summaries(), PlannerMinus: map[string]interval{}}
	for name, t := range board {
		if name != "planner" {
			study.PlannerMinus[name] = paired(board["planner"], t)
		}
	}
	return study
}

type interventionPoint struct {
	Progress     float64             `json:"progress"`
	Utility      figure              `json:"utility"`
	Switched     figure              `json:"switched"`
	PlannerMinus map[string]interval `json:"planner_minus"`
}

// intervention changes nothing but progress, in the same 40 cases a seed.
func intervention(seeds []uint32) []interventionPoint {
	policies := map[string]policy{
		"planner": new(subject).run, "masked": (&subject{masked: true}).run,
		"continue": baseline(world.Continue), "hand_off": baseline(world.HandOff),
	}
	points := make([]interventionPoint, 10)
	for tenths := range points {
		board, progress := scoreboard{}, float64(tenths)/10
		for i, seed := range seeds {
			cases := world.NewRandom(seed)
			for range 40 {
				c := world.NewIntervention(cases)
				c.Steps[0].Progress = progress
				board.play(i, &c, policies)
			}
		}
		own := board["planner"].summary()
		points[tenths] = interventionPoint{progress, own["utility"], own["switched"], map[string]interval{}}
		for _, rival := range []string{"masked", "continue", "hand_off"} {
			points[tenths].PlannerMinus[rival] = paired(board["planner"], board[rival])
		}
	}
	return points
}

// learning runs 500 fresh tasks a seed. The learners are scored as they learn.
func learning(seeds []uint32) map[string]summary {
	board := scoreboard{}
	for i, seed := range seeds {
		policies := map[string]policy{
			"untrained": new(subject).run, "learning": new(subject).runAndLearn, "exploring": (&subject{explore: true}).runAndLearn,
			"incumbent": baseline(world.Continue), "greedy": baseline(world.Greedy), "ceiling": baseline(world.Ceiling),
		}
		tasks := world.NewRandom(seed)
		for range 500 {
			board.play(i, new(world.NewTask(tasks)), policies)
		}
		for _, t := range board {
			utilities := t["utility"][i]
			t["utility_first_100"] = append(t["utility_first_100"], utilities[:100])
			t["utility_last_100"] = append(t["utility_last_100"], utilities[400:])
		}
	}
	return board.summaries()
}
