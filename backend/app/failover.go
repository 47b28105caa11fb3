package app

import (
	"holdfast/backend/catalog"
	"holdfast/backend/driver"
	"holdfast/backend/driver/external"
	"holdfast/backend/failover"
	"holdfast/backend/reconcile"
)

// controllerTypes has one line for each folder in backend/driver.
var controllerTypes = []driver.Type{
	external.Type,
}

func (n *Node) wireFailover(queue *reconcile.Queue) {
	n.services.Failover = failover.NewService(failover.Config{Store: n.store, Cluster: n.cluster, Queue: queue, Logger: n.Logger, Types: controllerTypes, Secrets: n.services.Secrets})
	n.services.Catalog.AddApplier(n.services.Failover.Applier())
	n.services.Catalog.AddKinds(n.services.Failover.Kinds()...)
	n.services.Catalog.AddFinder(catalog.NameFinder(n.services.Failover.Kinds()...))
	n.onClose(func() error { n.services.Failover.Wait(); return nil })
}
