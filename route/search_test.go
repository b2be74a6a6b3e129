package route_test

import (
	"strings"
	"testing"

	"github.com/baton/baton/card"
	"github.com/baton/baton/route"
)

func TestSearchFindsWhateverWouldBeRouted(t *testing.T) {
	ix, err := route.New("").With([]card.Card{{Name: "weather", Skills: []card.Skill{{ID: "forecast", Description: "Forecasts rain, wind and snow"}}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	// Each further word weakens the match, from certain to none.
	words := strings.Fields(`windy quartz lamp violin pepper marble tiger copper jacket almond bridge velvet cactus pillow hammer
		orchid muffin gravel lizard cobalt puzzle falcon cherry button magnet walrus carpet dagger elbow fabric`)
	weak := 0
	for n := range words {
		q := route.Query{Text: strings.Join(words[:n+1], " "), Limit: 10}
		r, found := ix.Rank(q), ix.Search(q)
		if r.Abstain != (len(found) == 0) {
			t.Errorf("%q: routing abstains: %t, and search finds %v", q.Text, r.Abstain, found)
		}
		if !r.Abstain && r.Candidates[0].Fit < 0.8 {
			weak++
		}
	}
	if weak == 0 {
		t.Fatal("no task was routed on a weak match")
	}
}
