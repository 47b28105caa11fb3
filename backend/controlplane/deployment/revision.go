package deployment

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// revisionsKept is how many generations of a deployment can be rolled back to.
const revisionsKept = 20

// Revision is a deployment's spec at one generation.
type Revision struct {
	store.Row
	store.Sealed
	UUID       string
	Generation int64
	Spec       spec.Spec `json:"spec" gorm:"serializer:json"`
	Cause      wire.RevisionCause
	Author     string
	Created    time.Time
}

// TableName implements store.Model.
func (Revision) TableName() string { return "control_plane_revisions" }

func revisionRow(uuid string, generation int64) store.Row {
	return store.Row{ID: fmt.Sprintf("%s/%d", uuid, generation)}
}

// AddRevision stores a deployment's present spec, and removes the revision that is then too old.
func AddRevision(ctx context.Context, tx *store.Tx, d *Deployment, cause wire.RevisionCause) {
	tx.Put(&Revision{
		Row: revisionRow(d.UUID, d.Generation), UUID: d.UUID, Generation: d.Generation,
		Spec: d.Spec, Cause: cause, Author: identity.From(ctx).Name, Created: tx.Now,
	})
	removeRevision(tx, d.UUID, d.Generation-revisionsKept)
}

// RevisionsOf returns a deployment's revisions, newest first.
func RevisionsOf(r store.Reader, d *Deployment) ([]*Revision, error) {
	all, err := store.Select[Revision](r, store.Match{"uuid": d.UUID})
	slices.SortFunc(all, func(a, b *Revision) int { return cmp.Compare(b.Generation, a.Generation) })
	return all, err
}

// RevisionAt returns the revision of a generation, or an error that says that there is none.
func RevisionAt(r store.Reader, d *Deployment, generation int64) (found *Revision, err error) {
	if d != nil {
		found, err = store.Get[Revision](r, revisionRow(d.UUID, generation).ID)
	}
	if found == nil && err == nil {
		err = fault.New(fault.NotFound, "there is no generation %d; holdfast controlplane history lists the last %d",
			generation, revisionsKept)
	}
	return found, err
}

// Forget removes a deployment with its revisions.
func Forget(tx *store.Tx, d *Deployment) error {
	revisions, err := RevisionsOf(tx, d)
	for _, r := range revisions {
		removeRevision(tx, d.UUID, r.Generation)
	}
	tx.Delete(&Deployment{Row: store.Row{ID: d.ID}})
	return err
}

// ErrProvisioned refuses to delete the ControlPlane of a node that is an ioFog agent.
func ErrProvisioned(node string) error {
	return fault.New(fault.Forbidden,
		"node %s is provisioned, so its ControlPlane cannot be deleted; run holdfast deprovision there first", node)
}
