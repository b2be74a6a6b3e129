package encoder

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/baton/baton/internal/simd"
)

const (
	// maxWindows bounds the work on a text, however long it is.
	maxWindows = 8
	// bytesPerWindow is enough text to fill a window in any script.
	bytesPerWindow = 4 << 10
	// A text's opening and its close are whole sentences where these bounds
	// allow. The lower one reaches past a greeting or a signature.
	minEdgeBytes, maxEdgeBytes = 24, 256
)

// readLong sets dst to the vector of a text that is longer than a window: the
// mean of its windows, plus whatever its opening and its close say that the
// mean does not. People put a request before or after the material it is
// about, and the mean alone would drown it.
func (m *model) readLong(ctx context.Context, w *worker, dst []float32, text string, ids []int32) error {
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
	clear(w.edges)
	text = strings.TrimSpace(text)
	for _, edge := range []string{opening(text), closing(text)} {
		ids = m.tokenizer.Split(&w.tokens, edge)
		if err := m.read(ctx, w, w.edges, ids[:min(len(ids), m.window)]); err != nil {
			return err
		}
	}
	var shared [1]float32
	simd.Dots(shared[:], w.edges, dst)
	for i, whole := range dst {
		dst[i] += w.edges[i] - shared[0]*whole
	}
	return normalise(dst)
}

func opening(text string) string {
	end := min(minEdgeBytes, len(text))
	for end < min(maxEdgeBytes, len(text)) && !endsSentence(text[:end]) {
		end++
	}
	return strings.ToValidUTF8(text[:end], "")
}

func closing(text string) string {
	start := max(len(text)-minEdgeBytes, 0)
	for start > max(len(text)-maxEdgeBytes, 0) && !endsSentence(text[:start]) {
		start--
	}
	return strings.ToValidUTF8(text[start:], "")
}

func endsSentence(text string) bool {
	last, size := utf8.DecodeLastRuneInString(text)
	if last != ' ' {
		// Scripts with their own full stops need no space after them.
		return last == '\n' || last >= utf8.RuneSelf && unicode.Is(unicode.Sentence_Terminal, last)
	}
	last, _ = utf8.DecodeLastRuneInString(text[:len(text)-size])
	return strings.ContainsRune(".!?:", last)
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
	if text = squeeze(text); len(text) <= limit {
		return text
	}
	size := limit/maxWindows - 1
	passages := make([]string, maxWindows)
	for i := range passages {
		passages[i] = strings.ToValidUTF8(text[spread(i, maxWindows, size, len(text)):][:size], "")
	}
	return strings.Join(passages, "\n")
}

// squeeze makes each run of white space one space or one line break, so that
// padding does not take the place of words.
func squeeze(text string) string {
	out := make([]byte, 0, len(text))
	for line := range strings.Lines(text) {
		start := len(out)
		for word := range strings.FieldsSeq(line) {
			out = append(append(out, word...), ' ')
		}
		if len(out) > start {
			out[len(out)-1] = '\n'
		}
	}
	return string(out[:max(len(out)-1, 0)])
}
