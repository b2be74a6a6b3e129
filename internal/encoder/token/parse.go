package token

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// definition is the part of a tokenizer.json that decides a text's ids.
type definition struct {
	Added []struct {
		ID      int32
		Content string
	} `json:"added_tokens"`
	Normalizer    stage
	PreTokenizer  stage `json:"pre_tokenizer"`
	PostProcessor struct {
		CLS, SEP [2]any
		Single   []struct{ SpecialToken struct{ ID string } }
	} `json:"post_processor"`
	Model struct {
		Vocab        vocabulary
		Unknown      string `json:"unk_token"`
		UnknownID    int32  `json:"unk_id"`
		Prefix       string `json:"continuing_subword_prefix"`
		MaxWord      int    `json:"max_input_chars_per_word"`
		ByteFallback bool   `json:"byte_fallback"`
		Type         string
	}
}

// A stage is a normalizer or a pre-tokenizer, or a sequence of them.
type stage struct {
	Type                       string
	Normalizers, Pretokenizers []stage
	Clean                      bool  `json:"clean_text"`
	SpaceHan                   bool  `json:"handle_chinese_chars"`
	StripAccents               *bool `json:"strip_accents"`
	Lowercase                  bool
	Charmap                    []byte `json:"precompiled_charsmap"`
	Pattern                    struct{ Regex string }
}

func (s stage) flatten() []stage {
	if s.Type != "Sequence" {
		return []stage{s}
	}
	return slices.Concat(s.Normalizers, s.Pretokenizers)
}

// vocabulary is WordPiece's object of ids, or Unigram's list of scored pieces.
type vocabulary struct {
	ids    map[string]int32
	scores []float64
}

func (v *vocabulary) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &v.ids)
	}
	var pieces [][2]field
	if err := json.Unmarshal(data, &pieces); err != nil {
		return err
	}
	v.ids, v.scores = make(map[string]int32, len(pieces)), make([]float64, len(pieces))
	for i, p := range pieces {
		v.ids[p[0].text], v.scores[i] = int32(i), p[1].number //nolint:gosec // callers bound the file's size
	}
	return nil
}

// A field is a string or a number. Decoding half a million of them as `any`
// would double the start-up time.
type field struct {
	text   string
	number float64
}

func (f *field) UnmarshalJSON(data []byte) (err error) {
	switch {
	case data[0] != '"':
		f.number, err = strconv.ParseFloat(string(data), 64)
	case bytes.IndexByte(data, '\\') < 0:
		f.text = string(data[1 : len(data)-1])
	default:
		err = json.Unmarshal(data, &f.text)
	}
	return err
}

// Parse reads a tokenizer.json. Its padding and truncation are ignored.
func Parse(data []byte) (*Tokenizer, error) {
	var d definition
	if err := json.Unmarshal(data, &d); err != nil {
		return nil, err
	}
	stages := slices.Concat(d.Normalizer.flatten(), d.PreTokenizer.flatten())
	var names []string
	for _, s := range stages {
		if s.Type != "Replace" || s.Pattern.Regex != " {2,}" { // runs of spaces are one anyway
			names = append(names, s.Type)
		}
	}
	ids := d.Model.Vocab.ids
	var model splitter
	var err error
	switch kind := strings.Join(names, " "); {
	case kind == "BertNormalizer BertPreTokenizer" && (d.Model.Type == "WordPiece" || d.Model.Type == ""):
		model, err = newWordPiece(ids, stages[0], d.Model.Unknown, d.Model.Prefix, d.Model.MaxWord)
	case (kind == "Precompiled WhitespaceSplit Metaspace" || kind == "Precompiled Metaspace") && !d.Model.ByteFallback:
		model, err = newUnigram(d.Model.Vocab, stages[0], d.Model.UnknownID)
	default:
		err = fmt.Errorf("a %q tokenizer with stages %q is neither BERT's WordPiece nor SentencePiece's Unigram: serve this model from an embeddings endpoint instead", d.Model.Type, kind)
	}
	if err != nil {
		return nil, err
	}
	added := map[string]int32{}
	for _, a := range d.Added {
		added[a.Content] = a.ID
	}
	start, _ := d.PostProcessor.CLS[0].(string)
	end, _ := d.PostProcessor.SEP[0].(string)
	if single := d.PostProcessor.Single; len(single) == 3 {
		start, end = single[0].SpecialToken.ID, single[2].SpecialToken.ID
	}
	return assemble(model, ids, added, start, end)
}

