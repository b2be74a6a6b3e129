package encoder

import (
	"context"
	"strings"
)

const (
	// maxWindows bounds the work on a text, however long it is.
	maxWindows = 8
	// bytesPerWindow is enough text to fill a window in any script.
	bytesPerWindow = 4 << 10
	// edgeTokens is about one sentence.
	edgeTokens = 24
)

// readLong sets dst to the vector of a text that is longer than a window. Its
// opening, its close and the whole count equally: people put the request
// before or after the material it is about, and an average of the whole alone
// would drown it.
func (m *model) readLong(ctx context.Context, w *worker, dst []float32, ids []int32) error {
	count := min((len(ids)+m.window-1)/m.window, maxWindows)
	size := min((len(ids)+count-1)/count, m.window)
	for i := range count {
		if err := m.read(ctx, w, dst, ids[spread(i, count, size, len(ids)):][:size]); err != nil {
			return err
		}
	}
	if err := normalise(dst); err != nil {
		return err
	}
	edge := min(edgeTokens, m.window)
	for _, part := range [][]int32{ids[:edge], ids[len(ids)-edge:]} {
		if err := m.read(ctx, w, dst, part); err != nil {
			return err
		}
	}
	return normalise(dst)
}

// spread returns where the ith of count equal spans starts, when the first
// starts at 0, the last ends at total, and the rest lie evenly between.
func spread(i, count, size, total int) int {
	return int(int64(i) * int64(total-size) / int64(count-1))
}

// excerpt returns text if it is at most limit bytes. Otherwise it returns
// passages spread from its first word to its last, which together are.
func excerpt(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	// Padding must not take the place of words.
	var words strings.Builder
	words.Grow(len(text) + 1)
	for word := range strings.FieldsSeq(text) {
		words.WriteString(word)
		words.WriteByte(' ')
	}
	if text = strings.TrimSpace(words.String()); len(text) <= limit {
		return text
	}
	size := limit/maxWindows - 1
	passages := make([]string, maxWindows)
	for i := range passages {
		passages[i] = strings.ToValidUTF8(text[spread(i, maxWindows, size, len(text)):][:size], "")
	}
	return strings.Join(passages, "\n")
}
