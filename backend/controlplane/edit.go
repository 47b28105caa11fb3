package controlplane

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/controlplane/spec"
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
	Pin      deployment.Pin
	// Notes are what the user should know of, beside the effects of any edit.
	Notes []string
	// Standing may be nil. RestsOnStanding refuses the edit if the deployment has changed since that was read.
	Standing        *standing
	RestsOnStanding bool
	// ByHand compares the manifest with the stored one alone, and not with the file that was last applied.
	ByHand bool
	// Force makes a new generation even of the same spec.
	Force bool
	// Interrupt abandons an update that is under way, where otherwise the edit is refused.
	Interrupt bool
	// Rebuild has the image pulled and the container replaced, whatever the spec.
	Rebuild bool
}

// stage is the one way in which a deployment's manifest changes: an apply by any
// route, a command, or a request of the Controller. The caller writes the audit record.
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
		change.Notes = append(s.effects(stored.Spec, next.Spec, e), e.Notes...)
	}
	if e.RestsOnStanding {
		if err := e.Standing.holds(stored); err != nil {
			return change, err
		}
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
	if change.NeedsTwo != "" && store.FormatOf(tx) >= deployment.PinFormat {
		e.Pin.Image = cmp.Or(e.Pin.Image, deployment.NoImage)
	}
	deployment.AddPin(tx, next, e.Pin)
	err = catalog.Describe(&change, stored.Manifest(), next.Manifest())
	describePin(&change, e)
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
	case e.Cause == wire.CausedByApply && !e.ByHand && next.AppliedDigest == stored.AppliedDigest:
		return []string{fmt.Sprintf("This file was applied before, and generation %d, with the image %s, "+
			"has replaced it since. "+
			"holdfast controlplane history shows how; --force applies the file again.", stored.Generation,
			stored.Spec.Controller.Image)}, true
	}
	return nil, false
}

// effects says what an edit does to the container that is serving.
func (s *Manifests) effects(stored, after spec.Spec, e edit) []string {
	before, otherImage := stored, false
	if e.Standing != nil {
		before, otherImage = e.Standing.live(), e.Standing.runsOtherThan(e.Pin.Image)
	}
	keys := s.store.Keyring()
	sameSpec := deployment.SpecDigest(keys, before.ForContainer()) == deployment.SpecDigest(keys, after.ForContainer())
	if sameSpec && !otherImage && !e.Rebuild && e.Pin.Backup == "" {
		return nil
	}
	notes := []string{
		"The Controller is down while its container is replaced. If the new one never answers, the old one comes back, " +
			"with the volumes as they were.",
	}
	if before.HasExternalDatabase() || after.HasExternalDatabase() {
		notes = append(notes, spec.ExternalDatabaseNote)
	}
	return notes
}

// describePin puts the image into the change, so that an approval is of that image and no other.
func describePin(change *catalog.Change, e edit) {
	name, pin := e.Manifest.Spec.Controller.Image, e.Pin.Image
	switch {
	case pin == deployment.NoImage:
		change.Notes = append(change.Notes, fmt.Sprintf("Node %s cannot tell what %s stands for, so this starts no "+
			"container. Once the node has the image or can reach its registry, apply again with --force.", e.Node, name))
	case pin != "" && (change.NeedsTwo != "" || e.Cause == wire.CausedByPull):
		change.Notes = append(change.Notes, fmt.Sprintf("The image is %s, wherever the name %s may go.", pin, name))
	}
	if change.Diff == "" && e.Standing != nil && e.Standing.runsOtherThan(pin) {
		change.Diff = manifest.DiffText("image: "+e.Standing.seen.Serving().ImageID+"\n", "image: "+pin+"\n")
	}
}
