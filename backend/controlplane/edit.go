package controlplane

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// Cause is what brought a change of the manifest about.
type Cause string

// The causes.
const (
	ByApply    Cause = "apply"
	ByRollback Cause = "rollback"
	// ByController is a new image, a new registry or a rebuild that the Controller asked for.
	ByController Cause = "controller"
)

// edit is a change to what a node is to run.
type edit struct {
	Node  string
	Cause Cause
	// Manifest holds no masks.
	Manifest *Manifest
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
// route, a rollback, or a wish of the Controller. The caller writes the audit record.
func (s *Service) stage(ctx context.Context, tx *store.Tx, e edit) (catalog.Change, error) {
	stored, err := store.Get[deployment](tx, e.Node)
	if err != nil {
		return catalog.Change{}, err
	}
	next, err := successor(stored, e, tx)
	if err != nil {
		return catalog.Change{}, err
	}
	if e.Cause == ByApply {
		next.AppliedDigest = s.digest(next.Spec)
	}
	change := catalog.Change{Ref: next.ref(), Action: catalog.Created}
	if stored != nil {
		if notes, repeats := repeatsStored(tx, stored, next, e); repeats {
			change.Action, change.Notes = catalog.Unchanged, notes
			return change, nil
		}
		if !e.Interrupt {
			if err := s.refuseIfBusy(ctx, stored); err != nil {
				return change, err
			}
		}
		change.Action, change.Notes = catalog.Updated, s.effects(stored.Spec, next.Spec, e)
	}
	if _, err := images.Locate(tx, next.Spec.Controller.Image, next.Spec.Controller.registry()); err != nil {
		return change, err
	}
	next.Generation++
	next.Rebuild = e.Rebuild
	tx.BumpGuard(Table)
	tx.Put(next)
	addRevision(ctx, tx, next, e.Cause)
	change.NeedsTwo = images.NeedsTwo(tx)
	change.Diff, err = manifest.Diff(stored.manifest(), next.manifest())
	return change, err
}

// successor returns the stored deployment, which may be nil, with the edit's spec.
func successor(stored *deployment, e edit, tx *store.Tx) (*deployment, error) {
	next := deployment{
		Row:          store.Row{ID: e.Node},
		UUID:         uuid.NewString(),
		Namespace:    e.Manifest.Metadata.Namespace,
		Name:         e.Manifest.Metadata.Name,
		DesiredState: DesiredRunning,
		Created:      tx.Now,
	}
	switch {
	case stored == nil:
	case stored.DesiredState == DesiredDeleted:
		return nil, fault.New(fault.Conflict, "node %s is still deleting %s; holdfast controlplane get says what it waits for", e.Node, stored.ref())
	case stored.ref() != next.ref():
		return nil, fault.New(fault.Conflict, "node %s runs %s, whose name and namespace cannot change; "+
			"keep them, or first remove it and its data with holdfast controlplane delete", e.Node, stored.ref())
	default:
		next = *stored
	}
	next.Spec = e.Manifest.Spec
	return &next, nil
}

// repeatsStored reports whether an edit asks for nothing new. A pipeline applies its file at
// every commit, and that must undo neither a rollback nor an update that the Controller made.
func repeatsStored(tx *store.Tx, stored, next *deployment, e edit) (notes []string, repeats bool) {
	switch {
	case e.Force || e.Rebuild:
		return nil, false
	case manifest.Equal(&stored.Spec, &next.Spec):
		if next.AppliedDigest != stored.AppliedDigest {
			tx.Put(next) // the file has caught up with a rollback
		}
		return nil, true
	case e.Cause == ByApply && next.AppliedDigest == stored.AppliedDigest:
		return []string{fmt.Sprintf("This file was applied before, and generation %d, with the image %s, has replaced it since. "+
			"holdfast controlplane history shows how; --force applies the file again.", stored.Generation, stored.Spec.Controller.Image)}, true
	}
	return nil, false
}

func (s *Service) effects(before, after Spec, e edit) []string {
	if s.digest(before.forContainer()) == s.digest(after.forContainer()) && !e.Rebuild {
		return nil
	}
	notes := []string{"The Controller is down while its container is replaced. If the new one never answers, the old one comes back, with the volumes as they were."}
	if e.Cause == ByRollback {
		notes = append(notes, fmt.Sprintf("This brings back the manifest of generation %d, and not its data: the volumes stay as they are now.", e.From))
	}
	if before.hasExternalDatabase() || after.hasExternalDatabase() {
		notes = append(notes, externalDatabaseNote)
	}
	return notes
}

const externalDatabaseNote = "No rollback can undo what a Controller has changed in the external database."

func (s Spec) hasExternalDatabase() bool {
	provider := strings.ToLower(strings.TrimSpace(s.Database.Provider))
	return provider != "" && provider != "sqlite"
}

func (s *Service) refuseIfBusy(ctx context.Context, d *deployment) error {
	told, err := s.reportOn(ctx, d)
	if err == nil && told.Silence == "" && told.Seen.busy(d) {
		err = fault.New(fault.ApplyInProgress, "node %s is still bringing up generation %d; "+
			"wait for that, or abandon it with holdfast apply --force or holdfast controlplane rollback", d.ID, d.Generation)
	}
	return err
}
