package app

import (
	"holdfast/backend/catalog"
	"holdfast/backend/controlplane"
	"holdfast/backend/reconcile"
)

func (n *Node) wireControlPlane(queue *reconcile.Queue) (err error) {
	config := controlplane.Config{Node: n.Node, DataDir: n.DataDir, DockerHost: n.DockerHost, Catalog: n.services.Catalog}
	if n.services.ControlPlane, err = controlplane.New(config, n.store, queue, n.Logger); err != nil {
		return err
	}
	n.onClose(func() error { n.services.ControlPlane.Close(); return nil })
	n.services.Catalog.AddApplier(n.services.ControlPlane)
	n.services.Catalog.AddKinds(n.services.ControlPlane.CatalogKind())
	n.services.Catalog.AddFinder(catalog.NameFinder(n.services.ControlPlane.CatalogKind()))
	return nil
}
