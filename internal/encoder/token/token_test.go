package token

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"testing"
)

// The published tokenizers are compared with the reference in package encoder.

func smallUnigram(charmap []byte) (*Tokenizer, error) {
	table, _ := json.Marshal(charmap)
	return Parse([]byte(`{
		"normalizer": {"type": "Precompiled", "precompiled_charsmap": ` + string(table) + `},
		"pre_tokenizer": {"type": "Metaspace"},
		"post_processor": {"cls": ["<s>", 0], "sep": ["</s>", 1]},
		"model": {"unk_id": 2, "vocab": [["<s>", 0], ["</s>", 0], ["<unk>", 0],
			["\u2581", -1], ["▁a", -1], ["▁ab", -2], ["bc", -1], ["c", -5]]}}`))
}

func TestUnigramPrefersTheLikeliestCoverToTheLongestPiece(t *testing.T) {
	tokenizer, err := smallUnigram(make([]byte, 4))
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string][]int32{"abc": {4, 6}, " ab\tc ": {5, 3, 7}, "a??\xffc": {4, 2, 7}, " ": nil} {
		if got := tokenizer.Split(new(Buffer), text); !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %v, want %v", text, got, want)
		}
	}
}

func FuzzDamagedCharmap(f *testing.F) {
	f.Add([]byte{1, 2}, "short")
	f.Add(append(binary.LittleEndian.AppendUint32(nil, 8), "\x00\x80\x01\x00a\x01\x00\x00\xff\x00"...), "ab\u0301")
	f.Fuzz(func(t *testing.T, charmap []byte, text string) {
		tokenizer, err := smallUnigram(charmap)
		if err != nil {
			return
		}
		for _, id := range tokenizer.Split(new(Buffer), text) {
			if id < 0 || int(id) >= tokenizer.Size {
				t.Errorf("id %d is outside the vocabulary", id)
			}
		}
	})
}
