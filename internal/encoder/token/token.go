// Package token splits text into a model's token ids, as Hugging Face's
// tokenizers library does for WordPiece and SentencePiece Unigram models.
package token

import "strings"

// A Tokenizer is safe for concurrent use.
type Tokenizer struct {
	// Start and End are the ids that go before and after a text's own.
	Start, End int32
	// Size is one more than the largest id.
	Size int

	model splitter
	added map[string]int32 // matched verbatim, before the model sees the text
	opens [256]bool        // the first bytes of added
	reach int              // the length of the longest of added
}

type splitter interface {
	split(b *Buffer, text string)
}

// A Buffer is the memory of one call, kept for the next. The zero value is
// ready.
type Buffer struct {
	ids        []int32
	text, word []byte
	lattice    []step
}

// Split returns the ids of text, without Start and End. They are valid until b
// is used again. Bytes that are not UTF-8 read as U+FFFD.
func (t *Tokenizer) Split(b *Buffer, text string) []int32 {
	b.ids = b.ids[:0]
	text = strings.ToValidUTF8(text, "\uFFFD")
	for i := 0; i < len(text); {
		id, n := t.addedAt(text[i:])
		if n == 0 {
			i++
			continue
		}
		t.model.split(b, text[:i])
		b.ids = append(b.ids, id)
		text, i = text[i+n:], 0
	}
	t.model.split(b, text)
	return b.ids
}

// addedAt returns the longest added token that text begins with.
func (t *Tokenizer) addedAt(text string) (id int32, length int) {
	if t.opens[text[0]] {
		for n := min(t.reach, len(text)); n > 0; n-- {
			if id, ok := t.added[text[:n]]; ok {
				return id, n
			}
		}
	}
	return 0, 0
}

func (t *Tokenizer) add(content string, id int32) {
	if content != "" {
		t.added[content] = id
		t.opens[content[0]] = true
		t.reach = max(t.reach, len(content))
	}
}
