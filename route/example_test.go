package route_test

import (
	"context"
	"fmt"
	"log"

	"github.com/baton/baton/card"
	"github.com/baton/baton/route"
)

func Example() {
	// With no encoder, the index matches words and needs no vectors.
	ix, err := route.New("").With([]card.Card{
		{Name: "billing", Skills: []card.Skill{{ID: "refund", Description: "Refunds an invoice"}}},
		{Name: "weather", Skills: []card.Skill{{ID: "forecast", Description: "Forecasts the weather"}}},
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	r := ix.Rank(route.Query{Text: "Please refund my last invoice"})
	fmt.Println(r.Candidates[0].Agent, r.Candidates[0].Words)

	task := route.Query{Text: "I want my money back"}
	fmt.Println("abstains:", ix.Rank(task).Abstain)

	lessons, _, err := ix.Learn(context.Background(), route.Material{
		Labels: []route.Label{{Task: "Give me my money back", Agent: "billing"}},
	}, nil, route.Options{})
	if err != nil {
		log.Fatal(err)
	}
	r = ix.Taught(lessons).Rank(task)
	fmt.Println(r.Candidates[0].Agent, "abstains:", r.Abstain)
	// Output:
	// billing [refund invoice]
	// abstains: true
	// billing abstains: false
}
