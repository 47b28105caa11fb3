package manifest

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Shorthand is a struct that may also be written as one string.
type Shorthand interface {
	FromShorthand(text string) error
}

// Decode fills the struct that into points to, by its json tags, and reports whether all
// went well. It reads on past a mistake, so validate what it filled in either case: a
// Problem at a path that could not be read is dropped.
//
// A string gets the text as typed, whatever YAML would make of it. An integer is decimal.
// Null is the same as absent. A json.RawMessage takes any value. A struct can change
// how it is read by implementing Shorthand, KeyIgnorer, KeyRefuser or encoding.TextUnmarshaler.
func (d *Document) Decode(into any) bool {
	before := len(d.Problems)
	(&decoder{Document: d}).decode(d.tree.root(), reflect.ValueOf(into).Elem(), "")
	return len(d.Problems) == before
}

type decoder struct {
	*Document
	// flooded is set once a problem has come that was one too many to describe.
	flooded bool
}

// silent reports whether a problem is to go without words. One such is enough to refuse the document.
func (d *decoder) silent() bool {
	d.flooded = d.flooded || d.onlyNoted()
	return d.flooded
}

// reject never quotes the value: the field that it was meant for may be a secret.
func (d *decoder) reject(at *yaml.Node, path, format string, args ...any) {
	if !d.silent() {
		d.Problems = append(d.Problems, d.remark(at, path, format, args...))
		d.unread = append(d.unread, path)
	}
}

func (d *decoder) decode(node *yaml.Node, into reflect.Value, path string) {
	if isNull(node) {
		return
	}
	if !strings.HasPrefix(node.ShortTag(), "!!") {
		d.reject(node, path, "a value that starts with ! is read as a YAML tag; put quotes around it")
		return
	}
	if d.decodeSpecial(node, into.Addr().Interface(), path) {
		return
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(node, into.Elem(), path)
	case reflect.Struct:
		if d.expect(node, yaml.MappingNode, path) {
			d.decodeStruct(node, into, path)
		}
	case reflect.Map:
		if d.expect(node, yaml.MappingNode, path) {
			d.decodeMap(node, into, path)
		}
	case reflect.Slice:
		if d.expect(node, yaml.SequenceNode, path) {
			d.decodeList(node, into, path)
		}
	default:
		if !d.expect(node, yaml.ScalarNode, path) {
			return
		}
		wanted := setScalar(into, node.Value)
		if wanted != "" {
			d.reject(node, path, "must be %s", wanted)
		}
	}
}

// decodeSpecial handles the types that read themselves, and reports whether target is one.
func (d *decoder) decodeSpecial(node *yaml.Node, target any, path string) bool {
	var err error
	switch target := target.(type) {
	case *json.RawMessage:
		*target, err = json.Marshal(d.untyped(node, path))
	case Shorthand:
		if node.Kind != yaml.ScalarNode {
			return false
		}
		err = target.FromShorthand(node.Value)
	case encoding.TextUnmarshaler:
		if d.expect(node, yaml.ScalarNode, path) {
			err = target.UnmarshalText([]byte(node.Value))
		}
	default:
		return false
	}
	if err != nil {
		d.reject(node, path, "%v", err)
	}
	return true
}

var shapes = map[yaml.Kind]string{
	yaml.ScalarNode:   "a single value",
	yaml.SequenceNode: "a list",
	yaml.MappingNode:  "keys with values",
}

var shapeRemedies = map[[2]yaml.Kind]string{
	{yaml.SequenceNode, yaml.ScalarNode}:  "put it in [brackets], or on a line that starts with a dash",
	{yaml.SequenceNode, yaml.MappingNode}: "start each item with a dash",
	{yaml.MappingNode, yaml.ScalarNode}:   "write each as `key: value`, with the space",
	{yaml.MappingNode, yaml.SequenceNode}: "remove the dashes",
	{yaml.ScalarNode, yaml.MappingNode}:   "if it is text, put quotes around it",
	{yaml.ScalarNode, yaml.SequenceNode}:  "give one, and if it is text, put quotes around it",
}

func (d *decoder) expect(node *yaml.Node, wanted yaml.Kind, path string) bool {
	if node.Kind != wanted {
		d.reject(node, path, "expected %s, found %s; %s", shapes[wanted], shapes[node.Kind],
			shapeRemedies[[2]yaml.Kind{wanted, node.Kind}])
	}
	return node.Kind == wanted
}

func (d *decoder) decodeMap(node *yaml.Node, into reflect.Value, path string) {
	into.Set(reflect.MakeMap(into.Type()))
	d.eachKey(node, path, func(p pair, path string) {
		value := reflect.New(into.Type().Elem()).Elem()
		d.decode(p.value, value, path)
		into.SetMapIndex(reflect.ValueOf(p.key.Value).Convert(into.Type().Key()), value)
	})
}

func (d *decoder) decodeList(node *yaml.Node, into reflect.Value, path string) {
	if len(node.Content) > mostItems {
		d.reject(node, path, "has %d items, and a list may have %d", len(node.Content), mostItems)
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		if isNull(resolve(item)) {
			d.reject(item, itemPath(path, i), "this item is empty; fill it in or remove it")
		}
		d.decode(resolve(item), into.Index(i), itemPath(path, i))
	}
}

// eachKey visits a mapping's keys, and rejects those that come twice.
func (d *decoder) eachKey(node *yaml.Node, parent string, visit func(p pair, path string)) {
	lines := map[string]int{}
	for _, p := range pairs(node) {
		path := keyPath(parent, p.key.Value)
		if first, ok := lines[p.key.Value]; ok {
			d.reject(p.key, path, "this key is on line %d already; keep one, or start a new document with ---", first)
			continue
		}
		lines[p.key.Value] = p.key.Line
		if d.expect(p.key, yaml.ScalarNode, parent) {
			visit(p, path)
		}
	}
}

func keyPath(parent, key string) string { return strings.TrimPrefix(parent+"."+key, ".") }

func itemPath(parent string, i int) string { return fmt.Sprintf("%s[%d]", parent, i) }

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// setScalar returns what the text should have been, or "" when it was that.
func setScalar(into reflect.Value, text string) (wanted string) {
	switch {
	case into.Kind() == reflect.String:
		into.SetString(text)
	case into.Kind() == reflect.Bool:
		value, ok := booleans[strings.ToLower(text)]
		if !ok {
			return "true or false"
		}
		into.SetBool(value)
	case into.CanInt():
		value, err := strconv.ParseInt(text, 10, into.Type().Bits())
		if err != nil {
			return "a whole number, in digits alone and of a sensible size"
		}
		into.SetInt(value)
	case into.CanFloat():
		value, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			return "a number, with no unit"
		}
		into.SetFloat(value)
	default:
		panic("manifest: cannot decode into " + into.Type().String())
	}
	return ""
}
