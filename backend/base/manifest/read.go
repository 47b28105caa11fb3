// Package manifest turns the bytes that users bring into typed documents, and typed
// documents back into YAML. Every complaint carries a file, a line and a field path.
package manifest

import (
	"bytes"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/text"
)

// KindConfiguration is the kind of a document that has no `kind`,
// and has the key `controllers` or `availability_plans`.
const KindConfiguration = "Configuration"

// File is one input: YAML with any number of documents, or JSON.
// An apply that waits for approval stores its files, so the JSON names must stay.
type File struct {
	Name    string `json:"Name"`
	Content []byte `json:"Content"`
	// Wrapper is set if the content is only a part of a document.
	Wrapper *Wrapper `json:"Wrapper,omitempty"`
}

// Read splits files into documents, and opens lists. Empty documents are left out.
// Input that passes a limit gives no documents, and one problem that says which.
func Read(files ...File) ([]*Document, []fault.Problem) {
	files, excess := decodeWithinLimits(files)
	if excess != "" {
		return nil, []fault.Problem{{Message: excess}}
	}
	r := reader{gauge: gauge{anchored: map[*yaml.Node]extent{}}, remarks: &remarks{}}
	for _, file := range files {
		r.read(file)
		if r.fault != nil {
			return nil, []fault.Problem{r.at(r.fault, r.message)}
		}
	}
	return r.documents, r.problems
}

type reader struct {
	gauge
	remarks   *remarks
	file      string
	wrapper   *Wrapper
	documents []*Document
	problems  []fault.Problem
}

func (r *reader) read(file File) {
	r.file = file.Name
	r.wrapper = file.Wrapper
	if slices.Contains([]string{".csv", ".xlsx", ".xls"}, strings.ToLower(path.Ext(file.Name))) &&
		!bytes.HasPrefix(file.Content, []byte("{")) {
		r.problems = append(r.problems, fault.Problem{
			File:    file.Name,
			Message: "this is a spreadsheet; take it in with `holdfast host import`",
		})
		return
	}
	if err := text.Check(file.Content); err != nil {
		r.problems = append(r.problems, fault.Problem{File: file.Name, Message: "the file " + err.Error()})
		return
	}
	content := file.Content
	// YAML nearly contains JSON, but refuses some of its escapes, and values that follow one another.
	if isJSON(content) {
		for parser := newJSONParser(content); r.fault == nil && parser.decoder.More(); {
			root, err := parser.value()
			if err != nil {
				r.problems = append(r.problems, syntaxProblem(file.Name, content, err))
				return
			}
			r.admit(root)
		}
		return
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); r.fault == nil; {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			if !errors.Is(err, io.EOF) {
				r.problems = append(r.problems, syntaxProblem(file.Name, content, err))
			}
			return
		}
		for _, root := range document.Content {
			r.admit(root)
		}
	}
}

func (r *reader) admit(root *yaml.Node) {
	r.measure(root)
	if r.fault == nil {
		r.add(r.wrapper.around(root))
	}
}

func (r *reader) add(node *yaml.Node) {
	node = resolve(node)
	kind := scalarAt(node, "kind")
	items := child(node, "items")
	switch {
	case isNull(node):
	case len(r.documents)+len(r.problems) >= MostDocuments:
		r.refuse(node, "the input holds more than %d documents; apply it in parts", MostDocuments)
	case node.Kind == yaml.SequenceNode:
		for i := 0; i < len(node.Content) && r.fault == nil; i++ {
			r.add(node.Content[i])
		}
	case node.Kind != yaml.MappingNode:
		r.problems = append(r.problems, r.at(node, "this is not a manifest: expected keys such as apiVersion and kind"))
	case items != nil && (kind == "" || strings.HasSuffix(kind, "List")):
		r.add(items)
	case kind != "":
		r.documents = append(r.documents, r.newDocument(kind, node))
	case child(node, "controllers") != nil || child(node, "availability_plans") != nil:
		r.documents = append(r.documents, r.newDocument(KindConfiguration, node))
	default:
		r.problems = append(r.problems, r.at(node,
			"cannot tell what this document is; give it a kind, or one of the keys controllers and availability_plans"))
	}
}

func (r *reader) at(node *yaml.Node, message string) fault.Problem {
	return fault.Problem{File: r.file, Line: node.Line, Column: node.Column, Message: message}
}
