package route_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/baton/baton/card"
	"github.com/baton/baton/handoff"
	"github.com/baton/baton/route"
)

func TestRoutesWhatFitsAndAbstainsOnTheRest(t *testing.T) {
	eachEncoder(t, func(t *testing.T, e toy) {
		ix := e.index(t, office()...)
		for task, want := range map[string]string{
			"refunds for these invoices":    "billing",
			"weather forecast for Oslo":     "weather",
			"knit me woollen socks tonight": "",
		} {
			r := ix.Rank(e.query(task))
			if chosen(r) != want || slices.Contains(r.Flags, handoff.OOD) != (want == "") || len(r.Candidates) != 4 {
				t.Errorf("%q: want %q, got %+v", task, want, r)
			}
		}
	})
}

func TestNothingToRankAbstainsWithEmptyLists(t *testing.T) {
	want := handoff.Ranking{Candidates: []handoff.Candidate{}, Flags: []handoff.Flag{handoff.OOD}, Abstain: true, Threshold: 0.5}
	ix := wordsOnly.index(t, office()...)
	for name, got := range map[string]handoff.Ranking{
		"empty index": route.New("").Rank(route.Query{Text: "refunds"}),
		"blank text":  ix.Rank(route.Query{Text: " \n"}),
		"all hidden":  ix.Rank(route.Query{Text: "refunds", Visible: func(string) bool { return false }}),
	} {
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestCandidateExplainsItsScore(t *testing.T) {
	eachEncoder(t, func(t *testing.T, e toy) {
		c := agent("billing", "Handles invoices", "cancel my subscription", "refund the duplicate charge")
		c.Skills[0].Tags = []string{"Credit-Cards"}
		q := e.query("Please refund the charge on my invoice")
		q.Tags = []string{"credit card"}
		got := e.index(t, c).Rank(q).Candidates[0]
		f := got.Features
		if f.Tags <= 0 || f.Words <= 0 || math.Abs(f.Meaning+f.Words+f.Tags-got.Score) > 1e-6 {
			t.Errorf("features %+v do not explain the score %v", f, got.Score)
		}
		if !slices.Equal(got.Words, []string{"refund", "charge", "invoice"}) || got.Example != "refund the duplicate charge" {
			t.Errorf("words %q, example %q", got.Words, got.Example)
		}
	})
}

func TestQueryWithoutAUsableVectorIsRankedByWords(t *testing.T) {
	want := wordsOnly.index(t, office()...).Rank(route.Query{Text: "refund my invoice"})
	ix := hashed.index(t, office()...)
	for _, vector := range [][]float32{nil, {1, 2}, slices.Repeat([]float32{float32(math.NaN())}, 256)} {
		if diff := cmp.Diff(want, ix.Rank(route.Query{Text: "refund my invoice", Vector: vector})); diff != "" {
			t.Error(diff)
		}
	}
}

func TestWordsMatchInAnyScript(t *testing.T) {
	ix := wordsOnly.index(t,
		agent("fr", "Réservation d'hôtel"), agent("zh", "查询天气预报"), agent("ja", "テキストを翻訳します"),
		agent("th", "จองตั๋วเครื่องบิน"), agent("ru", "Проверка орфографии"), agent("code", "getHTTPStatus"))
	for task, want := range map[string]string{
		"RESERVATION HOTEL": "fr", "明天北京的天气预报": "zh", "このテキストを翻訳して": "ja", "ช่วยจองตั๋วเครื่องบินให้หน่อย": "th",
		"проверь орфографию": "ru", "ｈｔｔｐ sta\u200btus": "code",
	} {
		if r := ix.Rank(route.Query{Text: task}); chosen(r) != want {
			t.Errorf("%q: want %s, got %+v", task, want, r.Candidates[0])
		}
	}
}

func TestInstructionOutweighsItsMaterial(t *testing.T) {
	ix := wordsOnly.index(t, office()...)
	material := strings.Repeat("The invoices and refunds are late, and payment problems continue. ", 4000)
	for _, task := range []string{"Translate this text: " + material, material + "\n\nTranslate the text above."} {
		if r := ix.Rank(route.Query{Text: task}); chosen(r) != "translator" {
			t.Errorf("%.30q went to %+v", task, r.Candidates[0])
		}
	}
}

func TestThresholds(t *testing.T) {
	ix := wordsOnly.index(t, office()...)
	q := route.Query{Text: "a refund for the meeting invoice"}
	base := ix.Rank(q)
	for _, tc := range []struct {
		thresholds route.Thresholds
		abstain    bool
		flag       handoff.Flag
	}{
		{route.Thresholds{MinConfidence: 1}, true, ""},
		{route.Thresholds{Precision: 0.99999}, true, ""},
		{route.Thresholds{Precision: 0.99999, MinConfidence: 0.1}, false, ""},
		{route.Thresholds{MinScore: base.Candidates[0].Score + 0.01}, true, handoff.OOD},
		{route.Thresholds{LowMargin: base.Margin + 0.01}, false, handoff.LowMargin},
	} {
		q.Thresholds = tc.thresholds
		if r := ix.Rank(q); r.Abstain != tc.abstain || tc.flag != "" && !slices.Contains(r.Flags, tc.flag) {
			t.Errorf("%+v: abstain %v, flags %v", tc.thresholds, r.Abstain, r.Flags)
		}
	}
}

func TestDoubtWithinOneAgentIsNoReasonToAbstain(t *testing.T) {
	var skills []card.Skill
	var apart []card.Card
	for _, format := range []string{"png", "gif", "bmp"} {
		s := card.Skill{ID: format, Description: "Resize an image"}
		skills, apart = append(skills, s), append(apart, card.Card{Name: format + "-agent", Skills: []card.Skill{s}})
	}
	q := route.Query{Text: "resize an image"}
	if r := wordsOnly.index(t, card.Card{Name: "images", Skills: skills}).Rank(q); r.Abstain || r.Confidence > 0.5 {
		t.Errorf("one agent: %+v", r)
	}
	r := wordsOnly.index(t, apart...).Rank(q)
	if !r.Abstain || !slices.Equal(r.Flags, []handoff.Flag{handoff.VectorAmbiguity, handoff.LowMargin}) {
		t.Errorf("three agents: %+v", r)
	}
}

func TestAgentsThatFitAreListedBehindOneWithManySkills(t *testing.T) {
	big := card.Card{Name: "big"}
	for i := range 60 {
		big.Skills = append(big.Skills, card.Skill{ID: fmt.Sprint(i), Description: "Resize an image"})
	}
	ix := wordsOnly.index(t, append(office(), big, agent("small", "Crop, rotate or resize an image or photo"))...)
	r := ix.Rank(route.Query{Text: "resize an image"})
	if len(r.Candidates) != 6 || r.Candidates[5].Agent != "small" || !r.Candidates[5].Fits {
		t.Errorf("got %+v", r.Candidates)
	}
}

func TestEncoderWithNarrowCosinesStillAbstains(t *testing.T) {
	narrow := toy{id: "test/narrow", bias: 1.8} // Unrelated texts have cosine 0.76.
	ix := narrow.index(t, office()...)
	if r := ix.Rank(narrow.query("weather forecast for Oslo")); chosen(r) != "weather" || !r.Uncalibrated {
		t.Errorf("in scope: %+v", r)
	}
	if r := ix.Rank(narrow.query("knit me woollen socks tonight")); !r.Abstain {
		t.Errorf("out of scope: %+v", r)
	}
}

func TestOnlyRealWordsAreQuoted(t *testing.T) {
	const text = "Do not use x, just the root of 2 as mp3"
	r := wordsOnly.index(t, agent("math", text)).Rank(route.Query{Text: text})
	if got := r.Candidates[0].Words; !slices.Equal(got, []string{"root", "mp3"}) {
		t.Errorf("quoted %q", got)
	}
}
