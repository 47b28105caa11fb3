// Package catalog is what `apply`, `get` and `delete` work on: every kind of object, whichever
// domain owns it. The domains decide what is valid; the catalog makes an apply all or nothing.
package catalog

import (
	"context"
	"iter"
	"slices"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Kind is a kind of object that can be read, and perhaps deleted.
type Kind struct {
	Names
	// Schema is set for a kind that can be applied. So is StoredIn, a table whose ids are names, each
	// after its namespace and a slash if it has one. With PerNode they are nodes' names instead.
	Schema   *manifest.Schema
	StoredIn string
	PerNode  bool
	// Target says what one must be an operator of to change an object. Without it, that is everything.
	Target func(Ref) identity.Target
	// Columns head the table that `get` prints, after the name.
	Columns []string
	// List returns the objects in a namespace, or in all when that is "". With a name it returns at most that one.
	List func(ctx context.Context, namespace, name string) ([]Item, error)
	// Pages is set for a kind that can have too many objects to hold at once. It gives what List does, a few at a time.
	Pages func(ctx context.Context, namespace string) iter.Seq2[[]Item, error]
	// Delete removes an object, or refuses. The catalog has checked for the role operator on the Target,
	// and writes the audit record. It is nil for a kind that cannot be deleted.
	Delete func(ctx context.Context, tx *store.Tx, ref Ref) (Change, error)
}

// Item is an object, ready to print.
type Item struct {
	Namespace, Name, Node string
	Labels                map[string]string
	// Cells holds one text for each of the kind's Columns.
	Cells []string
	// Object is what `-o json` prints. For a kind that can be applied, it applies again as no change.
	Object any
	// Declared is the object without what the node adds, if it adds anything.
	Declared any
}

// Items turns objects into items, for a Kind's List. With a name it keeps only that one.
func Items[T any](objects []T, name string, itemOf func(T) Item) []Item {
	items := make([]Item, 0, len(objects))
	for _, object := range objects {
		item := itemOf(object)
		if name == "" || item.Name == name {
			items = append(items, item)
		}
	}
	return items
}

// Catalog joins the domains.
type Catalog struct {
	store     *store.Store
	approvals *approval.Service
	kinds     []Kind
	appliers  []Applier
	finders   []Finder
}

// New returns an empty catalog, which takes the steps of the requests that it opens.
func New(st *store.Store, approvals *approval.Service) *Catalog {
	c := &Catalog{store: st, approvals: approvals}
	for _, kind := range []string{heldApply, heldDelete} {
		approvals.HandlePrepared(kind, c.prepareHeld)
		approvals.Scope(kind, c.targetsOfHeld)
	}
	return c
}

// Group is what one service brings to the catalog.
type Group struct {
	// Kinds are what `get` and `delete` work on.
	Kinds []Kind
	// Applier takes their documents. It is nil if none of them can be applied.
	Applier Applier
	// Finder searches them for `find`. It may be nil.
	Finder Finder
}

// Register makes groups known, before the node serves. An apply stages its documents in the order of the groups.
func (c *Catalog) Register(groups ...Group) {
	for _, group := range groups {
		c.kinds = append(c.kinds, group.Kinds...)
		if group.Applier != nil {
			c.appliers = append(c.appliers, group.Applier)
		}
		if group.Finder != nil {
			c.finders = append(c.finders, group.Finder)
		}
	}
}

// Kinds returns the kinds in the order in which they were added.
func (c *Catalog) Kinds() []Kind { return c.kinds }

// Names returns the names of all kinds.
func (c *Catalog) Names() []Names {
	names := make([]Names, len(c.kinds))
	for i, kind := range c.kinds {
		names[i] = kind.Names
		names[i].Deletable = kind.Delete != nil
	}
	return names
}

func (c *Catalog) kind(word string) (Kind, error) {
	names, err := wire.ResolveKind(c.Names(), word)
	if err != nil {
		return Kind{}, err
	}
	return c.kinds[slices.IndexFunc(c.kinds, func(kind Kind) bool { return kind.Name == names.Name })], nil
}

// NotFound is the error for an object that does not exist.
func NotFound(ref Ref) error {
	return fault.New(fault.NotFound, "there is no %s", ref)
}
