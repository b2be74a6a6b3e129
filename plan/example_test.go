package plan_test

import (
	"fmt"
	"log"
	"time"

	"github.com/baton/baton/plan"
)

func ExampleDecide() {
	decision, err := plan.Decide(plan.Situation{
		Steps: []plan.Step{
			{Name: "design"},
			{Name: "code", Needs: []string{"design"}, Candidates: []plan.Candidate{
				{Agent: "architect", Score: new(0.55)},
				{Agent: "coder", Score: new(0.96)},
			}},
		},
		Agents: []plan.Agent{
			{Name: "architect", Cost: 0.08, LatencyMS: 900},
			{Name: "coder", Cost: 0.12, LatencyMS: 1200},
		},
		Budget:    new(0.3),
		Incumbent: "architect",
		Checkpoint: plan.Checkpoint{
			Done:     []plan.Done{{Step: "design"}},
			InFlight: []plan.Work{{Step: "code", Progress: 0.35, Portability: new(0.4)}},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(decision.Mode, decision.Owners, decision.Schedule[0].Kept)
	// Output: handoff map[code:coder] 0.14
}

func ExampleLearned_Observe() {
	var learned plan.Learned
	for range 10 {
		err := learned.Observe(plan.Outcome{Assignment: plan.Assignment{Agent: "coder", Skill: "go"}, Score: new(1.0)})
		if err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%.1f\n", learned.Expect("coder", "go", nil, time.Time{}))
	// Output: 0.9
}
