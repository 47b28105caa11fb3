package controlplane

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// edit is a change to what a node is to run.
type edit struct {
	Node  string
	Cause wire.RevisionCause
	// Manifest holds no masks.
	Manifest *spec.Manifest
	// From is the generation that a rollback goes back to.
	From int64
	// Force makes a new generation even of the same spec.
	Force bool
	// Interrupt abandons an update that is under way, where otherwise the edit is refused.
	Interrupt bool
	// Rebuild has the image pulled and the container replaced, whatever the spec.
	Rebuild bool
}

// stage is the one way in which a deployment's manifest changes: an apply by any
// route, a rollback, or a request of the Controller. The caller writes the audit record.
func (s *Manifests) stage(ctx context.Context, tx *store.Tx, e edit) (catalog.Change, error) {
	stored, err := store.Get[deployment.Deployment](tx, e.Node)
	if err != nil {
		return catalog.Change{}, err
	}
	next, err := successor(stored, e, tx)
	if err != nil {
		return catalog.Change{}, err
	}
	if e.Cause == wire.CausedByApply {
		next.AppliedDigest = deployment.SpecDigest(s.store.Keyring(), next.Spec)
	}
	change := catalog.Change{Ref: next.Ref(), Action: catalog.Created}
	if stored != nil {
		if notes, repeats := repeatsStored(tx, stored, next, e); repeats {
			change.Action = catalog.Unchanged
			change.Notes = notes
			return change, nil
		}
		if !e.Interrupt {
			if err := s.nodes.refuseIfBusy(ctx, stored); err != nil {
				return change, err
			}
		}
		change.Action = catalog.Updated
		change.Notes = s.effects(stored.Spec, next.Spec, e)
	}
	if _, err := images.Locate(tx, next.Spec.Controller.Image, next.Spec.Controller.RegistryID()); err != nil {
		return change, err
	}
	next.Generation++
	next.Rebuild = e.Rebuild
	tx.BumpGuard(deployment.Table)
	tx.Put(next)
	deployment.AddRevision(ctx, tx, next, e.Cause)
	change.NeedsTwo = images.NeedsTwo(tx)
	err = catalog.Describe(&change, stored.Manifest(), next.Manifest())
	return change, err
}

// successor returns the stored deployment, which may be nil, with the edit's spec.
func successor(stored *deployment.Deployment, e edit, tx *store.Tx) (*deployment.Deployment, error) {
	next := deployment.Deployment{
		Row:          store.Row{ID: e.Node},
		UUID:         uuid.NewString(),
		Namespace:    e.Manifest.Metadata.Namespace,
		Name:         e.Manifest.Metadata.Name,
		DesiredState: wire.DesiredRunning,
		Created:      tx.Now,
	}
	switch {
	case stored == nil:
	case stored.DesiredState == wire.DesiredDeleted:
		return nil, fault.New(fault.Conflict,
			"node %s is still deleting %s; holdfast controlplane get says what it waits for", e.Node, stored.Ref())
	case stored.Ref() != next.Ref():
		return nil, fault.New(fault.Conflict, "node %s runs %s, whose name and namespace cannot change; "+
			"keep them, or first remove it and its data with holdfast controlplane delete", e.Node, stored.Ref())
	default:
		next = *stored
	}
	next.Spec = e.Manifest.Spec
	return &next, nil
}

// repeatsStored reports whether an edit asks for nothing new. A pipeline applies its file at
// every commit, and that must undo neither a rollback nor an update that the Controller made.
func repeatsStored(tx *store.Tx, stored, next *deployment.Deployment, e edit) (notes []string, repeats bool) {
	switch {
	case e.Force || e.Rebuild:
		return nil, false
	case manifest.Equal(&stored.Spec, &next.Spec):
		if next.AppliedDigest != stored.AppliedDigest {
			tx.Put(next) // the file has caught up with a rollback
		}
		return nil, true
	case e.Cause == wire.CausedByApply && next.AppliedDigest == stored.AppliedDigest:
		return []string{fmt.Sprintf("This file was applied before, and generation %d, with the image %s, "+
			"has replaced it since. "+
			"holdfast controlplane history shows how; --force applies the file again.", stored.Generation,
			stored.Spec.Controller.Image)}, true
	}
	return nil, false
}

func (s *Manifests) effects(before, after spec.Spec, e edit) []string {
	keys := s.store.Keyring()
	sameContainer := deployment.SpecDigest(keys,
		before.ForContainer()) == deployment.SpecDigest(keys, after.ForContainer())
	if sameContainer && !e.Rebuild {
		return nil
	}
	notes := []string{
		"The Controller is down while its container is replaced. If the new one never answers, the old one comes back, " +
			"with the volumes as they were.",
	}
	if e.Cause == wire.CausedByRollback {
		notes = append(notes,
			fmt.Sprintf("This brings back the manifest of generation %d, and not its data: the volumes stay as they are now.",
				e.From))
	}
	if before.HasExternalDatabase() || after.HasExternalDatabase() {
		notes = append(notes, spec.ExternalDatabaseNote)
	}
	return notes
}

// Order is what the Controller wants of its own container. Its zero fields ask for nothing.
type Order struct {
	UUID     string `json:"uuid"`
	Image    string `json:"image,omitempty"`
	Registry int    `json:"registry,omitempty"`
	Rebuild  bool   `json:"rebuild,omitempty"`
	// Generation is the deployment's when the order was heard. A later one, which may be the order's own doing, makes
	// it void.
	Generation int64 `json:"generation"`
}

// Merge makes an order the next generation of this node's manifest.
func (s *Manifests) Merge(ctx context.Context, order Order) error {
	if err := identity.Require(ctx, identity.Admin, "act for the node as an agent"); err != nil {
		return err
	}
	if order.Image != "" && !images.IsName(order.Image) {
		return fault.New(fault.InvalidArgument, "%q is not the name of an image", order.Image)
	}
	return s.store.Update(ctx, func(tx *store.Tx) error {
		d, err := store.Get[deployment.Deployment](tx, s.nodes.node)
		if d == nil || d.UUID != order.UUID || d.Generation > order.Generation {
			return err
		}
		wanted := d.Manifest()
		controller := &wanted.Spec.Controller
		controller.Image = cmp.Or(order.Image, controller.Image)
		if order.Registry != 0 && order.Registry != controller.RegistryID() {
			controller.Registry = &order.Registry
		}
		change, err := s.stage(ctx, tx,
			edit{Node: s.nodes.node, Cause: wire.CausedByController, Manifest: wanted, Rebuild: order.Rebuild})
		switch {
		case err != nil || change.Action == catalog.Unchanged:
			return err
		case change.NeedsTwo != "":
			return fault.New(fault.Refused, "it takes two people, as %s; apply the manifest with the image %s, and --force",
				change.NeedsTwo, controller.Image)
		}
		audit.Write(ctx, tx,
			audit.Event{Action: "update", Object: change.String(), Detail: "The Controller asked for it.", Diff: change.Diff})
		return nil
	})
}
