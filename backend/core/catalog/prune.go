package catalog

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/store"
)

// labeled is a stored object that a selector has matched.
type labeled struct {
	Ref
	table string
	// seenAt is an entry from before its labels were read. A later version may have others.
	seenAt uint64
}

// pruning returns a stage that also deletes the objects which Options.Prune selects, and which the apply lacks.
func (c *Catalog) pruning(ctx context.Context, options Options, stage Stage) (Stage, error) {
	if options.Prune == "" {
		if options.PruneNamespace+options.Pruned != "" {
			return nil, fault.New(fault.InvalidArgument, "pruning takes a selector such as repo=network")
		}
		return stage, nil
	}
	selected, err := c.selectForPruning(ctx, options)
	return func(tx *store.Tx) ([]Change, error) {
		changes, err := stage(tx)
		if err != nil {
			return nil, err
		}
		if len(changes) == 0 {
			return nil, fault.New(fault.InvalidArgument, "the input declares no objects, and pruning would delete them all")
		}
		declared := declaredBy(changes)
		var left []Ref
		for _, object := range selected {
			if declared[keyOf(object.Ref)] {
				continue
			}
			version, err := store.Version(tx, object.table, rowID(object.Ref))
			if err != nil || version > object.seenAt {
				return nil, fault.New(fault.Conflict, "%s has changed just now, and nothing was stored; try again", object.Ref)
			}
			left = append(left, object.Ref)
		}
		deletions, err := c.deleteInTurn(ctx, tx, left)
		if err == nil && options.Pruned != "" && options.Pruned != prunedDigest(deletions) {
			err = fault.New(fault.Conflict, "pruning would now delete other objects than in the preview; look again")
		}
		return append(changes, deletions...), err
	}, err
}

func declaredBy(changes []Change) objectSet {
	declared := objectSetOf(changes)
	for _, change := range changes {
		for _, ref := range change.Implies {
			declared[keyOf(ref)] = true
		}
	}
	return declared
}

// selectForPruning lists the kinds backwards, since an object is deleted before those that it refers to.
func (c *Catalog) selectForPruning(ctx context.Context, options Options) (selected []labeled, _ error) {
	selector, err := ParseSelector(options.Prune)
	if err != nil {
		return nil, err
	}
	if selector.Matches(nil) {
		return nil, fault.New(fault.InvalidArgument,
			"pruning takes a selector that asks for a label, such as repo=network; this one matches objects that have none")
	}
	// Otherwise a node that lags could go by old labels.
	if err := c.store.Update(ctx, func(*store.Tx) error { return nil }); err != nil {
		return nil, err
	}
	seenAt := c.store.Applied()
	for _, kind := range slices.Backward(c.kinds) {
		if kind.StoredIn == "" || kind.Delete == nil || kind.PerNode || options.PruneNamespace != "" && !kind.Namespaced {
			continue
		}
		query := Query{Ref: Ref{Kind: kind.Name, Namespace: options.PruneNamespace}, Selector: options.Prune}
		query.AllNamespaces = options.PruneNamespace == ""
		items, err := c.Stream(ctx, query)
		if err != nil {
			return nil, err
		}
		for item, err := range items {
			if err != nil {
				return nil, err
			}
			ref := Ref{Kind: kind.Name, Namespace: item.Namespace, Name: item.Name}
			version, err := store.Version(c.store.Reader(ctx), kind.StoredIn, rowID(ref))
			if err != nil {
				return nil, err
			}
			if version != 0 { // else it only shows a part of another object, as the IPaddr of a host's address does
				selected = append(selected, labeled{ref, kind.StoredIn, seenAt})
			}
		}
	}
	return selected, nil
}

// deleteInTurn deletes objects under their own guards. One that is refused gets another turn after the others, as one
// of those may be what uses it. A Delete that refuses has written nothing.
func (c *Catalog) deleteInTurn(ctx context.Context, tx *store.Tx, refs []Ref) (changes []Change, _ error) {
	for len(refs) > 0 {
		var refused []Ref
		var refusal error
		for _, ref := range refs {
			stage, err := c.deletion(ctx, ref)
			if err != nil {
				return nil, err
			}
			deleted, err := stage(tx)
			switch {
			case fault.Is(err, fault.Refused), fault.Is(err, fault.Conflict):
				refused, refusal = append(refused, ref), err
			case fault.Is(err, fault.NotFound): // it went with another, as a pin does with its host
			case err != nil:
				return nil, err
			default:
				changes = append(changes, deleted...)
			}
		}
		if len(refused) == len(refs) {
			return nil, refusal
		}
		refs = refused
	}
	return changes, nil
}

func prunedDigest(changes []Change) string {
	deletions := slices.DeleteFunc(slices.Clone(changes), func(change Change) bool { return change.Action != Deleted })
	sum := sha256.Sum256([]byte(subjectOf(deletions)))
	return hex.EncodeToString(sum[:8])
}
