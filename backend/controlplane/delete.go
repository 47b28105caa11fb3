package controlplane

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/controlplane/engine"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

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
	d, err := s.find(ctx, node)
	if err != nil {
		return nil, err
	}
	change, err := s.config.Catalog.Delete(ctx, d.ref(), reason)
	if err != nil || change.Approval != "" {
		return &Deletion{Approval: change.Approval}, err
	}
	s.awaitPass(ctx, d.ID)
	left, err := store.Get[deployment](s.store.Reader(ctx), d.ID)
	if left == nil || left.DesiredState != DesiredDeleted {
		return &Deletion{}, err
	}
	remaining, err := s.present(ctx, left)
	return &Deletion{Remaining: remaining}, err
}

// markDeleted is the user's half of a delete.
func (s *Service) markDeleted(ctx context.Context, tx *store.Tx, ref catalog.Ref) (catalog.Change, error) {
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
	d := named[0]
	change := catalog.Change{Ref: d.ref(), Action: catalog.Deleted, NeedsTwo: images.NeedsTwo(tx)}
	if _, err := s.resolveNode(ctx, d.ID); fault.Is(err, fault.NotFound) {
		change.Notes = []string{"Node " + d.ID + " has left the cluster, so its container and volumes stay where they are."}
		return change, forget(tx, d)
	}
	if told, err := s.reportOn(ctx, d); err != nil || told.Provisioned {
		return change, cmp.Or(err, errProvisioned(d.ID))
	}
	d.DesiredState = DesiredDeleted
	tx.Put(d)
	change.Notes = []string{"Node " + d.ID + " removes the container, with its database and log volumes."}
	return change, nil
}

func errProvisioned(node string) error {
	return fault.New(fault.Forbidden, "node %s is provisioned, so its ControlPlane cannot be deleted; run holdfast deprovision there first", node)
}

func forget(tx *store.Tx, d *deployment) error {
	revisions, err := revisionsOf(tx, d)
	for _, r := range revisions {
		tx.Delete(r)
	}
	tx.Delete(&deployment{Row: store.Row{ID: d.ID}})
	return err
}

// remove is the node's half. The stored deployment goes last, so a delete that is cut short resumes.
func (p *pass) remove(ctx context.Context) error {
	if agent, err := p.config.Agent(ctx); err != nil || agent.Provisioned { // it was out of reach when the delete was taken
		return cmp.Or(err, errProvisioned(p.node))
	}
	volumes := p.volumes()
	found, err := p.engine.Find(ctx, p.id.labels())
	// Volumes are made before any container. Without them there is none, and no need for an engine.
	if _, absent := os.Stat(volumes.Folder); engine.IsAway(err) && errors.Is(absent, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return err
	}
	if err := p.discard(ctx, found); err != nil {
		return err
	}
	if err := p.engine.RemoveVolumes(ctx, volumes); err != nil {
		return err
	}
	p.rest()
	if err := p.store.SaveLocal(ctx, observationRecord, &observation{}); err != nil {
		return err
	}
	return p.store.Update(ctx, func(tx *store.Tx) error { return forget(tx, p.d) })
}
