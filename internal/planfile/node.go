package planfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/baton/baton/internal/plain"
)

const (
	// maxValues also bounds what aliases can multiply a file into.
	maxValues     = 1_000_000
	maxMergeDepth = 16
)

type node = yaml.Node

// reader walks a document. It keeps its first error, and after one it finds
// every list and mapping empty.
type reader struct {
	name   string
	err    error
	values int
}

func (r *reader) fail(n *node, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s:%d: %s", r.name, n.Line, fmt.Sprintf(format, args...))
	}
}

// document parses text, and returns nil if it has no content.
func (r *reader) document(text []byte) *node {
	// Some JSON is not YAML: escaped surrogate pairs, for one.
	if json.Valid(text) {
		j := jsonReader{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
		j.UseNumber()
		return j.value()
	}
	// Text copied from a web page has no-break spaces where YAML needs spaces.
	text = bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" "))
	var root *node
	for documents := yaml.NewDecoder(bytes.NewReader(text)); r.err == nil; {
		var doc node
		err := documents.Decode(&doc)
		syntax, located := errors.AsType[*yaml.LoadError](err)
		switch {
		case errors.Is(err, io.EOF):
			return root
		case located && strings.Contains(syntax.Message, "cannot start any token"):
			r.fail(&node{Line: syntax.Mark.Line}, "this is not valid YAML or JSON; indent with spaces, not tabs, and quote text that starts with `, @ or %%")
		case located:
			r.fail(&node{Line: max(syntax.Mark.Line, 1)}, "this is not valid YAML or JSON: %s", plain.Line(syntax.Message, 200))
		case err != nil:
			r.fail(&node{Line: 1}, "this is not valid YAML or JSON: %s", plain.Line(err.Error(), 200))
		case len(doc.Content) == 0 || absent(doc.Content[0]):
		case root != nil:
			r.fail(doc.Content[0], "a second document starts here; keep one situation in a file")
		default:
			root = doc.Content[0]
		}
	}
	return nil
}

// jsonReader turns valid JSON into YAML nodes.
type jsonReader struct {
	*json.Decoder
	text         []byte
	offset, line int
}

func (j *jsonReader) value() *node {
	token, _ := j.Token() // The text is known to be valid.
	end := int(j.InputOffset())
	j.line, j.offset = j.line+bytes.Count(j.text[j.offset:end], []byte("\n")), end
	n := &node{Kind: yaml.ScalarNode, Line: j.line}
	switch token := token.(type) {
	case json.Delim:
		if n.Kind = yaml.SequenceNode; token == '{' {
			n.Kind = yaml.MappingNode
		}
		for j.More() {
			n.Content = append(n.Content, j.value())
		}
		_, _ = j.Token()
	case string:
		n.Tag, n.Value = "!!str", token
	case nil:
		n.Tag = "!!null"
	default:
		n.Value = fmt.Sprint(token)
	}
	return n
}

// count notes one more value, and reports whether to read on.
func (r *reader) count(n *node) bool {
	if r.values++; r.values > maxValues {
		r.fail(n, "the file expands to more than %d values; use fewer aliases or fewer agents", maxValues)
	}
	return r.err == nil
}

func (r *reader) resolve(n *node) *node {
	r.count(n)
	if n.Kind == yaml.AliasNode && n.Alias != nil {
		return n.Alias
	}
	return n
}

func scalar(n *node) bool  { return n.Kind == yaml.ScalarNode }
func mapping(n *node) bool { return n.Kind == yaml.MappingNode }

func absent(n *node) bool {
	return scalar(n) && (strings.TrimSpace(n.Value) == "" || n.ShortTag() == "!!null")
}

// items returns a list's entries, less the blank ones. Anything else is a list
// of one.
func (r *reader) items(n *node) []*node {
	all := []*node{n}
	if n.Kind == yaml.SequenceNode {
		all = n.Content
	}
	var items []*node
	for _, item := range all {
		if item = r.resolve(item); r.err == nil && !absent(item) {
			items = append(items, item)
		}
	}
	return items
}

type pair struct{ key, value *node }

