package controlplane

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"holdfast/backend/base/fault"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Kinds returns what the service brings to the catalog.
func (s *Service) Kinds() catalog.Group {
	kind := spec.Resource.Kind
	kind.StoredIn = deployment.Table
	kind.PerNode = true
	kind.Columns = []string{"NODE", "STATE", "IMAGE", "RESTARTS", "ERROR"}
	kind.List = s.Manifests.items
	kind.Delete = s.Manifests.markDeleted
	return catalog.Group{Kinds: []catalog.Kind{kind}, Applier: s.Manifests, Finder: catalog.NameFinder(kind)}
}

func (s *Manifests) items(ctx context.Context, namespace, name string) ([]catalog.Item, error) {
	deployments, err := store.Select[deployment.Deployment](s.store.Reader(ctx), nil)
	if err != nil {
		return nil, err
	}
	var items []catalog.Item
	for _, d := range deployments {
		if namespace != "" && namespace != d.Namespace || name != "" && name != d.Name {
			continue
		}
		status, err := s.nodes.status(ctx, d)
		if err != nil {
			return nil, err
		}
		object := d.Manifest()
		object.Metadata.UID = d.UUID
		object.Metadata.Generation = d.Generation
		object.Metadata.CreationTimestamp = d.Created
		object.Status = &status
		items = append(items, catalog.Item{
			Namespace: d.Namespace,
			Name:      d.Name,
			Cells: []string{
				d.ID, string(status.RuntimeState), status.Image, strconv.Itoa(status.RestartCount), status.LastError,
			},
			Object:   object,
			Node:     d.ID,
			Declared: d.Manifest(),
		})
	}
	return items, nil
}

// markDeleted is the user's half of a delete.
func (s *Manifests) markDeleted(ctx context.Context, tx *store.Tx, ref catalog.Ref) (catalog.Change, error) {
	named, err := store.Select[deployment.Deployment](tx, store.Match{"namespace": ref.Namespace, "name": ref.Name})
	named = slices.DeleteFunc(named, func(d *deployment.Deployment) bool { return ref.Node != "" && d.ID != ref.Node })
	switch {
	case err != nil:
		return catalog.Change{}, err
	case len(named) == 0:
		return catalog.Change{}, catalog.NotFound(ref)
	case len(named) > 1:
		return catalog.Change{}, fault.New(fault.Conflict, "%d nodes have a %s; use holdfast controlplane delete --node",
			len(named), ref)
	}
	d := named[0]
	change := catalog.Change{Ref: d.Ref(), Action: catalog.Deleted, NeedsTwo: images.NeedsTwo(tx)}
	if _, err := s.nodes.resolveNode(ctx, d.ID); fault.Is(err, fault.NotFound) {
		change.Notes = []string{"Node " + d.ID + " has left the cluster, so its container and volumes stay where they are."}
		return change, deployment.Forget(tx, d)
	}
	if told, err := s.nodes.reportOn(ctx, d); err != nil || told.Provisioned {
		return change, cmp.Or(err, deployment.ErrProvisioned(d.ID))
	}
	d.DesiredState = wire.DesiredDeleted
	tx.Put(d)
	change.Notes = []string{"Node " + d.ID + " removes the container, with its database and log volumes."}
	return change, nil
}
