package monitor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/approval"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

var described []*prometheus.Desc

func gauge(name, help string, labels ...string) *prometheus.Desc {
	described = append(described, prometheus.NewDesc("holdfast_"+name, help, labels, nil))
	return described[len(described)-1]
}

var (
	nodeInfo          = gauge("node_info", "Always 1. Its labels describe this node.", "node", "site", "version")
	diskFree          = gauge("disk_free_bytes", "Room on the data folder's disk.")
	diskSize          = gauge("disk_size_bytes", "The size of the data folder's disk.")
	certificateExpiry = gauge("certificate_expiry_timestamp_seconds",
		"When the certificate of the node or the controlplane expires.", "use")
	lastBackup = gauge("last_backup_timestamp_seconds", "When this node last took a backup, or 0.")

	hasQuorum     = gauge("cluster_has_quorum", "1 while this node leads, or hears the leader.")
	isLeader      = gauge("cluster_is_leader", "1 while this node leads.")
	spareVoters   = gauge("cluster_spare_voters", "How many more voters may fail.")
	peerReachable = gauge("cluster_peer_reachable", "1 while a member answers this node.", "peer")
	appliedIndex  = gauge("cluster_applied_index", "The last entry of the log that this node has applied.")
	diverged      = gauge("cluster_diverged", "1 while states differ, or this node keeps its data from before a rebuild.")
	compared      = gauge("cluster_compared_timestamp_seconds", "When this node's state last agreed with others', or 0.")
	clusterFormat = gauge("cluster_format", "The cluster's format.")

	planState     = gauge("plan_state", "1 for the state that a plan is in.", "plan", "state")
	planOwner     = gauge("plan_owner", "1 for the site that owns a plan, and 0 for its others.", "plan", "site")
	planEpoch     = gauge("plan_epoch", "A plan's epoch, which rises with each change of owner.", "plan")
	planDebts     = gauge("plan_debts", "How many of a plan's sites owe a fence.", "plan")
	planAttention = gauge("plan_attention_items", "How many things about a plan need a person.", "plan")
	planReady     = gauge("plan_failover_ready",
		"1 if the latest drill found a site to fail over to. Absent until there is a drill.", "plan")
	controllerFailing = gauge("controller_failing", "1 while a controller fails its revalidation.", "controller")

	hosts            = gauge("hosts", "How many hosts are in a phase. Absent for a phase with none.", "phase")
	subnetCapacity   = gauge("subnet_capacity_addresses", "How many addresses a Subnet can give out.", "subnet")
	subnetFree       = gauge("subnet_free_addresses", "How many of those are free.", "subnet")
	stoppedRollouts  = gauge("rollouts_stopped", "How many rollouts have stopped at a host.")
	pendingApprovals = gauge("approvals_pending", "How many requests wait for a decision.")

	controlPlaneUp = gauge("controlplane_up",
		"1 while this node's Controller runs, or is held back by a plan. Absent if it has none.")
	controlPlaneRestarts = gauge("controlplane_restarts", "How often this node's Controller has been started again.")
	partFailed           = gauge("scrape_failed", "1 if a part of these metrics could not be read.", "part")
)

// scrape is one reading of all gauges.
type scrape struct {
	*Monitor
	ctx context.Context
	out chan<- prometheus.Metric
}

func (s scrape) set(of *prometheus.Desc, value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(of, prometheus.GaugeValue, value, labels...)
}

func (s scrape) flag(of *prometheus.Desc, holds bool, labels ...string) {
	value := 0.0
	if holds {
		value = 1
	}
	s.set(of, value, labels...)
}

// Describe implements prometheus.Collector.
func (m *Monitor) Describe(out chan<- *prometheus.Desc) {
	for _, description := range described {
		out <- description
	}
}

// Collect implements prometheus.Collector. It reads this node's own files, and asks only PostgreSQL's servers.
func (m *Monitor) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(identity.With(context.Background(), identity.System), 10*time.Second)
	defer cancel()
	s := scrape{m, ctx, out}
	parts := map[string]func() error{
		"node": s.node, "cluster": s.cluster, "plans": s.plans, "hosts": s.hosts, "controlplane": s.controlPlane,
		"postgresql": s.postgresql,
	}
	for part, read := range parts {
		err := read()
		s.flag(partFailed, err != nil, part)
		if err != nil {
			m.Logger.Warn("some metrics cannot be read", "part", part, "error", err)
		}
	}
}

