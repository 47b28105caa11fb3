package manifest

import (
	"maps"
	"slices"

	"go.yaml.in/yaml/v4"
)

// Wrapper is the rest of a document, for a file that holds only one of its values.
// A route whose path names the kind and the id takes such a file.
type Wrapper struct {
	// Header holds the document's other keys, such as kind.
	Header map[string]string `json:"header"`
	// Key is where the file's content belongs.
	Key string `json:"key"`
}

// around returns the whole document. The content keeps its lines, and the header is at the content's start.
func (w *Wrapper) around(content *yaml.Node) *yaml.Node {
	if w == nil || isNull(content) {
		return content
	}
	text := func(value string) *yaml.Node {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, Line: content.Line, Column: content.Column}
	}
	document := &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Line: content.Line, Column: content.Column}
	for _, key := range slices.Sorted(maps.Keys(w.Header)) {
		document.Content = append(document.Content, text(key), text(w.Header[key]))
	}
	document.Content = append(document.Content, text(w.Key), content)
	return document
}
