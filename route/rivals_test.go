package route_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/baton/baton/handoff"
	"github.com/baton/baton/route"
)

func TestReplicasCountOnce(t *testing.T) {
	eachEncoder(t, func(t *testing.T, e toy) {
		q := e.query("refunds for invoices before the meetings")
		alone := e.index(t, office()...).Rank(q)
		cards := office()
		for i := range 100 {
			for _, c := range office() {
				cards = append(cards, renamed(c, fmt.Sprintf("%s-%03d", c.Name, i)))
			}
		}
		r := e.index(t, cards...).Rank(q)
		if chosen(r) != "billing" || math.Abs(r.Confidence-alone.Confidence) > 0.05 || r.Margin < alone.Margin/2 {
			t.Errorf("alone %+v\nreplicated %+v", alone, r)
		}
		if c := r.Candidates[1]; c.Agent != "billing-000" || c.RivalOf != "billing" || !c.Fits || len(r.Candidates) != 25 {
			t.Errorf("second of %d candidates: %+v", len(r.Candidates), c)
		}
	})
}

func TestStandingBreaksTiesAndNothingElse(t *testing.T) {
	billing := office()[1]
	ix := wordsOnly.index(t, append(office(), renamed(billing, "a"), renamed(billing, "z"))...)
	var asked []string
	q := route.Query{Text: "refund my invoice", Standing: func(name string) handoff.Standing {
		asked = append(asked, name)
		return map[string]handoff.Standing{"a": {Unavailable: true, Trust: 1}, "z": {Trust: 0.5}}[name]
	}}
	var order []string
	for _, c := range ix.Rank(q).Candidates[:3] {
		order = append(order, c.Agent+"<"+c.RivalOf)
	}
	if !slices.Equal(order, []string{"z<", "billing<z", "a<z"}) || !slices.Equal(asked, []string{"a", "billing", "z"}) {
		t.Errorf("order %q after asking about %q", order, asked)
	}
}

func TestReplicaThatRenamedItsSkillIsStillARival(t *testing.T) {
	ix := wordsOnly.index(t, agent("blue", "Handles refunds"), agent("green", "Handles refunds"))
	if r := ix.Rank(route.Query{Text: "refunds"}); r.Abstain || r.Candidates[1].RivalOf == "" {
		t.Errorf("got %+v", r)
	}
}

func TestRivalsMayDifferInArticlesAndEndings(t *testing.T) {
	ix := wordsOnly.index(t, renamed(agent("pay", "Handles refunds"), "a"), renamed(agent("Pay", "Handle a refund."), "b"))
	if r := ix.Rank(route.Query{Text: "refunds"}); r.Abstain || r.Candidates[1].RivalOf == "" {
		t.Errorf("got %+v", r)
	}
}

func TestSkillsThatDifferInOneWordAreNotRivals(t *testing.T) {
	const long = "Deploys a container image, runs its migrations, checks its health and reports the outcome for the cluster in "
	eachEncoder(t, func(t *testing.T, e toy) {
		for _, pair := range [][2]string{
			{long + "staging", long + "production"},
			{"Converts CSV to JSON", "Converts JSON to CSV"},
			{"Converts from Markdown", "Converts to Markdown"},
		} {
			r := e.index(t, agent("a", pair[0]), agent("b", pair[1])).Rank(e.query(pair[0]))
			if r.Candidates[1].RivalOf != "" {
				t.Errorf("%q were pooled", pair)
			}
		}
	})
}

func TestRunnerUpMustMatchWhatTheBestMatches(t *testing.T) {
	const task = "refund the invoice for my hotel"
	for description, want := range map[string]bool{
		"Sends a refund when an invoice was paid twice by mistake": true,
		"Books a hotel": false,
	} {
		r := wordsOnly.index(t, agent("a", "Refund an invoice"), agent("b", description)).Rank(route.Query{Text: task})
		if c := r.Candidates[1]; chosen(r) != "a" || c.Fit < 0.5 || c.Fits != want {
			t.Errorf("%q: %+v", description, r)
		}
	}
}

func TestTheReverseOfASkillDoesNotStandInForIt(t *testing.T) {
	ix := wordsOnly.index(t, renamed(agent("convert", "CSV to JSON"), "a"), renamed(agent("convert", "JSON to CSV"), "b"))
	if r := ix.Rank(route.Query{Text: "CSV to JSON"}); chosen(r) != "a" || r.Candidates[1].Fits {
		t.Errorf("got %+v", r)
	}
}