func (s scrape) node() error {
	s.set(nodeInfo, 1, s.Cluster.Name(), s.Cluster.Site(), s.Version)
	for use, certificate := range s.certificates(s.ctx) {
		s.set(certificateExpiry, float64(certificate.NotAfter.Unix()), use)
	}
	free, size, err := s.Dir.Space()
	if err != nil {
		return err
	}
	last, err := s.Backups.Last(s.ctx)
	if err != nil {
		return err
	}
	_, pending, err := s.Approvals.List(s.ctx, approval.Filter{States: []approval.State{approval.Pending}, Limit: 1})
	if err != nil {
		return err
	}
	s.set(diskFree, float64(free))
	s.set(diskSize, float64(size))
	s.set(lastBackup, float64(max(0, last.Unix())))
	s.set(pendingApprovals, float64(pending))
	return nil
}

func (s scrape) cluster() error {
	status, err := s.Cluster.Status(s.ctx)
	if err != nil {
		return err
	}
	copies, err := s.Cluster.DivergedCopies()
	if err != nil {
		return err
	}
	s.flag(diverged, len(copies) > 0 || s.Cluster.Dispute() != "")
	s.set(compared, float64(max(0, s.Cluster.Compared().Unix())))
	s.flag(hasQuorum, status.Quorum)
	s.flag(isLeader, status.Leader == s.Cluster.Name())
	s.set(spareVoters, float64(status.Spare))
	s.set(appliedIndex, float64(s.Store.Applied()))
	s.set(clusterFormat, float64(s.Store.Format()))
	for _, node := range status.Nodes {
		s.flag(peerReachable, node.Reachable, node.Name)
	}
	return nil
}

var planStates = []engine.State{
	engine.Initializing, engine.Active, engine.SwitchingOver, engine.FailingOver, engine.Blocked, engine.SelfFenced,
}

func (s scrape) plans() error {
	plans, errPlans := s.Failover.Plans.List(s.ctx)
	for _, plan := range plans {
		for _, state := range planStates {
			s.flag(planState, plan.State == state, plan.ID, string(state))
		}
		for _, site := range plan.Sites {
			s.flag(planOwner, site.Site == plan.Owner, plan.ID, site.Site)
		}
		s.set(planEpoch, float64(plan.Epoch), plan.ID)
		s.set(planDebts, float64(len(plan.Debts)), plan.ID)
		s.set(planAttention, float64(len(plan.Attention)), plan.ID)
		if plan.Drill != nil {
			s.flag(planReady, slices.ContainsFunc(plan.Drill.Sites, func(r engine.Rehearsal) bool {
				return r.Blocked == ""
			}), plan.ID)
		}
	}
	controllers, errControllers := s.Failover.Controllers.List(s.ctx)
	for _, controller := range controllers {
		s.flag(controllerFailing, controller.State == wire.ControllerFailing, controller.ID)
	}
	return errors.Join(errPlans, errControllers)
}

func (s scrape) hosts() error {
	counts, errCounts := s.IPAM.Hosts.Counts(s.ctx)
	for _, count := range counts {
		s.set(hosts, float64(count.Count), string(count.Phase))
	}
	subnets, errSubnets := s.IPAM.Layout.Subnets(s.ctx, "", "")
	for _, subnet := range subnets {
		s.set(subnetCapacity, subnet.Capacity, subnet.ID)
		s.set(subnetFree, subnet.Allocatable, subnet.ID)
	}
	rollouts, errRollouts := s.IPAM.Rollouts.List(s.ctx)
	stopped := slices.DeleteFunc(rollouts, func(r *wire.Rollout) bool { return r.State != wire.RolloutStopped })
	s.set(stoppedRollouts, float64(len(stopped)))
	return errors.Join(errCounts, errSubnets, errRollouts)
}

func (s scrape) controlPlane() error {
	own, err := s.ownControlPlane(s.ctx)
	if own != nil {
		s.flag(controlPlaneUp, own.State == wire.RuntimeRunning || own.Held != "")
		s.set(controlPlaneRestarts, float64(own.RestartCount))
	}
	return err
}
