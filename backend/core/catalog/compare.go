package catalog

import "holdfast/backend/base/manifest"

// Declarations remembers where an apply declares each object.
type Declarations map[Ref]declaration

type declaration struct {
	document *manifest.Document
	path     string
}

// Add notes that a document names an object at a path, and refuses the document if another place has named it.
// An object without a name is nobody's duplicate.
func (d Declarations) Add(ref Ref, document *manifest.Document, path string) {
	if ref.Name == "" {
		return
	}
	if first, declared := d[ref]; declared {
		document.Problem(path, "is also declared at %s; keep one", first.document.Place(first.path))
		return
	}
	d[ref] = declaration{document, path}
}

// ActionFor says what saving a document does to an object. Before is nil for an object that does not exist,
// and after is nil for one that is to be deleted. With force, a document that equals the last is saved again.
func ActionFor[Doc any](before, after *Doc, force bool) Action {
	switch {
	case after == nil:
		return Deleted
	case before == nil:
		return Created
	case !force && manifest.Equal(before, after):
		return Unchanged
	}
	return Updated
}

// Compare returns the change from one document to another, with its diff. Its arguments are those of ActionFor.
func Compare[Doc any](ref Ref, before, after *Doc, force bool) (Change, error) {
	change := Change{Ref: ref, Action: ActionFor(before, after, force)}
	err := Describe(&change, before, after)
	return change, err
}

// Describe writes a change's diff. It is apart from Compare for a large apply, which writes its diffs in parallel.
func Describe[Doc any](change *Change, before, after *Doc) error {
	if change.Action == Unchanged {
		return nil
	}
	diff, err := manifest.Diff(before, after)
	change.Diff = diff
	return err
}

// Deletion returns the change that deletes an object.
func Deletion[Doc any](ref Ref, before *Doc) (Change, error) { return Compare(ref, before, nil, false) }
