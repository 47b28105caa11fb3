package catalog

import (
	"cmp"
	"context"
	"slices"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/store"
)

// This file keeps a team to its own objects. Every change passes through it, whatever the kind and the route.

func (c *Catalog) targetOf(ref Ref) identity.Target {
	at := slices.IndexFunc(c.kinds, func(kind Kind) bool { return kind.Name == ref.Kind })
	if at < 0 || c.kinds[at].Target == nil {
		return identity.Everything
	}
	return c.kinds[at].Target(ref)
}

func (c *Catalog) targetsOfHeld(request *approval.Request) (targets []identity.Target) {
	for _, ref := range refsOf(request.Subject) {
		targets = append(targets, c.targetOf(ref))
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

// SelfChecking is an Applier whose documents do not name one object each in their metadata.
// Its Prepare must refuse those that are not the caller's.
type SelfChecking interface{ ChecksScopes() }

// mayApply refuses another team's documents before anything looks into them, whether or not they would change anything.
func (c *Catalog) mayApply(ctx context.Context, applier Applier, documents []*manifest.Document) error {
	if _, checks := applier.(SelfChecking); checks || !identity.From(ctx).IsTeam() {
		return nil
	}
	for _, document := range documents {
		namespace := cmp.Or(document.Text("metadata.namespace"), manifest.DefaultNamespace)
		ref := Ref{Kind: document.Kind, Namespace: namespace, Name: document.Text(usualNamePath)}
		if err := identity.RequireOn(ctx, "apply "+document.Place("kind"), c.targetOf(ref)); err != nil {
			return err
		}
	}
	return nil
}

// scoped fails a stage that changes another team's object, as one document may change several.
func (c *Catalog) scoped(ctx context.Context, stage Stage) Stage {
	if !identity.From(ctx).IsTeam() {
		return stage
	}
	return func(tx *store.Tx) ([]Change, error) {
		changes, err := stage(tx)
		for _, change := range effective(changes) {
			if err := identity.RequireOn(ctx, "change "+change.String(), c.targetOf(change.Ref)); err != nil {
				return nil, err
			}
		}
		return changes, err
	}
}