// pairs returns a mapping's entries, and those that it merges with "<<".
func (r *reader) pairs(n *node, depth int) []pair {
	var own, merged []pair
	seen := map[string]bool{}
	for i := 0; i+1 < len(n.Content) && r.err == nil; i += 2 {
		p := pair{r.resolve(n.Content[i]), r.resolve(n.Content[i+1])}
		if p.key.ShortTag() != "!!merge" {
			key := r.text(p.key, "a key")
			if seen[key] {
				r.fail(p.key, "%s is given twice; keep one", quote(key))
			}
			seen[key], own = true, append(own, p)
			continue
		}
		for _, source := range r.items(p.value) {
			if !mapping(source) || depth == maxMergeDepth {
				r.fail(p.key, "<< must name a mapping, and merges may nest only %d deep", maxMergeDepth)
			}
			merged = append(merged, r.pairs(source, depth+1)...)
		}
	}
	for _, p := range merged {
		if key := r.text(p.key, "a key"); !seen[key] {
			seen[key], own = true, append(own, p)
		}
	}
	if r.err != nil {
		return nil
	}
	return own
}

// fields says where each field of a mapping goes: a pointer, or a function to
// give its node to.
type fields map[string]any

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold makes names that differ only in case and separators equal.
func fold(name string) string { return separators.Replace(strings.ToLower(strings.TrimSpace(name))) }

// find returns the field that key spells.
func (f fields) find(key string) (string, bool) {
	if _, exact := f[key]; exact {
		return key, true
	}
	for name := range f {
		if fold(name) == fold(key) {
			return name, true
		}
	}
	return "", false
}

func (f fields) String() string { return strings.Join(slices.Sorted(maps.Keys(f)), ", ") }

// read fills in the fields from a mapping, which errors call what.
func (r *reader) read(n *node, what string, into fields) {
	if absent(n) {
		return
	}
	if !mapping(n) {
		r.fail(n, "%s must be a mapping, with fields among: %s", what, into)
	}
	seen := map[string]bool{}
	for _, p := range r.pairs(n, 0) {
		name, known := into.find(p.key.Value)
		switch {
		case !known:
			r.fail(p.key, "%s has no field %s; its fields are: %s", what, quote(p.key.Value), into)
		case seen[name]:
			r.fail(p.key, "%s is given twice; keep one", name)
		case !absent(p.value):
			r.store(p.value, name, into[name])
		}
		seen[name] = true
	}
}

func (r *reader) store(n *node, name string, target any) {
	switch target := target.(type) {
	case **node:
		*target = n
	case *string:
		*target = r.text(n, name)
	case *[]string:
		for _, item := range r.items(n) {
			*target = append(*target, r.text(item, "each of "+name))
		}
	case *float64:
		*target = r.number(n, name)
	case **float64:
		*target = new(r.number(n, name))
	case *int:
		*target = int(r.whole(n, name, 31)) //nolint:gosec // It has at most 31 bits.
	case *uint64:
		*target = r.whole(n, name, 64)
	case *bool:
		var ok bool
		if *target, ok = truth(n); !ok {
			r.fail(n, "%s is %s; write true or false", name, describe(n))
		}
	case func(*node):
		target(n)
	}
}

func (r *reader) text(n *node, what string) string {
	if !scalar(n) {
		r.fail(n, "%s must be a name, not %s", what, describe(n))
	}
	return strings.TrimSpace(n.Value)
}

func (r *reader) number(n *node, what string) float64 {
	digits, percent := strings.CutSuffix(strings.TrimSpace(n.Value), "%")
	v, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(digits), "_", ""), 64)
	if err != nil || !scalar(n) || math.IsNaN(v) || math.IsInf(v, 0) {
		r.fail(n, "%s is %s; write a plain number, such as 0.5 or 1200", what, describe(n))
	}
	if percent {
		return v / 100
	}
	return v
}

func (r *reader) whole(n *node, what string, bits int) uint64 {
	v, err := strconv.ParseUint(strings.TrimSpace(n.Value), 10, bits)
	if err != nil {
		r.fail(n, "%s is %s; write a whole number, such as 3", what, describe(n))
	}
	return v
}

func truth(n *node) (value, ok bool) {
	word := strings.ToLower(strings.TrimSpace(n.Value))
	value = word == "true" || word == "yes" || word == "on"
	return value, scalar(n) && (value || word == "false" || word == "no" || word == "off")
}

func describe(n *node) string {
	switch {
	case mapping(n):
		return "a mapping"
	case !scalar(n):
		return "a list"
	}
	return quote(n.Value)
}

func quote(s string) string { return strconv.Quote(plain.Line(s, 60)) }
