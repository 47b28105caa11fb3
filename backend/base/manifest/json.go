package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// isJSON reports whether content is any number of JSON values, as jq prints them.
// Decoding bounds the nesting, which reading by tokens does not.
func isJSON(content []byte) bool {
	var err error
	for check := json.NewDecoder(bytes.NewReader(content)); err == nil; {
		err = check.Decode(new(json.RawMessage))
	}
	return errors.Is(err, io.EOF)
}

// jsonParser makes YAML nodes of JSON. It keeps the order of keys and the spelling of numbers.
type jsonParser struct {
	content      []byte
	decoder      *json.Decoder
	offset, line int
}

func newJSONParser(content []byte) *jsonParser {
	parser := &jsonParser{content: content, decoder: json.NewDecoder(bytes.NewReader(content)), line: 1}
	parser.decoder.UseNumber()
	return parser
}

func (p *jsonParser) value() (*yaml.Node, error) {
	token, err := p.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := int(p.decoder.InputOffset())
	p.line += bytes.Count(p.content[p.offset:end], []byte("\n"))
	p.offset = end

	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.MappingNode
		if token == '[' {
			node.Kind = yaml.SequenceNode
		}
		return node, p.fill(node)
	case string:
		node.Tag = "!!str"
		node.Value = token
	case json.Number:
		node.Tag = "!!int"
		node.Value = token.String()
		if strings.ContainsAny(node.Value, ".eE") {
			node.Tag = "!!float"
		}
	case bool:
		node.Tag = "!!bool"
		node.Value = strconv.FormatBool(token)
	default:
		node.Tag = "!!null"
		node.Value = "null"
	}
	return node, nil
}

func (p *jsonParser) fill(collection *yaml.Node) error {
	for p.decoder.More() {
		inner, err := p.value()
		if err != nil {
			return err
		}
		collection.Content = append(collection.Content, inner)
	}
	_, err := p.decoder.Token()
	return err
}

// untyped gives a node's value for json.Marshal. A number that JSON cannot spell as it
// was typed, such as 010, stays a string.
func (d *decoder) untyped(node *yaml.Node, path string) any {
	switch node.Kind {
	case yaml.MappingNode:
		object := map[string]any{}
		d.eachKey(node, path, func(p pair, path string) { object[p.key.Value] = d.untyped(p.value, path) })
		return object
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			list[i] = d.untyped(resolve(item), itemPath(path, i))
		}
		return list
	}
	tag := node.ShortTag()
	switch {
	case tag == "!!null":
		return nil
	case tag == "!!bool":
		return strings.EqualFold(node.Value, "true")
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(node.Value)):
		return json.Number(node.Value)
	}
	return node.Value
}
