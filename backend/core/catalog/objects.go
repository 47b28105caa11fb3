package catalog

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Query selects objects of one kind.
type Query struct {
	// Ref's name may be empty, for a list. Its namespace defaults to "default".
	Ref
	AllNamespaces bool
	Selector      string
}

// List returns the objects that a query selects. A name that matches nothing is an error.
func (c *Catalog) List(ctx context.Context, query Query) (items []Item, _ error) {
	all, err := c.Stream(ctx, query)
	if err != nil {
		return nil, err
	}
	items = []Item{}
	for item, err := range all {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if query.Name != "" && len(items) == 0 {
		_, ref, _ := c.complete(query.Ref) // Stream has checked it
		if query.AllNamespaces {
			ref.Namespace = ""
		}
		return nil, NotFound(ref)
	}
	return items, nil
}

// Stream checks a query, and returns the objects that it selects. It reads them as they are asked for.
func (c *Catalog) Stream(ctx context.Context, query Query) (iter.Seq2[Item, error], error) {
	if err := identity.Require(ctx, identity.Viewer, "read objects"); err != nil {
		return nil, err
	}
	kind, ref, err := c.complete(query.Ref)
	if err != nil {
		return nil, err
	}
	selector, err := ParseSelector(query.Selector)
	if err != nil {
		return nil, err
	}
	if query.AllNamespaces {
		ref.Namespace = ""
	}
	return func(yield func(Item, error) bool) {
		for page, err := range kind.pagesOf(ctx, ref) {
			if err != nil {
				yield(Item{}, err)
				return
			}
			for _, item := range page {
				if selector.Matches(item.Labels) && !yield(item, nil) {
					return
				}
			}
		}
	}, nil
}

func (k Kind) pagesOf(ctx context.Context, ref Ref) iter.Seq2[[]Item, error] {
	if k.Pages != nil && ref.Name == "" {
		return k.Pages(ctx, ref.Namespace)
	}
	return func(yield func([]Item, error) bool) { yield(k.List(ctx, ref.Namespace, ref.Name)) }
}

// Delete removes one object, or asks for that if it takes two people.
func (c *Catalog) Delete(ctx context.Context, ref Ref, reason string) (Change, error) {
	if err := identity.RequireOn(ctx, "delete objects"); err != nil {
		return Change{}, err
	}
	stage, err := c.deletion(ctx, ref)
	if err != nil {
		return Change{}, err
	}
	changes, _, err := c.commit(ctx, submission{Delete: &ref, Options: Options{Reason: reason}}, stage)
	if err != nil {
		return Change{}, err
	}
	return changes[0], nil
}

// DeleteSelected removes the objects of a namespace that a query's labels select, all or none. If that takes two
// people, it asks for each object by itself.
func (c *Catalog) DeleteSelected(ctx context.Context, query Query, options Options) (*Result, error) {
	if err := identity.RequireOn(ctx, "delete objects"); err != nil {
		return nil, err
	}
	kind, ref, err := c.complete(query.Ref)
	if err != nil {
		return nil, err
	}
	if err := identity.RequireOn(ctx, "delete "+kind.Plural, c.targetOf(ref)); err != nil {
		return nil, err
	}
	if selector, err := ParseSelector(query.Selector); err != nil || len(selector) == 0 || !kind.Namespaced {
		return nil, cmp.Or[error](err, fault.New(fault.InvalidArgument,
			"deleting many takes a selector such as rack=7, and a kind that has labels"))
	}
	items, err := c.List(ctx, query)
	if err != nil {
		return nil, err
	}
	var stages []Stage
	for _, item := range items {
		stage, err := c.deletion(ctx, Ref{Kind: kind.Name, Namespace: item.Namespace, Name: item.Name, Node: item.Node})
		if err != nil {
			return nil, err
		}
		stages = append(stages, stage)
	}
	return c.deleteAll(ctx, joined(stages, nil), options)
}

func (c *Catalog) deleteAll(ctx context.Context, stage Stage, options Options) (*Result, error) {
	result := &Result{DryRun: options.DryRun, Warnings: []fault.Problem{}}
	err := c.store.DryRun(ctx, func(tx *store.Tx) (err error) {
		result.Changes, err = stage(tx)
		return err
	})
	if err != nil || options.DryRun {
		return result, err
	}
	if !slices.ContainsFunc(result.Changes, func(change Change) bool { return change.NeedsTwo != "" }) {
		return c.ApplyStage(ctx, options, stage)
	}
	for i, change := range result.Changes {
		result.Changes[i], err = c.Delete(ctx, change.Ref, options.Reason)
		if err != nil {
			return nil, err
		}
	}
	return result, nil
}

func (c *Catalog) deletion(ctx context.Context, ref Ref) (Stage, error) {
	kind, ref, err := c.complete(ref)
	if err == nil && kind.Delete == nil {
		err = fault.New(fault.InvalidArgument, "%s cannot be deleted", kind.Plural)
	}
	if err == nil {
		err = identity.RequireOn(ctx, "delete "+ref.String(), c.targetOf(ref))
	}
	return func(tx *store.Tx) ([]Change, error) {
		change, err := kind.Delete(ctx, tx, ref)
		return []Change{change}, err
	}, err
}

// complete gives a reference its kind's proper name, and the namespace that applies.
func (c *Catalog) complete(ref Ref) (Kind, Ref, error) {
	kind, err := c.kind(ref.Kind)
	ref.Kind = kind.Name
	ref.Namespace = cmp.Or(ref.Namespace, manifest.DefaultNamespace)
	if !kind.Namespaced {
		ref.Namespace = ""
	}
	return kind, ref, err
}

// Table lays out items of the kind.
func (k Kind) Table(items []Item, withNamespace bool) wire.Table {
	row := func(namespace, name string, cells []string) []string {
		if withNamespace && k.Namespaced {
			return append([]string{namespace, name}, cells...)
		}
		return append([]string{name}, cells...)
	}
	table := wire.Table{Columns: row("NAMESPACE", "NAME", k.Columns), Rows: make([][]string, len(items))}
	for i, item := range items {
		table.Rows[i] = row(item.Namespace, item.Name, item.Cells)
	}
	return table
}
