package encoder

import (
	"context"
	"math"
	"slices"
	"testing"
)

type encodeFunc func(texts []string) [][]float32

func (encodeFunc) ID() string { return "mine" }

func (f encodeFunc) Encode(_ context.Context, texts []string) ([][]float32, error) {
	return f(texts), nil
}

func TestCacheEncodesOnlyWhatItHasNotSeenLately(t *testing.T) {
	vectors := map[string][]float32{"a": {3, 4}, "b": {0, 2}, "c": {0, 0}}
	unit := map[string][]float32{"a": {0.6, 0.8}, "b": {0, 1}, "c": {0, 0}}
	var asked []string
	e := Cached(encodeFunc(func(texts []string) (out [][]float32) {
		asked = append(asked, texts...)
		for _, text := range texts {
			out = append(out, vectors[text])
		}
		return out
	}), 2)
	for _, texts := range [][]string{{"a", "b", "a"}, {"a"}, {}, {"c", "a"}, {"a", "b"}} {
		for i, v := range must(e.Encode(t.Context(), texts)) {
			if !slices.Equal(v, unit[texts[i]]) {
				t.Errorf("vector of %q in %q = %v", texts[i], texts, v)
			}
			v[0] = 99 // the caller's to spoil
		}
	}
	if want := []string{"a", "b", "c", "b"}; !slices.Equal(asked, want) || vectors["a"][0] != 3 || e.ID() != "mine" {
		t.Errorf("%s was asked for %v, want %v, and holds %v", e.ID(), asked, want, vectors)
	}
}

func TestCacheRefusesUnsoundVectors(t *testing.T) {
	for want, reply := range map[string][][]float32{
		"1 vectors for 2 texts": {{1}},
		"is empty":              {{1}, nil},
		"earlier ones had 1":    {{1}, {1, 2}},
		"not a finite number":   {{1}, {float32(math.NaN())}},
	} {
		_, err := Cached(encodeFunc(func([]string) [][]float32 { return reply }), 0).Encode(t.Context(), []string{"a", "b"})
		wantError(t, err, want, `"mine"`)
	}
}

func TestCacheOfNoEncoderIsNoEncoder(t *testing.T) {
	if e := Cached(nil, 1); e != nil {
		t.Errorf("Cached(nil) = %#v", e)
	}
}
