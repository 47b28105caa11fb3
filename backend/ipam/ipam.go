// Package ipam gives hosts their addresses and netplan files.
//
// An apply stores documents and queues the hosts that they concern. The reconciler renders each
// into a candidate, and a candidate becomes the host's effective file when it is approved.
// Every change is worked out on a draft, which is one Update's view of the fleet.
package ipam

import (
	"context"

	"holdfast/backend/access/auth"
	"holdfast/backend/access/policy"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// APIVersion is that of every kind of document here.
const APIVersion = "ipam.mirantis.com/v1alpha1"

// FilePath is where a host keeps its netplan file.
const FilePath = "/etc/netplan/60-kaas-lcm-netplan.yaml"

// ApprovalKind is the kind of every request that makes a file effective.
const ApprovalKind = policy.NetplanRequests

const (
	kindHost     = "IpamHost"
	kindSubnet   = "Subnet"
	kindPool     = "SubnetPool"
	kindTemplate = "L2Template"
	kindIPaddr   = "IPaddr"
)

// The tables whose changes show in what the service answers.
const (
	HostsTable     = "ipam_hosts"
	StatesTable    = "ipam_states"
	SubnetsTable   = "ipam_subnets"
	PoolsTable     = "ipam_pools"
	TemplatesTable = "ipam_templates"
	IPaddrsTable   = "ipam_ipaddrs"
	RolloutsTable  = "ipam_rollouts"
	StepsTable     = "ipam_rollout_steps"
)

const (
	addressesTable = "ipam_addresses"
	jobsTable      = "ipam_jobs"
)

// The sets that rules are about.
const (
	layoutGuard    = "ipam/layout" // Subnets, SubnetPools and templates
	hostsGuard     = "ipam/hosts"
	addressesGuard = "ipam/addresses"
)

// Config is what the service stands on.
type Config struct {
	Store     *store.Store
	Approvals *approval.Service
	Catalog   *catalog.Catalog
	Auth      *auth.Service
	Queue     *reconcile.Queue
	// IsLeader says whether this node is the one to reconcile.
	IsLeader func() bool
	// Duties says which hosts carry plans' active instances. That changes only with the DutyTables.
	Duties     func(context.Context) (Duties, error)
	DutyTables []string
	// Version is this program's, for the status fields that name it.
	Version string
}

// Service is all that can be asked of host networks.
type Service struct {
	config Config
	store  *store.Store
	line   line
	agents agentCalls
	// followed is the fingerprint of the duties that followDuties last acted on.
	followed string
	index    hostIndex
	courtesy courtesy
}

// NewService returns the service, known to the catalog, the approvals and the queue.
func NewService(config Config) *Service {
	s := &Service{config: config, store: config.Store, agents: newAgentCalls()}
	config.Catalog.AddKinds(append(s.kinds(), s.rolloutKind())...)
	config.Catalog.AddFinder(s.search)
	config.Catalog.AddApplier(applier{s})
	config.Approvals.Handle(ApprovalKind, s.takeEffect)
	s.runOnLeader("hosts", s.renderQueued, jobsTable, approval.Table)
	s.runOnLeader("rollouts", s.advanceRollouts, RolloutsTable, StepsTable, StatesTable)
	s.runOnLeader("duties", s.followDuties, config.DutyTables...)
	s.index = newHostIndex(s.store)
	return s
}
