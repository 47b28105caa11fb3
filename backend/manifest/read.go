// Package manifest turns the bytes that users bring into typed documents, and typed
// documents back into YAML. Every complaint carries a file, a line and a field path.
package manifest

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"

	"holdfast/backend/fault"
)

// KindConfiguration is the kind of a document that has no `kind`,
// and has the key `controllers` or `availability_plans`.
const KindConfiguration = "Configuration"

// File is one input: YAML with any number of documents, or JSON.
type File struct {
	Name    string
	Content []byte
}

// Read splits a file into documents, and opens lists. Empty documents are left out.
func Read(file File) ([]*Document, []fault.Problem) {
	r := reader{file: file.Name}
	if strings.HasSuffix(strings.ToLower(file.Name), ".csv") && !bytes.HasPrefix(file.Content, []byte("{")) {
		return nil, []fault.Problem{{File: file.Name, Message: "this is a spreadsheet; take it in with `holdfast host import`"}}
	}
	content := bytes.TrimPrefix(file.Content, []byte("\ufeff"))
	// YAML nearly contains JSON, but refuses some of its escapes, and values that follow one another.
	if roots, err := nodesOfJSON(content); err == nil {
		for _, root := range roots {
			r.add(root)
		}
		return r.documents, r.problems
	}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	sizes := newExpansion(len(content))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			if !errors.Is(err, io.EOF) {
				r.problems = append(r.problems, syntaxProblem(file.Name, content, err))
			}
			return r.documents, r.problems
		}
		for _, root := range document.Content {
			if !sizes.admit(root) {
				r.problem(root, "the aliases here refer to themselves, or expand to far more than the file holds; write the values out")
				return r.documents, r.problems
			}
			r.add(root)
		}
	}
}

type reader struct {
	file      string
	documents []*Document
	problems  []fault.Problem
}

func (r *reader) add(node *yaml.Node) {
	node = resolve(node)
	kind, items := scalarAt(node, "kind"), child(node, "items")
	switch {
	case isNull(node):
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			r.add(item)
		}
	case node.Kind != yaml.MappingNode:
		r.problem(node, "this is not a manifest: expected keys such as apiVersion and kind")
	case items != nil && (kind == "" || strings.HasSuffix(kind, "List")):
		r.add(items)
	case kind != "":
		r.documents = append(r.documents, newDocument(r.file, kind, node))
	case child(node, "controllers") != nil || child(node, "availability_plans") != nil:
		r.documents = append(r.documents, newDocument(r.file, KindConfiguration, node))
	default:
		r.problem(node, "cannot tell what this document is; give it a kind, or one of the keys controllers and availability_plans")
	}
}

func (r *reader) problem(at *yaml.Node, message string) {
	r.problems = append(r.problems, fault.Problem{File: r.file, Line: at.Line, Column: at.Column, Message: message})
}
