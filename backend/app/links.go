package app

import (
	"context"

	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/review"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// This file joins the three domains, none of which imports another.

// leaseForControlPlane is the gate of this node's ControlPlane.
func (n *Node) leaseForControlPlane(ctx context.Context) (plan string, err error) {
	plan, site, err := n.services.Failover.Hosts.Protector(ctx)
	if plan != "" && err == nil {
		_, err = n.services.Failover.Leases.GrantTo(ctx, plan, site)
	}
	return plan, err
}

// hasControlPlane leaves out a node that was removed, which can start nothing.
func hasControlPlane(tx *store.Tx, node string) bool {
	deployed, err := store.Version(tx, deployment.Table, node)
	tx.Fail(err)
	member, err := store.Version(tx, cluster.NodesTable, node)
	tx.Fail(err)
	return deployed > 0 && member > 0
}

// findHosts matches a name as review.ActiveRoles does.
func findHosts(r store.Reader, name string) (ids []string, err error) {
	err = r.DB().Table(state.HostsTable).Where("id = ? OR name = ?", name, name).Order("id").Pluck("id", &ids).Error
	return ids, err
}

func (n *Node) hostRoles(ctx context.Context) (review.ActiveRoles, error) {
	instances, err := n.services.Failover.Hosts.ActiveInstances(ctx)
	roles := review.ActiveRoles{}
	for _, active := range instances {
		for _, host := range active.Hosts {
			roles[host] = append(roles[host], wire.ActiveRole{Plan: active.Plan, Site: active.Site, Standby: active.Standby})
		}
	}
	return roles, err
}
