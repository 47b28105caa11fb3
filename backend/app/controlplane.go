package app

import (
	"holdfast/backend/controlplane"
	"holdfast/backend/reconcile"
)

func (n *Node) wireControlPlane(p *parts, queue *reconcile.Queue) (err error) {
	config := controlplane.Config{Node: n.Node, DataDir: n.DataDir, DockerHost: n.DockerHost}
	if p.controlPlane, err = controlplane.New(config, n.store, queue, n.Logger); err != nil {
		return err
	}
	n.onClose(func() error { p.controlPlane.Close(); return nil })
	p.catalog.AddApplier(p.controlPlane)
	p.catalog.AddKinds(p.controlPlane.CatalogKind())
	return nil
}
