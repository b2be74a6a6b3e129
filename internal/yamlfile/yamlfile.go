// Package yamlfile decodes a file that a person wrote into a struct. It forgives
// what has only one reading, and gives the line of everything else.
package yamlfile

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/baton/baton/internal/plain"
	"github.com/baton/baton/internal/textfile"
	"github.com/baton/baton/internal/yamltree"
)

const (
	// MaxSize is the largest file that is read.
	MaxSize = 16 << 20
	// maxValues stops aliases from multiplying a small file without bound.
	maxValues = 2_000_000
	maxDepth  = 64
)

// Decode fills the struct that into points to. Keys match its yaml tags in any
// letter case and with any separator, and one value may stand for a list of one.
// A struct with a field tagged `shorthand:"true"` may be written as that value
// alone. A value with a Validate method is checked. Errors start "name:line:".
func Decode(name string, raw []byte, into any) error {
	if len(raw) > MaxSize {
		return fmt.Errorf("%s: it is over the limit of %d MiB", name, MaxSize>>20)
	}
	text, err := textfile.Decode(raw)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	d := decoder{name: name}
	documents := yaml.NewDecoder(bytes.NewReader(text))
	for filled := false; ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			if e, ok := errors.AsType[*yaml.LoadError](err); ok {
				line := max(e.Mark.Line, 1)
				if advice := yamltree.AdviceOn(string(text), line); advice != "" {
					return fmt.Errorf("%s:%d: it is not valid YAML%s", name, line, advice)
				}
			}
			return fmt.Errorf("%s: it is not valid YAML (indent with spaces, and quote values that hold \": \"): %w", name, err)
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if filled {
			return d.fail(document.Content[0], "", "a second document starts here: join the two, without the ---")
		}
		if err := d.value(document.Content[0], reflect.ValueOf(into).Elem(), "", 0); err != nil {
			return err
		}
		filled = true
	}
}

type decoder struct {
	name   string
	values int
}

func (d *decoder) fail(n *yaml.Node, path, format string, args ...any) error {
	if path != "" {
		path += ": "
	}
	return fmt.Errorf("%s:%d: %s", d.name, n.Line, plain.Line(path+fmt.Sprintf(format, args...), 600))
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func (d *decoder) value(n *yaml.Node, v reflect.Value, path string, depth int) error {
	if d.values++; d.values > maxValues || depth > maxDepth {
		return d.fail(n, "", "the file expands to too much: the limits are %d values and %d levels", maxValues, maxDepth)
	}
	if n.Kind == yaml.AliasNode {
		return d.value(n.Alias, v, path, depth+1)
	}
	if isNull(n) {
		return nil
	}
	var err error
	_, isText := v.Addr().Interface().(encoding.TextUnmarshaler)
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.value(n, v.Elem(), path, depth)
	case isText:
		err = d.scalar(n, v, path)
	case kind == reflect.Slice:
		err = d.list(n, v, path, depth)
	case kind == reflect.Struct, kind == reflect.Map:
		err = d.mapping(n, v, path, depth)
	default:
		err = d.scalar(n, v, path)
	}
	if checked, ok := v.Addr().Interface().(interface{ Validate() error }); ok && err == nil {
		if err := checked.Validate(); err != nil {
			return d.fail(n, path, "%v", err)
		}
	}
	return err
}

func (d *decoder) list(n *yaml.Node, v reflect.Value, path string, depth int) error {
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		items = []*yaml.Node{n}
	}
	items = slices.DeleteFunc(slices.Clone(items), isNull)
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if err := d.value(item, v.Index(i), fmt.Sprintf("%s[%d]", path, i), depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) mapping(n *yaml.Node, v reflect.Value, path string, depth int) error {
	var fields map[string]reflect.Value
	var shorthand reflect.Value
	if v.Kind() == reflect.Struct {
		fields = map[string]reflect.Value{}
		gatherFields(v, fields, &shorthand)
	} else if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	if n.Kind == yaml.ScalarNode && shorthand.IsValid() {
		return d.value(n, shorthand, path, depth+1)
	}
	pairs, err := d.pairs(n, path, depth)
	if err != nil {
		return err
	}
	seen := map[string]*yaml.Node{}
	for _, p := range pairs {
		key := p.key.Value
		if fields != nil {
			key = closest(key, fields)
		}
		if first := seen[key]; first != nil && p.merged {
			continue
		} else if first != nil {
			return d.fail(p.key, path, "%q is set already, on line %d: keep one", key, first.Line)
		}
		seen[key] = p.key
		target, known := fields[key]
		if fields == nil {
			target = reflect.New(v.Type().Elem()).Elem()
		} else if !known {
			return d.fail(p.key, path, "unknown key %q: %s", key, plain.Suggest(key, slices.Sorted(maps.Keys(fields))))
		}
		if err := d.value(p.value, target, strings.TrimPrefix(path+"."+key, "."), depth+1); err != nil {
			return err
		}
		if fields == nil {
			v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), target)
		}
	}
	return nil
}

