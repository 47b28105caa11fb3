package app

import (
	"context"
	"net/http"
	"net/url"

	"holdfast/backend/approval"
	"holdfast/backend/audit"
	"holdfast/backend/auth"
	"holdfast/backend/catalog"
	"holdfast/backend/controlplane"
	"holdfast/backend/failover"
	"holdfast/backend/ipam"
	"holdfast/backend/reconcile"
	"holdfast/backend/rest"
	"holdfast/graph"
	"holdfast/web"
)

// parts are a node's services.
type parts struct {
	approvals *approval.Service
	audit     *audit.Trail
	auth      *auth.Service
	catalog   *catalog.Catalog

	controlPlane *controlplane.Service
	ipam         *ipam.Service
	failover     *failover.Service

	// background tasks run, as identity.System, until the node stops.
	background []func(context.Context)
}

func (n *Node) wire() (*parts, error) {
	queue := reconcile.NewQueue(n.Logger)
	p := &parts{
		approvals:  approval.NewService(n.store),
		audit:      audit.NewTrail(n.store, queue, n.Logger),
		catalog:    catalog.New(n.store),
		background: []func(context.Context){queue.Run},
	}
	p.auth = auth.NewService(n.store, p.audit)

	if err := n.wireControlPlane(p, queue); err != nil {
		return nil, err
	}
	n.wireFailover(p, queue)

	p.ipam = ipam.NewService(ipam.Config{
		Store: n.store, Approvals: p.approvals, Catalog: p.catalog, Queue: queue, IsLeader: n.cluster.IsLeader, Version: Version(),
	})

	p.catalog.AddKinds(approvalKind(p.approvals), nodeKind(n.cluster), eventKind(p.audit))
	return p, nil
}

// routes returns the node's HTTP handler. Its streams end when closing is closed.
func (n *Node) routes(p *parts, closing <-chan struct{}) (http.Handler, error) {
	publicURL, err := url.Parse(n.PublicURL)
	if err != nil {
		return nil, err
	}
	return rest.NewHandler(rest.Config{
		Version: Version(), PublicURL: publicURL, Logger: n.Logger, Console: web.Console(),

		Approvals: p.approvals,
		Auth:      p.auth,
		Catalog:   p.catalog,
		Cluster:   n.cluster,
		Failover:  p.failover,

		ControlPlane: p.controlPlane,
		IPAM:         p.ipam,

		GraphQL: graph.NewHandler(graph.Config{
			Logger: n.Logger, Closing: closing, Store: n.store,

			Approvals: p.approvals,
			Audit:     p.audit,
			Catalog:   p.catalog,
			Cluster:   n.cluster,
			Failover:  p.failover,

			ControlPlane: p.controlPlane,
			IPAM:         p.ipam,
		}),
	})
}
