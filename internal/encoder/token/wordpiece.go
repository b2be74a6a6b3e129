package token

import (
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// wordPiece is BERT's tokenizer: it cuts text at spaces and punctuation, then
// covers each word with the longest pieces it knows, from the left.
type wordPiece struct {
	vocabulary map[string]int32
	unknown    int32
	prefix     string // marks a piece that continues a word
	maxWord    int    // a word of more characters is unknown

	clean, spaceHan, stripAccents, lower bool
}

func (p *wordPiece) split(b *Buffer, text string) {
	b.text = b.text[:0]
	for i, r := range text {
		char := text[i : i+utf8.RuneLen(r)]
		switch {
		case p.clean && isControl(r):
		case p.spaceHan && isHan(r):
			b.text = append(p.fold(append(b.text, ' '), r, char), ' ')
		default:
			b.text = p.fold(b.text, r, char)
		}
	}
	start := 0
	for i := 0; i < len(b.text); {
		r, n := utf8.DecodeRune(b.text[i:])
		if space := unicode.IsSpace(r); space || isPunctuation(r) {
			p.cover(b, b.text[start:i])
			if !space {
				p.cover(b, b.text[i:i+n])
			}
			start = i + n
		}
		i += n
	}
	p.cover(b, b.text[start:])
}

// fold appends r, whose encoding is char, in the case and with the accents
// that the model reads.
func (p *wordPiece) fold(dst []byte, r rune, char string) []byte {
	if r < utf8.RuneSelf || !p.stripAccents {
		return p.appendCased(dst, r)
	}
	if 0xAC00 <= r && r <= 0xD7A3 {
		return appendJamo(dst, r-0xAC00)
	}
	if parts := norm.NFD.PropertiesString(char).Decomposition(); parts != nil {
		char = string(parts)
	}
	for _, r := range char {
		if !unicode.Is(unicode.Mn, r) {
			dst = p.appendCased(dst, r)
		}
	}
	return dst
}

// appendJamo decomposes the nth Hangul syllable, which Unicode defines by
// arithmetic and not by table.
func appendJamo(dst []byte, n rune) []byte {
	const vowels, finals = 21, 28
	dst = utf8.AppendRune(dst, 0x1100+n/finals/vowels)
	dst = utf8.AppendRune(dst, 0x1161+n/finals%vowels)
	if n%finals == 0 {
		return dst
	}
	return utf8.AppendRune(dst, 0x11A7+n%finals)
}

func (p *wordPiece) appendCased(dst []byte, r rune) []byte {
	switch {
	case !p.lower:
		return utf8.AppendRune(dst, r)
	case r == 'İ': // the one letter whose lower case is two
		return append(dst, "i\u0307"...)
	default:
		return utf8.AppendRune(dst, unicode.ToLower(r))
	}
}

func (p *wordPiece) cover(b *Buffer, word []byte) {
	if utf8.RuneCount(word) > p.maxWord {
		b.ids = append(b.ids, p.unknown)
		return
	}
	before := len(b.ids)
	for prefix := ""; len(word) > 0; prefix = p.prefix {
		b.word = append(append(b.word[:0], prefix...), word...)
		n := len(word)
		for ; n > 0; n-- {
			if id, ok := p.vocabulary[string(b.word[:len(prefix)+n])]; ok {
				b.ids = append(b.ids, id)
				break
			}
		}
		if n == 0 {
			b.ids = append(b.ids[:before], p.unknown)
			return
		}
		word = word[n:]
	}
}

func isControl(r rune) bool {
	if r < 0x7f {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r'
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co)
}

// isPunctuation counts ASCII's symbols too, as BERT does.
func isPunctuation(r rune) bool {
	return unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r)
}

// isHan reports whether r is in the blocks of ideographs that the reference
// knows, which are fewer than unicode.Han.
func isHan(r rune) bool {
	return 0x3400 <= r && r <= 0x4DBF || 0x4E00 <= r && r <= 0x9FFF || 0xF900 <= r && r <= 0xFAFF ||
		0x20000 <= r && r <= 0x2A6DF || 0x2A700 <= r && r <= 0x2B81F ||
		0x2B920 <= r && r <= 0x2CEAF || 0x2F800 <= r && r <= 0x2FA1F
}
