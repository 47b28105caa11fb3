package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"go.yaml.in/yaml/v4"

	"holdfast/backend/base/fault"
)

// Document is one manifest, and what has been found wrong with it so far.
type Document struct {
	File string
	Kind string
	// Object names the document in problems. It starts as the kind and the name in metadata.
	Object string

	Problems []fault.Problem
	Warnings []fault.Problem

	tree packedTree
	// pathless is set for a document from a Source, in which a field path would mean nothing to the user.
	pathless bool
	// unread holds the paths that Decode could not read. Further problems there would be noise.
	unread  []string
	remarks *remarks
}

// remarks counts what has been said of all the documents of one Read.
type remarks struct{ problems, warnings atomic.Int64 }

func (r *reader) newDocument(kind string, root *yaml.Node) *Document {
	d := &Document{File: r.file, Kind: kind, tree: pack(root), remarks: r.remarks}
	if name := scalarAt(root, "metadata.name"); name != "" {
		d.Object = fmt.Sprintf("%s %s/%s", kind, cmp.Or(scalarAt(root, "metadata.namespace"), DefaultNamespace), name)
	} else if kind != KindConfiguration {
		d.Object = strings.TrimSpace(kind + " " + scalarAt(root, "id"))
	}
	return d
}

// Text returns the scalar at a path, as it was typed, or "".
func (d *Document) Text(path string) string { return scalarAt(d.tree.root(), path) }

// Has reports whether the document has a value at a path.
func (d *Document) Has(path string) bool {
	if !d.tree.mayHave(path) {
		return false
	}
	root := d.tree.root()
	found, exact := locate(pair{root, root}, path)
	return exact && !isNull(found.value)
}

// Problem refuses the document, for a reason at a path such as "spec.includeRanges[0]".
// The message names the cause and the way out, and never repeats a secret.
func (d *Document) Problem(path, format string, args ...any) {
	isWithin := func(unread string) bool { return within(path, unread) }
	noise := d.remarks.problems.Load() <= mostRemarks && slices.ContainsFunc(d.unread, isWithin)
	if !noise && !d.onlyNoted() {
		d.Problems = append(d.Problems, d.remark(d.nodeAt(path), path, format, args...))
	}
}

// onlyNoted takes a problem that is one too many to describe. It adds that with no words, which is quick,
// so that the document is still refused and a caller that compares the length of Problems still sees it.
func (d *Document) onlyNoted() bool {
	tooMany := d.remarks.problems.Add(1) > mostRemarks
	if tooMany {
		d.Problems = append(d.Problems, fault.Problem{})
	}
	return tooMany
}

// Warn remarks on something that may well be meant.
func (d *Document) Warn(path, format string, args ...any) {
	if d.remarks.warnings.Load() >= mostRemarks {
		return
	}
	if warning := d.remark(d.nodeAt(path), path, format, args...); !slices.Contains(d.Warnings, warning) {
		d.Warnings = append(d.Warnings, warning)
		d.remarks.warnings.Add(1)
	}
}

// Place gives the file and line of a path, for a message about another document.
func (d *Document) Place(path string) string {
	return fmt.Sprintf("%s:%d", d.File, d.nodeAt(path).Line)
}

// nodeAt returns the node to point at: the path's own, or its nearest parent's.
func (d *Document) nodeAt(path string) *yaml.Node {
	root := d.tree.root()
	found, _ := locate(pair{root, root}, path)
	return found.key
}

func (d *Document) remark(at *yaml.Node, path, format string, args ...any) fault.Problem {
	if d.pathless {
		path = ""
	}
	return fault.Problem{
		File: d.File, Line: at.Line, Column: at.Column,
		Object: d.Object, Path: path, Message: fmt.Sprintf(format, args...),
	}.Brief()
}

// ProblemsOf gathers the documents' problems.
func ProblemsOf(documents []*Document) (problems []fault.Problem) {
	for _, document := range documents {
		problems = append(problems, document.Problems...)
	}
	return problems
}
