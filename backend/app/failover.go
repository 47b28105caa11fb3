package app

import (
	"holdfast/backend/driver"
	"holdfast/backend/driver/external"
	"holdfast/backend/failover"
	"holdfast/backend/reconcile"
)

// controllerTypes has one line for each folder in backend/driver.
var controllerTypes = []driver.Type{
	external.Type,
}

func (n *Node) wireFailover(p *parts, queue *reconcile.Queue) {
	p.failover = failover.NewService(failover.Config{Store: n.store, Cluster: n.cluster, Queue: queue, Logger: n.Logger, Types: controllerTypes})
	p.catalog.AddApplier(p.failover.Applier())
	p.catalog.AddKinds(p.failover.Kinds()...)
	n.onClose(func() error { p.failover.Wait(); return nil })
}
