package route_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/baton/baton/card"
	"github.com/baton/baton/route"
)

func TestEvaluationCountsEachKindOfOutcome(t *testing.T) {
	ix := wordsOnly.index(t, append(office(), renamed(office()[1], "replica"))...)
	e, err := ix.Evaluate(t.Context(), []route.Label{
		{Task: "refund my invoice", Agent: "replica", Skill: "main"},
		{Task: "weather forecast", Agent: "weather"},
		{Task: "forecast", Agent: "billing"},
		{Task: "city forecast", Agent: "billing"},
		{Task: "zzz", Agent: "weather"},
		{Task: "qqq"},
		{Task: "translate"},
	}, nil, route.Options{})
	if err != nil {
		t.Fatal(err)
	}
	got := []float64{e.Accuracy, e.Coverage, e.Precision, e.OutOfScopeRecall, float64(len(e.Misroutes)), float64(len(e.Abstentions))}
	if want := []float64{0.4, 0.8, 0.4, 0.5, 3, 1}; !slices.Equal(got, want) {
		t.Errorf("want %v, got %v", want, got)
	}
	// Three of seven are wrong and nearly certain.
	if e.ECE < 0.4 || e.ECE > 3.0/7 || e.Curve[0].Routed != 7 || e.Curve[50].Routed != 5 {
		t.Errorf("ece %v, curve %+v", e.ECE, e.Curve[50])
	}
	if want := (route.Confusion{WantAgent: "billing", GotAgent: "weather", GotSkill: "main", Count: 2}); e.Confusions[0] != want {
		t.Errorf("got %+v", e.Confusions)
	}
}

func TestUnknownNamesGetTheNearest(t *testing.T) {
	check := wordsOnly.index(t, office()...).LabelChecker()
	for label, want := range map[route.Label]string{
		{Agent: "Biling"}:                 `no agent with skills is named "Biling"; the nearest is "billing"`,
		{Agent: "weather", Skill: "mian"}: `agent "weather" has no skill with the id "mian"; the nearest is "main"`,
		{Skill: "main"}:                   `the skill "main" has no agent: name one, or leave both empty if nothing should take the task`,
		{Agent: "weather"}:                "<nil>",
		{}:                                "<nil>",
	} {
		if got := fmt.Sprint(check(label)); got != want {
			t.Errorf("%+v: got %s", label, got)
		}
	}
}

func TestLintFindsWeakCardsAndLeavesGoodOnes(t *testing.T) {
	eachEncoder(t, func(t *testing.T, e toy) {
		good := agent("weather", "Gives the forecast for a city", "rain in Oslo", "wind in Rome")
		const deploys = "Deploys a container image and runs its migrations on the cluster in "
		findings, err := e.index(t,
			good, renamed(good, "replica"),
			agent("helper", "A helpful assistant for various tasks", "hmm", "weather forecast for a city with rain in Oslo"),
			card.Card{Name: "ops", Skills: []card.Skill{{ID: "a", Description: deploys + "staging"}, {ID: "b", Description: deploys + "production"}}},
		).Lint(t.Context(), route.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, f := range findings {
			got = append(got, fmt.Sprintf("%s/%s %s %s", f.Agent, f.Skill, f.Problem, f.OtherSkill))
		}
		want := []string{"helper/main stray_example main", "helper/main vague ", "ops/a overlap b", "ops/a few_examples ", "ops/b few_examples "}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}
