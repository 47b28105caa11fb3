package catalog

import (
	"context"
	"slices"

	"holdfast/backend/base/identity"
)

// Progress reports on the objects of an apply.
func (c *Catalog) Progress(ctx context.Context, refs []Ref) ([]Progress, error) {
	if err := identity.Require(ctx, identity.Viewer, "follow an apply"); err != nil {
		return nil, err
	}
	all := []Progress{}
	for _, applier := range c.appliers {
		kinds := applier.Kinds()
		own := slices.DeleteFunc(slices.Clone(refs), func(ref Ref) bool { return !slices.Contains(kinds, ref.Kind) })
		if len(own) == 0 {
			continue
		}
		progress, err := applier.Progress(ctx, own)
		if err != nil {
			return nil, err
		}
		all = append(all, progress...)
	}
	return all, nil
}

// AllReady is the progress of objects that need no reconciling.
func AllReady(refs []Ref) []Progress {
	all := make([]Progress, len(refs))
	for i, ref := range refs {
		all[i] = Progress{Ref: ref, Phase: Ready}
	}
	return all
}
