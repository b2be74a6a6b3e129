// Package yamltree reads YAML or JSON into a tree whose accessors collect
// mistakes, each with its file and line, instead of stopping at the first.
package yamltree

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The limits hold for a file once its aliases are expanded.
const (
	maxNodes = 200_000
	maxBytes = 8 << 20
	maxDepth = 64
)

// Report receives a mistake.
type Report func(file string, line int, message string)

// Node is a value in a document. A nil Node is an absent value: reading one
// gives the zero value and reports nothing.
type Node struct {
	File string
	Line int
	// name is the field that holds the value, for messages.
	name   string
	raw    *yaml.Node
	items  []*Node
	report Report
}

// Parse returns the documents in text that are not empty. It reports false if
// text is not YAML.
func Parse(file, text string, report Report) (docs []*Node, ok bool) {
	b := builder{file: file, report: report}
	dec := yaml.NewDecoder(strings.NewReader(joinSurrogates(text)))
	for {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			return docs, true
		} else if err != nil {
			line, message := 1, err.Error()
			if e, ok := errors.AsType[*yaml.LoadError](err); ok {
				line, message = max(e.Mark.Line, 1), e.Message
				if e.ContextMsg != "" && e.ContextMark.Line > 0 && e.ContextMark.Line != line {
					message += fmt.Sprintf(" (%s from line %d)", e.ContextMsg, e.ContextMark.Line)
				}
			}
			report(file, line, "not valid YAML: "+message+AdviceOn(text, line))
			return nil, false
		}
		for _, raw := range doc.Content {
			n := b.build(raw, "the document", raw.Line, 0)
			if b.refused {
				return nil, false
			}
			if !n.isNull() {
				docs = append(docs, n)
			}
		}
	}
}

var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`)

// joinSurrogates rewrites the one escape of JSON that YAML lacks.
func joinSurrogates(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return jsonEscape.ReplaceAllStringFunc(text, func(escape string) string {
		var char string
		if len(escape) == 2 || json.Unmarshal([]byte(`"`+escape+`"`), &char) != nil {
			return escape
		}
		return char
	})
}

// AdviceOn names the usual causes of a syntax error that are hard to see.
func AdviceOn(text string, line int) string {
	lines := strings.SplitN(text, "\n", line+1)
	near := lines[min(max(line-2, 0), len(lines)-1):min(line, len(lines))]
	last := near[len(near)-1]
	switch {
	case strings.HasPrefix(strings.TrimLeft(last, " "), "\t"):
		return "; indent with spaces, not tabs"
	case strings.HasPrefix(last, "```"):
		return "; remove the Markdown fence"
	case strings.Contains(strings.Join(near, ""), "\u00a0"):
		return "; replace the non-breaking space here or on the line above"
	default:
		return ""
	}
}

type builder struct {
	file         string
	report       Report
	nodes, bytes int
	refused      bool
}

func (b *builder) build(raw *yaml.Node, name string, line, depth int) *Node {
	if raw.Kind == yaml.AliasNode {
		raw = raw.Alias
	}
	n := &Node{File: b.file, Line: line, name: name, raw: raw, report: b.report}
	b.nodes++
	b.bytes += len(raw.Value) + len(name)
	if !b.refused && (b.nodes > maxNodes || b.bytes > maxBytes || depth > maxDepth) {
		b.refused = true
		n.Errorf("with its aliases expanded, the file is over the limit of %d values, %d MiB or %d levels", maxNodes, maxBytes>>20, maxDepth)
	}
	switch {
	case b.refused:
	case raw.Kind == yaml.MappingNode:
		b.fill(n, depth)
	case raw.Kind == yaml.SequenceNode:
		for _, item := range raw.Content {
			n.items = append(n.items, b.build(item, "an item of "+name, item.Line, depth+1))
		}
	case !strings.HasPrefix(raw.ShortTag(), "!!") || raw.Style&yaml.TaggedStyle == 0 && raw.Tag == "!":
		// An unquoted "!has(args.x)" would otherwise lose its first word.
		n.Errorf("%s starts with \"!\", which YAML reads as a tag; put the value in quotes", name)
	}
	return n
}

