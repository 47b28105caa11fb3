package app

import (
	"context"
	"path/filepath"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/failover"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/aws"
	drivercontrolplane "holdfast/backend/failover/driver/controlplane"
	"holdfast/backend/failover/driver/dns"
	"holdfast/backend/failover/driver/docker"
	"holdfast/backend/failover/driver/external"
	"holdfast/backend/failover/driver/fenceagent"
	"holdfast/backend/failover/driver/haproxy"
	"holdfast/backend/failover/driver/http"
	"holdfast/backend/failover/driver/ipmi"
	"holdfast/backend/failover/driver/libvirt"
	"holdfast/backend/failover/driver/nftables"
	"holdfast/backend/failover/driver/ocf"
	"holdfast/backend/failover/driver/postgresql"
	"holdfast/backend/failover/driver/redfish"
	"holdfast/backend/failover/driver/vip"
)

// controllerTypes has one line for each folder in backend/failover/driver.
func (n *Node) controllerTypes(firewall *nftables.Keeper, addresses *vip.Keeper) []driver.Type {
	return []driver.Type{
		aws.Type,
		n.ControlPlaneType(),
		dns.Type,
		docker.Type,
		external.Type,
		fenceagent.Type,
		haproxy.Type,
		http.Type,
		ipmi.Type,
		libvirt.Type,
		nftables.Type(firewall),
		ocf.Type(ocf.Config{Root: n.OCFRoot, Folder: filepath.Join(n.DataDir, "ocf")}),
		postgresql.Type,
		redfish.Type,
		vip.Type(addresses),
	}
}

// ControlPlaneType returns the controller type that acts on this node's own ControlPlane.
func (n *Node) ControlPlaneType() driver.Type {
	return drivercontrolplane.Type(n.services.ControlPlane.Protected)
}

// wireFailover returns the tasks that keep this node's fences, VIPs and database servers as they should be.
func (n *Node) wireFailover(queue *reconcile.Queue) (keepers []func(context.Context)) {
	s := &n.services
	firewall := nftables.NewKeeper(nftables.Config{
		Folder: filepath.Join(n.DataDir, "firewall"), ClusterPorts: n.cluster.Ports, Logger: n.Logger,
		Bindings: func(ctx context.Context) ([]driver.Bound, error) {
			return s.Failover.Hosts.Bindings(ctx, nftables.Name)
		},
	})
	addresses := vip.NewKeeper(vip.Config{
		Grace: n.Cluster.ShutdownGrace, Logger: n.Logger,
		Bindings: func(ctx context.Context) ([]driver.Bound, error) { return s.Failover.Hosts.Bindings(ctx, vip.Name) },
	})
	s.Failover = failover.NewService(failover.Config{
		Store: n.store, Cluster: n.cluster, Queue: queue, Catalog: s.Catalog, Approvals: s.Approvals,
		Auth: s.Auth, Secrets: s.Secrets, Trail: s.Audit, Admission: s.Admission, Logger: n.Logger,
		Types: n.controllerTypes(firewall, addresses), Automatic: n.AutomaticFailover,
		File: n.ConfigFile, FenceAgents: n.FenceAgents, Firewall: firewall,
		ReserveAddresses: s.IPAM.Addresses.ReserveForPlan,
		FindHosts:        findHosts,
		Protected:        failover.Protected{Type: drivercontrolplane.Name, IsOn: hasControlPlane},
		UrgentAlert:      func(ctx context.Context, event audit.Event) { s.Webhooks.SendUrgentAlert(ctx, event) },
	})
	n.onClose(func() error { s.Failover.Close(); return nil })
	return []func(context.Context){firewall.Run, addresses.Run, s.Failover.Databases.Keeper.Run}
}

// Reload reads the configuration file again.
func (n *Node) Reload() { n.services.Failover.File.Reload() }
