package controlplane

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/store"
)

// standing is what a node is to run and what it does run, as read before a change's transaction.
type standing struct {
	node string
	// stored is nil if the node has no ControlPlane.
	stored *deployment.Deployment
	seen   deployment.Observation
	// revisions come newest first.
	revisions []*deployment.Revision
	// silent is set if the node does not answer, so that nothing is seen.
	silent bool
}

func (n *nodes) standingOf(ctx context.Context, node string) (*standing, error) {
	at := &standing{node: node}
	var err error
	at.stored, err = store.Get[deployment.Deployment](n.store.Reader(ctx), node)
	if at.stored == nil || err != nil {
		return at, err
	}
	told, err := n.reportOn(ctx, at.stored)
	if err != nil {
		return nil, err
	}
	at.seen, at.silent = told.Seen, told.Silence != ""
	at.revisions, err = deployment.RevisionsOf(n.store.Reader(ctx), at.stored)
	return at, err
}

// gaveUp reports whether the stored generation has been tried, and does not run.
func (at *standing) gaveUp() bool { return at.stored != nil && at.seen.GaveUp(at.stored) }

// serving returns the revision that is serving, or nil.
func (at *standing) serving() *deployment.Revision {
	release := at.seen.Serving()
	for _, r := range at.revisions {
		if release != nil && r.Generation == release.Generation {
			return r
		}
	}
	return nil
}

// live returns the spec that is serving, or else the stored one, or else a blank one.
func (at *standing) live() spec.Spec {
	if serving := at.serving(); serving != nil {
		return serving.Spec
	}
	if at.stored != nil {
		return at.stored.Spec
	}
	return spec.Spec{}
}

// unmask gives each mask in a spec the secret that is serving. A stored one that has never served stands in only where
// none is. It returns notes on what the user may not expect.
func (at *standing) unmask(r spec.Remarks, wanted spec.Spec) (_ spec.Spec, notes []string) {
	values, stored, live := wanted.Secrets(), map[string]string{}, at.live().Secrets()
	if at.stored != nil {
		stored = at.stored.Spec.Secrets()
	}
	unknown := at.silent || at.seen.Serving() != nil && at.serving() == nil
	var differing []string
	for _, path := range slices.Sorted(maps.Keys(values)) {
		switch {
		case values[path] != secret.Mask:
		case unknown && !at.alwaysHad(path, stored[path]):
			r.Problem("spec."+path, "%s stands for the value that is serving, and node %s cannot say which that is; "+
				"write the secret itself", secret.Mask, at.node)
		case live[path] != "":
			values[path] = live[path]
			if live[path] != stored[path] {
				differing = append(differing, "spec."+path)
			}
		case stored[path] != "":
			values[path] = stored[path]
		default:
			r.Problem("spec."+path, "%s stands for the stored value, and there is none; write the secret itself", secret.Mask)
		}
	}
	if len(differing) > 0 {
		notes = append(notes, fmt.Sprintf(
			"In %s, %s stands for the value that is serving, and not for that of generation %d.",
			strings.Join(differing, " and "), secret.Mask, at.stored.Generation))
	}
	return wanted.WithSecrets(values), notes
}

// alwaysHad reports whether no revision has another value for a secret.
func (at *standing) alwaysHad(path, value string) bool {
	return !slices.ContainsFunc(at.revisions, func(r *deployment.Revision) bool {
		had := r.Spec.Secrets()[path]
		return had != "" && had != value
	})
}

// namesNewSecret reports whether a spec names a stored secret that no revision has named.
func (at *standing) namesNewSecret(wanted spec.Spec) bool {
	named := map[string]bool{}
	for _, r := range at.revisions {
		for _, reference := range r.Spec.References() {
			named[reference] = true
		}
	}
	for _, reference := range wanted.References() {
		if !named[reference] {
			return true
		}
	}
	return false
}

// holds refuses a change that rests on a generation which another has replaced since.
func (at *standing) holds(stored *deployment.Deployment) error {
	if stored != nil && at.stored != nil && stored.UUID == at.stored.UUID && stored.Generation == at.stored.Generation {
		return nil
	}
	return fault.New(fault.Conflict, "somebody changed the ControlPlane of node %s meanwhile; try again", at.node)
}
