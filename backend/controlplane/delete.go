package controlplane

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"holdfast/backend/catalog"
	"holdfast/backend/fault"
	"holdfast/backend/identity"
	"holdfast/backend/store"
)

// markDeleted is the user's half of a delete.
func (s *Service) markDeleted(_ context.Context, tx *store.Tx, ref catalog.Ref) (catalog.Change, error) {
	named, err := store.Select[deployment](tx, store.Match{"namespace": ref.Namespace, "name": ref.Name})
	named = slices.DeleteFunc(named, func(d *deployment) bool { return ref.Node != "" && d.ID != ref.Node })
	switch {
	case err != nil:
		return catalog.Change{}, err
	case len(named) == 0:
		return catalog.Change{}, catalog.NotFound(ref)
	case len(named) > 1:
		return catalog.Change{}, fault.New(fault.Conflict, "%d nodes have a %s; use holdfast controlplane delete --node", len(named), ref)
	}
	return stageDelete(tx, named[0]), nil
}

func stageDelete(tx *store.Tx, d *deployment) catalog.Change {
	d.DesiredState = DesiredDeleted
	d.Generation++
	tx.Put(d)
	return catalog.Change{
		Ref:      d.ref(),
		Action:   catalog.Deleted,
		Notes:    []string{"Node " + d.ID + " removes the container, with its database and log volumes."},
		NeedsTwo: needsTwo(tx),
	}
}

// Deletion is the answer to a delete.
type Deletion struct {
	// Remaining is the ControlPlane, if its node has not removed all of it yet.
	Remaining *ControlPlane `json:"remaining,omitempty"`
	// Approval is the request that the delete waits for, if it takes two people.
	Approval string `json:"approval,omitempty"`
}

// Delete removes a node's ControlPlane, with its volumes. It waits a short while for the node to finish.
func (s *Service) Delete(ctx context.Context, node, reason string) (*Deletion, error) {
	if err := identity.Require(ctx, identity.Operator, "delete the control plane"); err != nil {
		return nil, err
	}
	node, err := s.resolveNode(ctx, node)
	if err != nil {
		return nil, err
	}
	d, err := deploymentOf(s.store.Reader(ctx), node)
	if err != nil {
		return nil, err
	}
	change, err := s.catalog.Delete(ctx, d.ref(), reason)
	if err != nil || change.Approval != "" {
		return &Deletion{Approval: change.Approval}, err
	}
	s.lookAgain(ctx)
	left, err := store.Get[deployment](s.store.Reader(ctx), node)
	if left == nil || left.DesiredState != DesiredDeleted {
		return &Deletion{}, err
	}
	remaining, err := s.present(ctx, left)
	return &Deletion{Remaining: remaining}, err
}

// remove is the node's half. The stored deployment goes last, so a delete that is cut short resumes.
func (r *reconciler) remove(ctx context.Context, d *deployment) error {
	volumes := d.id().volumes(r.dataDir)
	found, err := r.engine.Find(ctx, d.id().labels())
	// Volumes are made before any container. Without them there is none, and no need for an engine.
	if _, absent := os.Stat(string(volumes)); engineIsAway(err) && errors.Is(absent, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return err
	}
	if err := r.discard(ctx, found); err != nil {
		return err
	}
	if err := r.engine.RemoveVolumes(ctx, volumes); err != nil {
		return err
	}
	r.rest()
	if err := r.store.Local(ctx).Delete(&observation{UUID: d.UUID}).Error; err != nil {
		return err
	}
	return r.store.Update(ctx, func(tx *store.Tx) error {
		tx.Delete(d)
		return nil
	})
}