// ParseVocabulary reads a WordPiece vocab.txt, for a model that has no
// tokenizer.json. settings is its tokenizer_config.json, or nil.
func ParseVocabulary(data, settings []byte) (*Tokenizer, error) {
	s := struct {
		Lower        bool  `json:"do_lower_case"`
		SpaceHan     bool  `json:"tokenize_chinese_chars"`
		StripAccents *bool `json:"strip_accents"`
	}{Lower: true, SpaceHan: true}
	if settings != nil {
		if err := json.Unmarshal(settings, &s); err != nil {
			return nil, fmt.Errorf("its tokenizer_config.json: %w", err)
		}
	}
	ids, added := map[string]int32{}, map[string]int32{}
	var next int32
	for line := range strings.Lines(strings.TrimRight(string(data), "\r\n")) {
		ids[strings.TrimRight(line, "\r\n")] = next
		next++
	}
	for _, special := range []string{"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"} {
		if id, ok := ids[special]; ok {
			added[special] = id
		}
	}
	normalizer := stage{Clean: true, SpaceHan: s.SpaceHan, StripAccents: s.StripAccents, Lowercase: s.Lower}
	model, err := newWordPiece(ids, normalizer, "[UNK]", "##", 100)
	if err != nil {
		return nil, err
	}
	return assemble(model, ids, added, "[CLS]", "[SEP]")
}

func newWordPiece(ids map[string]int32, normalizer stage, unknown, prefix string, maxWord int) (splitter, error) {
	p := &wordPiece{
		vocabulary: ids, prefix: prefix, maxWord: maxWord,
		clean: normalizer.Clean, spaceHan: normalizer.SpaceHan, lower: normalizer.Lowercase, stripAccents: normalizer.Lowercase,
	}
	if normalizer.StripAccents != nil {
		p.stripAccents = *normalizer.StripAccents
	}
	var ok bool
	if p.unknown, ok = ids[unknown]; !ok {
		return nil, fmt.Errorf("the vocabulary lacks %q, the token for unknown words", unknown)
	}
	return p, nil
}

func newUnigram(v vocabulary, normalizer stage, unknown int32) (splitter, error) {
	if unknown < 0 || int(unknown) >= len(v.scores) {
		return nil, errors.New("unk_id is not in a list of scored pieces")
	}
	table, err := parseCharmap(normalizer.Charmap)
	if err != nil {
		return nil, err
	}
	const unknownPenalty = 10 // SentencePiece's
	u := &unigram{charmap: table, vocabulary: v.ids, scores: v.scores, unknown: unknown, unknownScore: slices.Min(v.scores) - unknownPenalty}
	for piece := range v.ids {
		u.longest = max(u.longest, len(piece))
	}
	return u, nil
}

func assemble(model splitter, ids, added map[string]int32, start, end string) (*Tokenizer, error) {
	t := &Tokenizer{model: model, added: map[string]int32{}, Start: -1, End: -1}
	for _, table := range []map[string]int32{ids, added} {
		for piece, id := range table {
			if id < 0 {
				return nil, fmt.Errorf("token %q has the id %d", piece, id)
			}
			t.Size = max(t.Size, int(id)+1)
		}
		if id, ok := table[start]; ok {
			t.Start = id
		}
		if id, ok := table[end]; ok {
			t.End = id
		}
	}
	if t.Start < 0 || t.End < 0 {
		return nil, fmt.Errorf("the vocabulary lacks the tokens that start and end a text (%q and %q)", start, end)
	}
	for content, id := range added {
		t.add(content, id)
	}
	return t, nil
}
