package app

import (
	"context"

	drivercontrolplane "holdfast/backend/driver/controlplane"
	"holdfast/backend/ipam"
)

// This file joins the three domains, none of which imports another.

// leaseForControlPlane is the gate of this node's ControlPlane.
func (n *Node) leaseForControlPlane(ctx context.Context) (plan string, err error) {
	plan, site, err := n.services.Failover.Protector(ctx, drivercontrolplane.Name)
	if plan != "" && err == nil {
		_, err = n.services.Failover.LeaseFor(ctx, plan, site)
	}
	return plan, err
}

func (n *Node) hostDuties(ctx context.Context) (ipam.Duties, error) {
	instances, err := n.services.Failover.ActiveInstances(ctx)
	duties := ipam.Duties{}
	for _, active := range instances {
		for _, host := range active.Hosts {
			duties[host] = append(duties[host], ipam.Duty{Plan: active.Plan, Site: active.Site, Standby: active.Standby})
		}
	}
	return duties, err
}
