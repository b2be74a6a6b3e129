package route_test

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/baton/baton/card"
	"github.com/baton/baton/handoff"
	"github.com/baton/baton/route"
)

// agent returns a card with one skill, whose id is "main".
func agent(name, description string, examples ...string) card.Card {
	return card.Card{Name: name, Skills: []card.Skill{{ID: "main", Name: name, Description: description, Examples: examples}}}
}

func office() []card.Card {
	return []card.Card{
		agent("translator", "Translates text between languages"),
		agent("billing", "Handles invoices, refunds and payment problems"),
		agent("weather", "Gives the weather forecast for a city"),
		agent("calendar", "Schedules meetings and manages calendar events"),
	}
}

func renamed(c card.Card, name string) card.Card {
	c.Name = name
	return c
}

// toy is an encoder without a model: a text's vector is the sum of a random
// vector for each of its words, plus bias in every dimension.
type toy struct {
	id   string
	bias float32
}

var (
	wordsOnly = toy{}
	hashed    = toy{id: "test/hashed"}
)

func (e toy) vector(text string) []float32 {
	if e.id == "" {
		return nil
	}
	v := make([]float32, 256)
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune(" ,.:?\n", r) })
	for _, word := range words {
		h := fnv.New64a()
		h.Write([]byte(word))
		random := rand.New(rand.NewPCG(h.Sum64(), 0))
		for i := range v {
			v[i] += float32(random.NormFloat64())
		}
	}
	for i := range v {
		v[i] += e.bias * float32(math.Sqrt(float64(len(words))))
	}
	return v
}

func (e toy) vectors(texts ...string) route.Vectors {
	v := route.Vectors{}
	for _, text := range texts {
		v[text] = e.vector(text)
	}
	return v
}

func (e toy) with(t testing.TB, ix *route.Index, cards ...card.Card) *route.Index {
	t.Helper()
	var texts []string
	for _, c := range cards {
		texts = append(texts, route.Texts(c)...)
	}
	ix, err := ix.With(cards, e.vectors(texts...))
	if err != nil {
		t.Fatal(err)
	}
	return ix
}

func (e toy) index(t testing.TB, cards ...card.Card) *route.Index {
	t.Helper()
	return e.with(t, route.New(e.id), cards...)
}

func (e toy) query(text string) route.Query {
	return route.Query{Text: text, Vector: e.vector(text)}
}

// chosen returns the agent that a ranking routes to, or "".
func chosen(r handoff.Ranking) string {
	if r.Abstain {
		return ""
	}
	return r.Candidates[0].Agent
}

func eachEncoder(t *testing.T, test func(*testing.T, toy)) {
	t.Helper()
	t.Run("words", func(t *testing.T) { test(t, wordsOnly) })
	t.Run("vectors", func(t *testing.T) { test(t, hashed) })
}
