package encoder

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
)

// textKey stands for a text, so that the cache's size does not depend on the
// texts' and it keeps none of them.
type textKey = [sha256.Size]byte

type cached struct {
	Encoder
	widthCheck
	vectors *lru.Cache[textKey, []float32]
}

// Cached returns e with a memory of its most recently used vectors: entries of
// them, or at least one. It also checks and normalises what e returns, so e
// may be anyone's. Callers own the vectors that they get. A nil e gives nil.
func Cached(e Encoder, entries int) Encoder {
	if e == nil {
		return nil
	}
	vectors, _ := lru.New[textKey, []float32](max(entries, 1)) // fails only for a size below one
	return &cached{Encoder: e, vectors: vectors}
}

func (c *cached) Encode(ctx context.Context, texts []string) ([][]float32, error) {
	out := make([][]float32, len(texts))
	var missing []string
	var keys []textKey
	places := map[textKey][]int{}
	for i, text := range texts {
		key := sha256.Sum256([]byte(text))
		if v, ok := c.vectors.Get(key); ok {
			out[i] = slices.Clone(v)
			continue
		}
		if places[key] == nil {
			missing, keys = append(missing, text), append(keys, key)
		}
		places[key] = append(places[key], i)
	}
	if len(missing) == 0 {
		return out, nil
	}
	fresh, err := c.Encoder.Encode(ctx, missing)
	if err != nil {
		return nil, err
	}
	if len(fresh) != len(keys) {
		return nil, fmt.Errorf("encoder %q returned %d vectors for %d texts", c.ID(), len(fresh), len(keys))
	}
	for i, key := range keys {
		v := slices.Clone(fresh[i])
		if err := c.accept(v); err != nil {
			return nil, fmt.Errorf("encoder %q: %w", c.ID(), err)
		}
		c.vectors.Add(key, v)
		for _, place := range places[key] {
			out[place] = slices.Clone(v)
		}
	}
	return out, nil
}
