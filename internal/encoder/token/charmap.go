package token

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A charmap is SentencePiece's table of replacements, roughly NFKC: a
// double-array trie whose values are offsets of NUL-terminated strings.
type charmap struct {
	trie         []byte
	replacements string
}

func parseCharmap(data []byte) (charmap, error) {
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return charmap{}, errors.New("precompiled_charsmap is cut short")
	}
	end := 4 + binary.LittleEndian.Uint32(data)
	return charmap{trie: data[4:end], replacements: string(data[end:])}, nil
}

// normalise appends text to dst with the replacements made. Like the
// reference, it looks up a short cluster whole, and any other by character.
func (c charmap) normalise(dst []byte, text string) []byte {
	for text != "" {
		cluster := text[:clusterLen(text)]
		text = text[len(cluster):]
		if len(cluster) < 6 {
			if to, ok := c.find(cluster); ok {
				dst = append(dst, to...)
				continue
			}
		}
		for i, r := range cluster {
			if to, ok := c.find(cluster[i : i+utf8.RuneLen(r)]); ok {
				dst = append(dst, to...)
			} else {
				dst = utf8.AppendRune(dst, r)
			}
		}
	}
	return dst
}

// clusterLen measures the first character of text with the marks that follow
// it. Unicode's other grapheme clusters are too long to be looked up whole.
func clusterLen(text string) int {
	first, n := utf8.DecodeRuneInString(text)
	if !extends(first) && unicode.In(first, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
		return n
	}
	for i, r := range text[n:] {
		if !extends(r) {
			return n + i
		}
	}
	return len(text)
}

func extends(r rune) bool {
	const joiner, thaiAm, laoAm, lightSkin, darkSkin = 0x200D, 0xE33, 0xEB3, 0x1F3FB, 0x1F3FF
	return r >= 0x300 && (r == joiner || r == thaiAm || r == laoAm ||
		lightSkin <= r && r <= darkSkin || unicode.In(r, unicode.M, unicode.Other_Grapheme_Extend))
}

// find returns the replacement for the shortest prefix of key that has one.
func (c charmap) find(key string) (string, bool) {
	const hasValue, isValue = 1 << 8, 1 << 31
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & (1 << 9) >> 6) }
	at := offset(c.unit(0))
	for i := range len(key) {
		at ^= uint32(key[i])
		unit := c.unit(at)
		if key[i] == 0 || unit&(isValue|0xff) != uint32(key[i]) {
			break
		}
		at ^= offset(unit)
		if unit&hasValue != 0 {
			start := min(int(c.unit(at)&^isValue), len(c.replacements))
			to, _, ok := strings.Cut(c.replacements[start:], "\x00")
			return to, ok
		}
	}
	return "", false
}

func (c charmap) unit(i uint32) uint32 {
	if int64(i) >= int64(len(c.trie)/4) {
		return 0
	}
	return binary.LittleEndian.Uint32(c.trie[4*i:])
}
