package route_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/baton/baton/card"
	"github.com/baton/baton/route"
)

// jargon returns labels in words that no card of the office uses.
func jargon() []route.Label {
	var labels []route.Label
	for i := range 15 {
		for _, l := range []route.Label{
			{Task: "chargeback dispute", Agent: "billing", Skill: "main"},
			{Task: "drizzle umbrella", Agent: "weather"},
			{Task: "localize strings", Agent: "translator"},
			{Task: "standup huddle", Agent: "calendar"},
			{Task: "refunds casino jackpot"},
		} {
			l.Task += fmt.Sprintf(" n%d", len(labels)+i)
			labels = append(labels, l)
		}
	}
	return labels
}

func (e toy) learn(t testing.TB, ix *route.Index, m route.Material) (*route.Index, route.Backtest) {
	t.Helper()
	lessons, b, err := ix.Learn(t.Context(), m, e.vectors(m.Texts()...), route.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return ix.Taught(lessons), b
}

func (e toy) expect(t *testing.T, ix *route.Index, task, want string) {
	t.Helper()
	if r := ix.Rank(e.query(task)); chosen(r) != want {
		t.Errorf("%q: want %q, got %+v", task, want, r)
	}
}

func TestLabelsTeachWhatCardsDoNotSay(t *testing.T) {
	eachEncoder(t, func(t *testing.T, e toy) {
		cards := e.index(t, office()...)
		ix, b := e.learn(t, cards, route.Material{Labels: jargon()})
		if b.Verdict != route.Better || len(b.Fixed) < 50 || len(b.Broken) > 0 || b.After.Accuracy < 0.95 || b.Before.Accuracy > 0.6 {
			t.Errorf("backtest: %s, %s", b.Verdict, b.Reason)
		}
		e.expect(t, ix, "open a chargeback dispute", "billing")
		e.expect(t, ix, "weather forecast for Oslo", "weather")
		e.expect(t, cards, "refunds casino jackpot", "billing")
		e.expect(t, ix, "refunds casino jackpot", "")
		e.expect(t, ix.Taught(nil), "refunds casino jackpot", "billing")
		if c := ix.Rank(e.query("chargeback dispute")).Candidates[0]; c.Features.Learned <= 0 || len(c.Words) > 0 || c.Example != "" {
			t.Errorf("a label must count in the score without being quoted: %+v", c)
		}
	})
}

func TestLearningTheSameLabelsAgainIsNoChange(t *testing.T) {
	m := route.Material{Labels: jargon()}
	for i := range 20 { // These can only be got right by memory.
		m.Labels = append(m.Labels, route.Label{Task: fmt.Sprintf("x%dy z%dw", i, i), Agent: office()[i%4].Name})
	}
	ix, _ := hashed.learn(t, hashed.index(t, office()...), m)
	if _, b := hashed.learn(t, ix, m); b.Verdict != route.Same {
		t.Errorf("%s: %s", b.Verdict, b.Reason)
	}
}

func TestMisleadingProposalsFailTheBacktest(t *testing.T) {
	m := route.Material{Labels: []route.Label{{Task: "forecast now", Agent: "weather"}, {Task: "my forecast", Agent: "weather"}}}
	ix := wordsOnly.index(t, office()...)
	for i := range 10 {
		m.Proposals = append(m.Proposals,
			route.Proposal{Agent: "billing", Examples: []string{fmt.Sprint("forecast m", i)}, Tags: []string{"forecast"}},
			route.Proposal{Agent: "weather", Examples: []string{fmt.Sprint("overdue m", i)}})
	}
	if _, b := wordsOnly.learn(t, ix, m); b.Verdict != route.Worse || b.Proposed != 21 {
		t.Errorf("%s with %d proposed: %s", b.Verdict, b.Proposed, b.Reason)
	}
}

func TestOneCorrectionIsRemembered(t *testing.T) {
	eachEncoder(t, func(t *testing.T, e toy) {
		const task = "forecast the weather damage to our turnover"
		ix, b := e.learn(t, e.index(t, office()...), route.Material{Labels: []route.Label{
			{Task: task, Agent: "calendar"}, {Task: strings.ToUpper(task), Agent: "billing"}, {Task: "x", Agent: "departed"},
		}})
		if b.Labels != 1 || b.Skipped != 1 || len(b.Corrected) != 1 || b.Verdict != route.Same {
			t.Errorf("%+v", b)
		}
		e.expect(t, ix, task, "billing")
		e.expect(t, ix, "weather forecast for Oslo", "weather")
	})
}

func TestLabelsDoNotCrowdOutOtherSkills(t *testing.T) {
	eachEncoder(t, func(t *testing.T, e toy) {
		ix, _ := e.learn(t, e.index(t, office()...), route.Material{Labels: jargon()})
		later := []card.Card{agent("disputes", "Contests a chargeback dispute with evidence"), agent("casino", "Pays casino jackpot refunds")}
		grown := e.with(t, ix, later...)
		e.expect(t, grown, "evidence for a chargeback dispute", "disputes")
		e.expect(t, grown, "pays out my casino jackpot", "casino")

		changed := e.with(t, ix, agent("calendar", "Books rooms and lends out an umbrella"))
		e.expect(t, changed, "books rooms and an umbrella", "calendar")
		e.expect(t, changed, "standup huddle", "calendar")

		replaced := e.with(t, ix, renamed(office()[1], "replica")).Without("billing")
		e.expect(t, replaced, "chargeback dispute", "replica")
	})
}

func TestTaughtRankingDoesNotDependOnHistory(t *testing.T) {
	cards := append(office(), renamed(office()[1], "replica"))
	ix, _ := hashed.learn(t, hashed.index(t, cards...), route.Material{Labels: jargon(), Traffic: traffic("", 5)})
	rebuilt := route.New(hashed.id).Taught(ix.Lessons())
	for _, c := range slices.Backward(cards) {
		rebuilt = hashed.with(t, rebuilt, c)
	}
	for _, l := range jargon() {
		q := hashed.query(l.Task + " invoices")
		if diff := cmp.Diff(ix.Rank(q), rebuilt.Rank(q)); diff != "" {
			t.Fatal(diff)
		}
	}
}

// traffic ties the word "chargeback" to billing.
func traffic(caller string, n int) []route.Traffic {
	var tasks []route.Traffic
	for i := range n {
		tasks = append(tasks, route.Traffic{Task: fmt.Sprint("invoices refunds chargeback n", i), Caller: caller})
	}
	return tasks
}

func TestTrafficTeachesWithoutLabels(t *testing.T) {
	eachEncoder(t, func(t *testing.T, e toy) {
		const unsure = "chargeback chargeback meetings"
		tasks := slices.Concat(traffic("a", 20), traffic("b", 20), []route.Traffic{
			{Task: "knit woollen socks"}, {Task: "schedules meetings"}, {Task: "calendar events"}, {Task: unsure},
		})
		cards := e.index(t, office()...)
		ix, b := e.learn(t, cards, route.Material{Traffic: tasks})
		if b.Verdict != route.Unchecked || b.Traffic != 23 {
			t.Errorf("%s on %d tasks: %s", b.Verdict, b.Traffic, b.Reason)
		}
		var changed []string
		for _, task := range tasks[20:] {
			if chosen(cards.Rank(e.query(task.Task))) != chosen(ix.Rank(e.query(task.Task))) {
				changed = append(changed, task.Task)
			}
		}
		if !slices.EqualFunc(b.Changed, changed, func(c route.Change, task string) bool { return c.Label.Task == task }) {
			t.Errorf("listed %+v, but %q changed", b.Changed, changed)
		}
		q := e.query("chargeback chargeback chargeback invoices calendar events")
		if before, after := cards.Rank(q).Candidates[0], ix.Rank(q).Candidates[0]; before.Agent != "calendar" || after.Agent != "billing" {
			t.Errorf("before %+v, after %+v", before, after)
		}
	})
}

func TestPrecisionPicksItsThresholdFromLabels(t *testing.T) {
	labels := jargon()
	for i := range 40 { // No threshold that lets these in is precise.
		labels = append(labels, route.Label{Task: fmt.Sprint("toss-up m", i), Agent: office()[i%2].Name})
	}
	ix, _ := wordsOnly.learn(t, wordsOnly.index(t, office()...), route.Material{Labels: labels})
	p, ok := ix.Lessons().Curve().At(0.95)
	if !ok || p.Threshold < 0.3 || p.Coverage < 0.5 || p.Coverage > 0.8 || p.PrecisionInterval.Low >= p.Precision {
		t.Fatalf("got %+v, %v", p, ok)
	}
	if r := ix.Rank(route.Query{Text: "toss-up", Thresholds: route.Thresholds{Precision: 0.95}}); r.SkillThreshold != p.Threshold || !r.Abstain {
		t.Errorf("want the threshold %v, got %+v", p.Threshold, r)
	}
}

func TestManyClassesAreLearnedWithoutTheRegression(t *testing.T) {
	var cards []card.Card
	var m route.Material
	for i := range 900 {
		cards = append(cards, agent(fmt.Sprint("a", i), ""))
		m.Proposals = append(m.Proposals, route.Proposal{Agent: fmt.Sprint("a", i), Examples: []string{fmt.Sprint("job", 7*i)}})
	}
	ix, _ := wordsOnly.learn(t, wordsOnly.index(t, cards...), m)
	wordsOnly.expect(t, ix, "job4900", "a700")
}

func TestLearnReportsProgressAndStopsWhenCancelled(t *testing.T) {
	ix, m := wordsOnly.index(t, office()...), route.Material{Labels: jargon(), Traffic: traffic("", 3)}
	var done, total int
	if _, _, err := ix.Learn(t.Context(), m, nil, route.Options{Progress: func(d, n int) { done, total = d, n }}); err != nil || done != total || done == 0 {
		t.Errorf("ended at %d of %d: %v", done, total, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, _, err := ix.Learn(ctx, m, nil, route.Options{Progress: func(int, int) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestLearnRefusesWhatItCannotUse(t *testing.T) {
	for want, tc := range map[string]struct {
		*route.Index
		route.Material
	}{
		"add agents":       {route.New(""), route.Material{Labels: jargon()}},
		"nothing to learn": {wordsOnly.index(t, office()...), route.Material{}},
		"no vector":        {hashed.index(t, office()...), route.Material{Labels: jargon()}},
	} {
		if _, _, err := tc.Learn(t.Context(), tc.Material, nil, route.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error about %q, got %v", want, err)
		}
	}
}

func TestMaterialIsBoundedAndFairToRareLabels(t *testing.T) {
	m := route.Material{Labels: []route.Label{{Task: "rare", Agent: "b"}}}
	for i := range 25_000 {
		m.Labels = append(m.Labels, route.Label{Task: fmt.Sprint(i), Agent: "a"})
	}
	if texts := m.Texts(); len(texts) != 20_000 || texts[0] != "rare" || texts[len(texts)-1] != "24999" {
		t.Errorf("%d texts, from %q to %q", len(texts), texts[0], texts[len(texts)-1])
	}
}
