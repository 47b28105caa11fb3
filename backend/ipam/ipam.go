// Package ipam gives hosts their addresses and netplan files.
//
// An apply stores documents (spec, stage) and queues the hosts that they concern (state). The reconciler renders each
// host into a candidate (layout, render, allocator). A candidate becomes the host's effective file when it is approved
// (review), and the host's agent then applies it, at the pace of a rollout if there is one (rollout). A host that is
// already running keeps the addresses that it has (adopt).
//
// This package checks the caller's role, opens the transaction and joins those parts in it.
package ipam

import (
	"context"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/admission"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/review"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/ipam/view"
)

// Config is what the service stands on.
type Config struct {
	Store     *store.Store
	Approvals *approval.Service
	Catalog   *catalog.Catalog
	Auth      *auth.Service
	Queue     *reconcile.Queue
	// ReadSecret asks a provider for the value of a secret that a template names.
	ReadSecret func(ctx context.Context, ref string) (secret.Value, error)
	// Limiter says when a plan last moved, so that renders can give way.
	Limiter *admission.Limiter
	// IsLeader says whether this node is the one to reconcile.
	IsLeader func() bool
	// ActiveRoles says which hosts carry the active instances of plans. That changes only with the RoleTables.
	ActiveRoles func(context.Context) (review.ActiveRoles, error)
	RoleTables  []string
	// Version is this program's, for the status fields that name it.
	Version string
}

// Service is all that can be asked of host networks, by topic.
type Service struct {
	Hosts     *view.Hosts
	Layout    *view.Layout
	Documents *Documents
	Reviews   *Reviews
	Rollouts  *Rollouts
	Agents    *Agents
	Addresses *Addresses
}

// NewService returns the service, with its reconcilers on the queue.
func NewService(config Config) *Service {
	all := &transactions{store: config.Store, approvals: config.Approvals, roles: config.ActiveRoles}
	agents := &Agents{
		store: config.Store, transactions: all, auth: config.Auth, calls: newAgentCalls(), quiet: newQuietHosts(config.Store),
	}
	s := &Service{
		Hosts:     view.NewHosts(config.Store, config.Version, agents.calls.lastSeen, config.ActiveRoles),
		Layout:    view.NewLayout(config.Store),
		Documents: &Documents{store: config.Store, transactions: all, catalog: config.Catalog, readSecret: config.ReadSecret},
		Reviews:   &Reviews{store: config.Store, transactions: all},
		Rollouts:  &Rollouts{store: config.Store, transactions: all},
		Agents:    agents,
		Addresses: &Addresses{transactions: all, limiter: config.Limiter, queue: newAllocationQueue()},
	}
	config.Approvals.Handle(review.ApprovalKind, s.Reviews.takeEffect)
	config.Approvals.Scope(review.ApprovalKind, func(request *approval.Request) []identity.Target {
		return []identity.Target{spec.TargetOf(request.Subject)}
	})

	onLeader := func(name string, pass func(context.Context) (reconcile.Result, error), tables ...string) {
		task := config.Queue.RegisterTask(name, config.IsLeader, pass)
		config.Store.Watch(func(store.Change) { task.Wake() }, tables...)
	}
	r := &reconciler{store: config.Store, transactions: all, limiter: config.Limiter, roles: config.ActiveRoles}
	onLeader("hosts", r.renderQueued, state.JobsTable, approval.Table)
	onLeader("rollouts", r.advanceRollouts, state.RolloutsTable, state.StepsTable, state.StatesTable)
	onLeader("duties", r.followRoles, config.RoleTables...)
	return s
}