// fill adds a mapping's own fields, then those that "<<" merges in.
func (b *builder) fill(n *Node, depth int) {
	lines := map[string]int{}
	var merged []*Node
	for pair := range slices.Chunk(n.raw.Content, 2) {
		key := pair[0]
		value := b.build(pair[1], key.Value, key.Line, depth+1)
		switch first, twice := lines[key.Value]; {
		case key.ShortTag() == "!!merge":
			for _, m := range value.OneOrMore() {
				merged = append(merged, m.Entries()...)
			}
		case key.Kind != yaml.ScalarNode:
			value.Errorf("a field's name must be plain text")
		case twice:
			value.Errorf("%q is given twice; the first is on line %d", key.Value, first)
		default:
			lines[key.Value] = key.Line
			n.items = append(n.items, value)
		}
	}
	for _, value := range merged {
		if _, taken := lines[value.name]; !taken {
			lines[value.name] = value.Line
			n.items = append(n.items, value)
		}
	}
}

// Errorf reports a mistake at n.
func (n *Node) Errorf(format string, args ...any) {
	n.report(n.File, n.Line, fmt.Sprintf(format, args...))
}

// Name returns the name of the field that holds n.
func (n *Node) Name() string { return n.name }

// ReportTo sends the mistakes found from now on in n, and below it, elsewhere.
func (n *Node) ReportTo(report Report) {
	n.report = report
	for _, item := range n.items {
		item.ReportTo(report)
	}
}

// IsMap reports whether n is a mapping.
func (n *Node) IsMap() bool { return n != nil && n.raw.Kind == yaml.MappingNode }

// IsList reports whether n is a list.
func (n *Node) IsList() bool { return n != nil && n.raw.Kind == yaml.SequenceNode }

func (n *Node) isNull() bool {
	return n == nil || n.raw.Kind == yaml.ScalarNode && n.raw.ShortTag() == "!!null"
}

// Entries returns a mapping's values in order.
func (n *Node) Entries() []*Node {
	if n.isNull() {
		return nil
	}
	if !n.IsMap() {
		n.Errorf("%s must be a mapping, with lines like \"name: value\"", n.name)
		return nil
	}
	return n.items
}

// Fields returns a mapping's values by name, and reports those not listed. A
// listed "name|other" accepts other as a spelling of name. Letter case, and
// hyphens for underscores, make no difference.
func (n *Node) Fields(known ...string) map[string]*Node {
	fields := map[string]*Node{}
	for _, value := range n.Entries() {
		key := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(value.name)), "-", "_")
		i := slices.IndexFunc(known, func(k string) bool { return slices.Contains(strings.Split(k, "|"), key) })
		if i < 0 {
			names := make([]string, len(known))
			for i, k := range known {
				names[i], _, _ = strings.Cut(k, "|")
			}
			value.Errorf("unknown field %q in %s%s", value.name, n.name, Hint(key, names))
			continue
		}
		name, _, _ := strings.Cut(known[i], "|")
		if first := fields[name]; first != nil {
			value.Errorf("%q and %q on line %d are the same field; keep one", value.name, first.name, first.Line)
			continue
		}
		fields[name] = value
	}
	return fields
}

// Items returns a list's values.
func (n *Node) Items() []*Node {
	if n.isNull() {
		return nil
	}
	if !n.IsList() {
		n.Errorf("%s must be a list, with each item after a \"- \"", n.name)
		return nil
	}
	return n.items
}

// OneOrMore returns a list's values, or else n alone.
func (n *Node) OneOrMore() []*Node {
	switch {
	case n.isNull():
		return nil
	case n.IsList():
		return n.items
	default:
		return []*Node{n}
	}
}

// Or returns n, or other if n is absent.
func (n *Node) Or(other *Node) *Node { return cmp.Or(n, other) }
