package app

import (
	"context"
	"net/http"
	"net/url"

	"holdfast/backend/access/auth"
	"holdfast/backend/access/credential"
	"holdfast/backend/access/policy"
	"holdfast/backend/access/team"
	"holdfast/backend/access/webhook"
	"holdfast/backend/api"
	"holdfast/backend/api/rest"
	"holdfast/backend/base/datadir"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/admission"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/state"
	"holdfast/backend/ipam"
	"holdfast/backend/ipam/rollout"
	"holdfast/backend/ops/monitor"
	"holdfast/graph"
	"holdfast/web"
)

// wire joins the node's services, and returns the tasks that run, as identity.System, until it stops.
func (n *Node) wire() (background []func(context.Context), err error) {
	queue := reconcile.NewQueue(n.Logger)
	s := &n.services
	*s = api.Services{Store: n.store, Cluster: n.cluster, Audit: audit.NewTrail(n.store, queue, n.Logger)}
	s.Admission = admission.NewLimiter()
	s.Approvals = approval.NewService(approval.Config{Store: n.store, Rules: policy.Rules, Current: auth.Current})
	s.Catalog = catalog.New(n.store, s.Approvals)
	s.Auth = auth.NewService(auth.Config{
		Store: n.store, Trail: s.Audit, Queue: queue, Provider: n.access.provider,
		Recheck: n.OIDC.Recheck, IsLeader: n.cluster.IsLeader,
	})
	s.Teams = team.NewService(n.store)
	s.Secrets = credential.NewService(credential.Config{
		Node: n.Node, Store: n.store, Trail: s.Audit, Queue: queue, Folder: n.Secrets.Folder, Vault: n.access.vault,
	})

	if err := n.wireControlPlane(queue); err != nil {
		return nil, err
	}
	s.IPAM = ipam.NewService(ipam.Config{
		Store:       n.store,
		Approvals:   s.Approvals,
		Auth:        s.Auth,
		Catalog:     s.Catalog,
		Queue:       queue,
		IsLeader:    n.cluster.IsLeader,
		Version:     Version(),
		Limiter:     s.Admission,
		ActiveRoles: n.hostRoles,
		ReadSecret:  s.Secrets.ReadValue,
		RoleTables:  []string{state.PlansTable, state.StatusesTable, state.ControllersTable},
	})
	// After IPAM, so that an apply's Subnets are staged before its plans take addresses.
	background = append(background, n.wireFailover(queue)...)

	s.Policy = policy.NewService(n.store, n.access.provider != nil)
	s.Webhooks = webhook.NewService(webhook.Config{
		Store:      n.store,
		Queue:      queue,
		PublicURL:  n.PublicURL,
		Conditions: conditions(s),
		IsLeader:   n.cluster.IsLeader,
	})
	s.Catalog.Register(kinds(s)...)
	n.wireBackups(queue)
	s.Monitor = &monitor.Monitor{
		Version:      Version(),
		Dir:          datadir.Dir(n.DataDir),
		ServesTLS:    n.Web.CertFile != "",
		Logger:       n.Logger,
		Store:        n.store,
		Cluster:      n.cluster,
		Approvals:    s.Approvals,
		Backups:      s.Backups,
		ControlPlane: s.ControlPlane,
		Failover:     s.Failover,
		IPAM:         s.IPAM,
	}
	n.onLeader(queue, "expiry", s.Approvals.Expire, approval.Table)
	n.onLeader(queue, "retention", s.Policy.Retain(auth.TrimVisitors(), rollout.Trim), policy.Table)
	n.onLeader(queue, "lapses", s.Approvals.Lapse, auth.UsersTable, auth.MembershipsTable, team.Table)

	background = append(background, queue.Run)
	if n.access.provider != nil {
		background = append(background, n.checkProvider)
	}
	return background, nil
}

// onLeader runs a pass on the leader, whenever a table changes and at each resync.
func (n *Node) onLeader(
	queue *reconcile.Queue, name string, pass func(context.Context) (reconcile.Result, error), tables ...string,
) {
	task := queue.RegisterTask(name, n.cluster.IsLeader, pass)
	n.store.Watch(func(store.Change) { task.Wake() }, tables...)
}

// routes returns the node's HTTP handler. Its streams end when closing is closed.
func (n *Node) routes(closing <-chan struct{}) (http.Handler, error) {
	publicURL, err := url.Parse(n.PublicURL)
	if err != nil {
		return nil, err
	}
	return rest.NewHandler(rest.Config{
		Services:       n.services,
		Version:        Version(),
		PublicURL:      publicURL,
		TrustedProxies: n.access.proxies,
		Logger:         n.Logger,
		Console:        web.Console(),
		GraphQL:        graph.NewHandler(graph.Config{Services: n.services, Logger: n.Logger, Closing: closing}),
	})
}
