package route_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/baton/baton/card"
	"github.com/baton/baton/route"
)

var (
	someName = rapid.SampledFrom(strings.Split("abcdefghijklmnop", ""))
	someText = rapid.Custom(func(t *rapid.T) string {
		words := rapid.SampledFrom(strings.Fields("the refund invoice rain forecast book flight 天气 café"))
		return strings.Join(rapid.SliceOfN(words, 0, 3).Draw(t, "words"), " ")
	})
	someCard = rapid.Custom(func(t *rapid.T) card.Card {
		c := card.Card{Name: someName.Draw(t, "name"), Description: someText.Draw(t, "about")}
		for i := range rapid.IntRange(0, 6).Draw(t, "skills") {
			c.Skills = append(c.Skills, card.Skill{
				ID: fmt.Sprint(i), Name: someText.Draw(t, "skill"), Examples: rapid.SliceOfN(someText, 0, 2).Draw(t, "examples"),
			})
		}
		return c
	})
)

func TestRankingDoesNotDependOnHistory(t *testing.T) {
	eachEncoder(t, func(t *testing.T, e toy) {
		rapid.Check(t, func(rt *rapid.T) {
			ix, fleet := route.New(e.id), map[string]card.Card{}
			for range rapid.IntRange(1, 8).Draw(rt, "changes") {
				cards := rapid.SliceOfN(someCard, 0, 4).Draw(rt, "added")
				for _, c := range cards {
					fleet[c.Name] = c
				}
				gone := someName.Draw(rt, "removed")
				delete(fleet, gone)
				ix = e.with(t, ix, cards...).Without(gone)
			}
			q := e.query(someText.Draw(rt, "task"))
			if diff := cmp.Diff(e.index(t, slices.Collect(maps.Values(fleet))...).Rank(q), ix.Rank(q)); diff != "" {
				rt.Fatal(diff)
			}
		})
	})
}

func TestHiddenAgentsLeaveNoTrace(t *testing.T) {
	eachEncoder(t, func(t *testing.T, e toy) {
		rapid.Check(t, func(rt *rapid.T) {
			ix := e.index(t, rapid.SliceOfN(someCard, 1, 12).Draw(rt, "cards")...)
			hidden := rapid.SliceOf(someName).Draw(rt, "hidden")
			q := e.query(someText.Draw(rt, "task") + " refund")
			without := ix.Without(hidden...)
			want := without.Rank(q)
			q.Visible = func(name string) bool { return !slices.Contains(hidden, name) }
			if diff := cmp.Diff(want, ix.Rank(q)); diff != "" {
				rt.Fatal(diff)
			}
		})
	})
}

func TestSnapshotsAreUntouchedByLaterChanges(t *testing.T) {
	ix := hashed.index(t, office()...)
	q := hashed.query("refunds for invoices")
	want := ix.Rank(q)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			hashed.with(t, ix, agent(fmt.Sprint(i), "refunds for invoices")).Without("billing").Rank(q)
			if diff := cmp.Diff(want, ix.Rank(q)); diff != "" {
				t.Error(diff)
			}
		})
	}
	wg.Wait()
}

func TestAgentWithMoreSkillsThanASegment(t *testing.T) {
	big := card.Card{Name: "big"}
	for i := range 5000 {
		big.Skills = append(big.Skills, card.Skill{ID: fmt.Sprint("n", i)})
	}
	ix := wordsOnly.index(t, append(office(), big)...)
	if got := ix.Rank(route.Query{Text: "n4999"}).Candidates[0].Skill; got != "n4999" {
		t.Errorf("got %s", got)
	}
	if n := ix.Without("big").Len(); n != 4 {
		t.Errorf("%d skills are left", n)
	}
}

func TestBadCardsAndVectorsAreRefused(t *testing.T) {
	c := agent("billing", "Handles refunds")
	vectors := func(heading []float32) route.Vectors {
		v := hashed.vectors(route.Texts(c)...)
		v["billing: Handles refunds"] = heading
		return v
	}
	twice := card.Card{Name: "billing", Skills: slices.Repeat(c.Skills, 2)}
	for want, tc := range map[string]struct {
		card.Card
		route.Vectors
	}{
		"no name":               {card.Card{}, nil},
		"no vector":             {c, vectors(nil)},
		"2 dimensions, not 256": {c, vectors([]float32{1, 0})},
		"two skills":            {twice, hashed.vectors(route.Texts(c)...)},
	} {
		if _, err := route.New(hashed.id).With([]card.Card{tc.Card}, tc.Vectors); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error about %q, got %v", want, err)
		}
	}
}
