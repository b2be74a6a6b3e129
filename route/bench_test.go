package route_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/baton/baton/card"
	"github.com/baton/baton/route"
)

// author writes texts that never repeat, from 30,000 words whose frequencies fall
// as those of a language do.
type author struct {
	*rand.Rand
	zipf  *rand.Zipf
	words []string
}

func newAuthor() *author {
	a := &author{Rand: rand.New(rand.NewPCG(1, 2)), words: strings.Fields("the a of to and for in my is with")}
	for len(a.words) < 30_000 {
		word := ""
		for range 2 + a.IntN(3) {
			word += string("bcdfghlmnprstv"[a.IntN(14)]) + string("aeiou"[a.IntN(5)])
		}
		a.words = append(a.words, word)
	}
	a.zipf = rand.NewZipf(a.Rand, 1.05, 2.7, uint64(len(a.words)-1))
	return a
}

func (a *author) text(n int) string {
	words := make([]string, n)
	for i := range words {
		words[i] = a.words[a.zipf.Uint64()]
	}
	return strings.Join(words, " ")
}

func (a *author) vector(ix *route.Index) []float32 {
	if ix.Encoder() == "" {
		return nil
	}
	v := make([]float32, 384)
	for i := range v {
		v[i] = a.Float32() - 0.5
	}
	return v
}

// add adds agents of five skills each.
func (a *author) add(b *testing.B, ix *route.Index, agents int) *route.Index {
	cards, v := make([]card.Card, agents), route.Vectors{}
	for i := range cards {
		cards[i].Name = fmt.Sprint("agent-", ix.Len()/5+i)
		for s := range 5 {
			cards[i].Skills = append(cards[i].Skills, card.Skill{ID: fmt.Sprint(s), Name: a.text(2), Description: a.text(18)})
		}
		for _, text := range route.Texts(cards[i]) {
			if v[text] == nil {
				v[text] = a.vector(ix)
			}
		}
	}
	ix, err := ix.With(cards, v)
	if err != nil {
		b.Fatal(err)
	}
	return ix
}

func heap() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

func BenchmarkIndex(b *testing.B) {
	for _, fleet := range []struct {
		name, encoder string
		skills        int
	}{
		{"words", "", 200},
		{"vectors", "sentence-transformers/all-MiniLM-L6-v2", 200},
		{"vectors", "sentence-transformers/all-MiniLM-L6-v2", 100_000},
	} {
		b.Run(fmt.Sprint(fleet.name, "/", fleet.skills), func(b *testing.B) {
			a := newAuthor()
			before := heap()
			ix := a.add(b, route.New(fleet.encoder), fleet.skills/5)
			perSkill := (heap() - before) / float64(fleet.skills)
			rank := func(visible func(string) bool) func(*testing.B) {
				return func(b *testing.B) {
					var times []time.Duration
					for b.Loop() {
						q := route.Query{Text: a.text(18), Vector: a.vector(ix), Visible: visible}
						start := time.Now()
						ix.Rank(q)
						times = append(times, time.Since(start))
					}
					slices.Sort(times)
					b.ReportMetric(float64(times[len(times)/2].Microseconds()), "p50-µs")
					b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), "p99-µs")
					b.ReportMetric(perSkill, "B/skill")
				}
			}
			b.Run("rank", rank(nil))
			b.Run("rank-some-hidden", rank(func(name string) bool { return !strings.HasSuffix(name, "7") }))
			b.Run("add", func(b *testing.B) {
				for grown := ix; b.Loop(); {
					grown = a.add(b, grown, 1)
				}
			})
			b.Run("remove", func(b *testing.B) {
				for b.Loop() {
					ix.Without("agent-3")
				}
			})
		})
	}
}
