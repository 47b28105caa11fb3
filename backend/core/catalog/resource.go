package catalog

import (
	"cmp"
	"context"

	"holdfast/backend/base/manifest"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/store"
)

// Resource is a kind whose documents users apply. Doc is the document's type, which is usually a manifest.Object or a
// manifest.Namespaced. The resource decodes documents, refuses duplicates, compares each with what is stored and
// writes the diff. The hooks do what is particular to the kind.
//
// A kind whose objects can be stored one at a time fills in every hook, and gives app its Group. Kinds that must be
// staged together, as hosts are with their subnets, have an Applier of their own that calls Read and Compare.
type Resource[Doc any] struct {
	Kind
	// APIVersion is what a document's apiVersion must be. It is empty for a kind that has none.
	APIVersion string
	// NameAt is the path of the object's name, if that is not metadata.name.
	NameAt string
	// OnlyOne is set if an apply may hold one such document at most. It says why: "a cluster has one Policy".
	OnlyOne string
	// Defaults, if set, returns the value that a document is decoded over.
	Defaults func() Doc

	// Validate checks one document by itself, reports mistakes with Problem, and puts Body in its normal form.
	// It checks the name too, unless the name is the metadata.name of a kind without namespaces.
	Validate func(in *Incoming[Doc])
	// Load returns the document that was last saved for the object, or nil. It may complete Ref and Body from the
	// stored state. Afterwards, each masked secret in Body takes its value from the document that Load returned.
	Load func(tx *store.Tx, in *Incoming[Doc]) (*Doc, error)
	// Stage puts the rows of an object that is new or has changed. It may add to the change's Notes and NeedsTwo.
	Stage func(ctx context.Context, tx *store.Tx, update *Update[Doc]) error
}

// Incoming is one document of an apply, decoded.
type Incoming[Doc any] struct {
	*manifest.Document
	Ref  Ref
	Body Doc
}

// Update is an object on its way into the store.
type Update[Doc any] struct {
	*Incoming[Doc]
	// Before is the document that was last saved, or nil if the object is new.
	Before  *Doc
	Change  Change
	Options Options
}

const usualNamePath = "metadata.name"

// Read decodes and validates those of the documents that are of the resource's kind.
func (r *Resource[Doc]) Read(documents []*manifest.Document) []*Incoming[Doc] {
	var all []*Incoming[Doc]
	declared := Declarations{}
	for _, document := range documents {
		if document.Kind != r.Name {
			continue
		}
		if r.OnlyOne != "" && len(all) > 0 {
			document.Problem("kind", "%s, and %s declares one already; keep one", r.OnlyOne, all[0].Place("kind"))
			continue
		}
		in := r.decode(document)
		r.Validate(in)
		declared.Add(in.Ref, document, cmp.Or(r.NameAt, usualNamePath))
		all = append(all, in)
	}
	return all
}

func (r *Resource[Doc]) decode(document *manifest.Document) *Incoming[Doc] {
	in := &Incoming[Doc]{Document: document}
	in.Ref = Ref{Kind: r.Name, Name: document.Text(cmp.Or(r.NameAt, usualNamePath))}
	if r.Namespaced {
		in.Ref.Namespace = cmp.Or(document.Text("metadata.namespace"), manifest.DefaultNamespace)
	}
	hasPlainName := !r.Namespaced && r.NameAt == ""
	if hasPlainName {
		document.Object = in.Ref.String()
	}
	if r.Defaults != nil {
		in.Body = r.Defaults()
	}
	document.Decode(&in.Body)
	if r.APIVersion != "" && document.Text("apiVersion") != r.APIVersion {
		document.Problem("apiVersion", "must be %s", r.APIVersion)
	}
	if hasPlainName && !manifest.IsName(in.Ref.Name) {
		document.Problem(usualNamePath, "must be a name of letters, digits, dots, dashes and underscores")
	}
	return in
}

// Group returns the resource as app lists it.
func (r *Resource[Doc]) Group() Group { return Group{Kinds: []Kind{r.Kind}, Applier: r} }

// Kinds implements Applier.
func (r *Resource[Doc]) Kinds() []string { return []string{r.Name} }

// Progress implements Applier: an object is ready as soon as it is stored.
func (r *Resource[Doc]) Progress(_ context.Context, refs []Ref) ([]Progress, error) {
	return AllReady(refs), nil
}

// Prepare implements Applier.
func (r *Resource[Doc]) Prepare(ctx context.Context, documents []*manifest.Document, options Options) (Stage, error) {
	r.Read(documents) // so that their problems are reported with those of all the other documents
	return func(tx *store.Tx) ([]Change, error) {
		var changes []Change
		// A stage may run again, and a run changes what it has decoded. So each run decodes its own copy.
		for _, in := range r.Read(documents) {
			change, err := r.StageOne(ctx, tx, in, options)
			if err != nil {
				return nil, err
			}
			changes = append(changes, change)
		}
		return changes, nil
	}, nil
}

// StageOne compares a document with the one last saved, and calls the Stage hook if they differ.
func (r *Resource[Doc]) StageOne(ctx context.Context, tx *store.Tx, in *Incoming[Doc], opts Options) (Change, error) {
	before, err := r.Load(tx, in)
	if err != nil {
		return Change{}, err
	}
	for _, path := range secret.Unmask(&in.Body, secret.Collect(before)) {
		in.Problem(path, "%s stands for the stored value, and there is none; write the value itself", secret.Mask)
	}
	if len(in.Problems) > 0 {
		return Change{Ref: in.Ref, Action: Unchanged}, nil
	}
	change, err := Compare(in.Ref, before, &in.Body, opts.Force)
	if err != nil || change.Action == Unchanged {
		return change, err
	}
	update := &Update[Doc]{Incoming: in, Before: before, Change: change, Options: opts}
	err = r.Stage(ctx, tx, update)
	return update.Change, err
}