type pair struct {
	key, value *yaml.Node
	// merged pairs came through "<<", and yield to the mapping's own.
	merged bool
}

func (d *decoder) pairs(n *yaml.Node, path string, depth int) ([]pair, error) {
	for n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if d.values += len(n.Content); n.Kind != yaml.MappingNode || depth > maxDepth || d.values > maxValues {
		return nil, d.fail(n, path, "expected `key: value` lines here")
	}
	var own, merged []pair
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		if key.Value != "<<" {
			own = append(own, pair{key: key, value: value})
			continue
		}
		sources := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		for _, source := range sources {
			more, err := d.pairs(source, path, depth+1)
			if err != nil {
				return nil, err
			}
			for _, p := range more {
				merged = append(merged, pair{p.key, p.value, true})
			}
		}
	}
	return append(own, merged...), nil
}

func gatherFields(v reflect.Value, fields map[string]reflect.Value, shorthand *reflect.Value) {
	for field, value := range v.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		switch {
		case option == "inline":
			gatherFields(value, fields, shorthand)
		case name != "" && name != "-":
			fields[name] = value
			if field.Tag.Get("shorthand") != "" {
				*shorthand = value
			}
		}
	}
}

// closest returns the field that key names, however it is spelt, or else key.
func closest(key string, fields map[string]reflect.Value) string {
	if _, exact := fields[key]; exact {
		return key
	}
	bare := strings.NewReplacer("_", "", "-", "", " ", "")
	for name := range fields {
		if strings.EqualFold(bare.Replace(name), bare.Replace(key)) {
			return name
		}
	}
	return key
}

// scalar quotes a value in its errors only where it cannot be a secret.
func (d *decoder) scalar(n *yaml.Node, v reflect.Value, path string) error {
	if v.Kind() == reflect.Interface {
		if err := n.Decode(v.Addr().Interface()); err != nil {
			return d.fail(n, path, "%v", err)
		}
		return nil
	}
	if n.Kind != yaml.ScalarNode {
		return d.fail(n, path, "expected one value here; if it holds \": \" or starts with a bracket, put it in quotes")
	}
	switch target := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		if err := target.UnmarshalText([]byte(n.Value)); err != nil {
			return d.fail(n, path, "%v", err)
		}
		return nil
	case *time.Duration:
		var err error
		if *target, err = time.ParseDuration(n.Value); err != nil || *target < 0 {
			return d.fail(n, path, "%q is not a duration: write it with a unit, like 90s, 5m or 2h", n.Value)
		}
		return nil
	case *bool:
		truth, known := map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}[strings.ToLower(n.Value)]
		if *target = truth; !known {
			return d.fail(n, path, "%q is neither true nor false", n.Value)
		}
		return nil
	}
	if v.Kind() == reflect.String {
		v.SetString(n.Value)
		return nil
	}
	var number float64
	unquoted := yaml.Node{Kind: yaml.ScalarNode, Value: n.Value}
	switch err := unquoted.Decode(&number); {
	case err != nil || !(number >= 0) || math.IsInf(number, 0):
		return d.fail(n, path, "%q is not a number from 0 up: write it like 3 or 0.5", n.Value)
	case v.CanFloat():
		v.SetFloat(number)
	case number != math.Trunc(number) || number > math.MaxInt32:
		return d.fail(n, path, "%q must be a whole number, up to %d", n.Value, math.MaxInt32)
	default:
		v.SetInt(int64(number))
	}
	return nil
}
