package syntax

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"holdfast/backend/base/manifest"
)

// MaxKeyBytes bounds a key in a file, and the key of an `ip` call.
const MaxKeyBytes = 250

// maxValues bounds what YAML aliases can expand to, over all the files of one report. A text counts once for each
// 64 bytes.
const maxValues = 20_000

// Read checks text against the schema and returns what lies under `network`.
// When the report has errors, the result lacks the values that they are about.
func Read(text []byte, r *Report) *Value {
	node, err := parseYAML(text)
	return readParsed(node, nil, err, r)
}

func readParsed(node *yaml.Node, own hostValues, err error, r *Report) *Value {
	if err != nil {
		r.Failf("file", "%v", err)
		return nil
	}
	if node.Kind == yaml.MappingNode && len(node.Content) == 2 && node.Content[0].Value == "network" {
		node = node.Content[1]
	}
	root := (&reader{Report: r, own: own}).readValue(node, networkShape)
	if root != nil && !root.Has("version") {
		root.Children = slices.Insert(root.Children, 0, &Value{Key: "version", Text: "2", literal: true})
	}
	return root
}

func parseYAML(text []byte) (*yaml.Node, error) {
	var document, next yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) || err == nil && isNull(document.Content[0]) {
		return nil, errors.New("it is empty, which would leave the host with no network; define an interface")
	}
	if err == nil {
		err = decoder.Decode(&next)
	}
	var syntax *yaml.LoadError
	switch {
	case errors.As(err, &syntax):
		return nil, fmt.Errorf("line %d of the rendered text is not YAML (%s); check the template's indentation and quotes",
			syntax.Mark.Line, syntax.Message)
	case errors.Is(err, io.EOF):
		return document.Content[0], nil
	case err != nil:
		return nil, err
	default:
		return nil, errors.New("it holds several YAML documents; remove the --- between them")
	}
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

type reader struct {
	*Report
	own  hostValues
	path []step
}

// step is a key, or else a position in a list.
type step struct {
	key   string
	index int
}

func (r *reader) refuse(format string, args ...any) *Value {
	var place strings.Builder
	for _, s := range r.path {
		if s.key == "" {
			fmt.Fprintf(&place, "[%d]", s.index)
		} else {
			place.WriteString("." + s.key)
		}
	}
	r.Failf(cmp.Or(strings.TrimPrefix(place.String(), "."), "file"), format, args...)
	return nil
}

func (r *reader) child(s step, node *yaml.Node, want *shape) *Value {
	r.path = append(r.path, s)
	v := r.readValue(node, want)
	r.path = r.path[:len(r.path)-1]
	return v
}

func (r *reader) readValue(node *yaml.Node, want *shape) *Value {
	node = resolve(node)
	r.values += 1 + len(node.Value)/64
	if r.values > maxValues {
		return r.refuse("the file expands to more than %d values; use fewer aliases", maxValues)
	}
	switch {
	case isNull(node):
		return r.refuse("has no value; give it %s, or remove it", want.describe())
	case node.Kind == yaml.ScalarNode && want.scalar != nil:
		text, literal, err := want.scalar(r.own.restore(node.Value))
		if err != nil {
			return r.refuse("%v", err)
		}
		return &Value{Text: text, literal: literal}
	case node.Kind == yaml.SequenceNode && want.item != nil:
		v := &Value{Kind: List, Children: make([]*Value, len(node.Content))}
		for i := 0; i < len(node.Content) && r.values <= maxValues; i++ {
			v.Children[i] = r.child(step{index: i}, node.Content[i], want.item)
		}
		v.Children = slices.DeleteFunc(v.Children, func(item *Value) bool { return item == nil })
		return v
	case node.Kind == yaml.MappingNode && want.isMapping():
		return r.readMapping(node, want)
	default:
		return r.refuse("must be %s; check its indentation", want.describe())
	}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (r *reader) readMapping(node *yaml.Node, want *shape) *Value {
	v := &Value{Kind: Mapping, Children: make([]*Value, 0, len(node.Content)/2)}
	for i := 0; i < len(node.Content) && r.values <= maxValues; i += 2 {
		key, childShape := r.key(r.own.restore(resolve(node.Content[i]).Value), want)
		if childShape == nil {
			r.values++
		} else if child := r.child(step{key: key}, node.Content[i+1], childShape); child != nil {
			child.Key = key
			v.Children = append(v.Children, child)
		}
	}
	slices.SortFunc(v.Children, func(a, b *Value) int {
		return cmp.Or(cmp.Compare(want.rank(a.Key), want.rank(b.Key)), CompareNames(a.Key, b.Key))
	})
	for i := 1; i < len(v.Children); i++ {
		key := v.Children[i].Key
		if key == v.Children[i-1].Key {
			r.refuse("%s appears twice, and one would hide the other; keep one", key)
		}
	}
	return v
}

// key returns the canonical spelling of a key and the shape of its value, or
// no shape when the key is refused.
func (r *reader) key(key string, parent *shape) (string, *shape) {
	if known := parent.keys[key]; known != nil {
		return key, known
	}
	// Escaped, a key must still fit the 1,024 characters that YAML allows one.
	if len(key) > MaxKeyBytes {
		r.refuse("a key is longer than %d bytes; shorten it", MaxKeyBytes)
		return "", nil
	}
	if parent.anyValue == nil {
		r.refuse("netplan has no key %q here; %s", key, suggest(key, parent.keys))
		return "", nil
	}
	key, _, err := parent.anyKey(key)
	if err != nil {
		r.refuse("%v", err)
		return "", nil
	}
	return key, parent.anyValue
}

func suggest(key string, known keys) string {
	if nearest := manifest.Nearest(key, slices.Sorted(maps.Keys(known))); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return "remove it, or check its indentation"
}
