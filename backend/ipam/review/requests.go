// Package review decides what becomes of a render, and keeps an approval request pending for each file that waits.
// A render is a candidate until it is approved, and is then the host's effective file.
package review

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"holdfast/backend/access/policy"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// ApprovalKind is the kind of every request that makes a file effective.
const ApprovalKind = policy.NetplanRequests

// Requests keeps the approval requests of hosts in step with their files, within one transaction.
type Requests struct {
	Ctx       context.Context
	Tx        *store.Tx
	Approvals *approval.Service
	Layout    *layout.Layout
	// ReadRoles says which hosts carry the active instances of plans. It is called at most once.
	ReadRoles func(context.Context) (ActiveRoles, error)

	roles ActiveRoles
	// rollbackReason is what the caller gave for the rollback that they ask for.
	rollbackReason string
}

// ActiveRoles holds the roles of each host, by its id, or by a name that counts in every namespace.
type ActiveRoles map[string][]wire.ActiveRole

// Of returns the roles of one host.
func (r ActiveRoles) Of(id, name string) []wire.ActiveRole { return slices.Concat(r[id], r[name]) }

// RoleRisks returns a risk for each plan whose active instance the host carries.
func (q *Requests) RoleRisks(h *state.Host) []string {
	if q.roles == nil {
		roles, err := q.ReadRoles(q.Ctx)
		q.Tx.Fail(err)
		q.roles = roles
	}
	return lists.Map(q.roles.Of(h.ID, h.Name), func(role wire.ActiveRole) string {
		return fmt.Sprintf("it carries the active instance of plan %s, at site %s; "+
			"move that first with holdfast plan switchover %[1]s", role.Plan, role.Site)
	})
}

// sync keeps a request pending for the file that waits for approval, and for no other.
func (q *Requests) sync(h *state.Host) {
	file := h.PendingFile()
	status := h.Status
	if file == nil {
		q.Withdraw(h)
		return
	}
	if status.Pending != nil && status.Pending.Basis == q.basisOf(h, file) {
		return
	}
	q.Withdraw(h)
	status.Pending = q.describe(h, file)
	ctx := identity.With(q.Ctx, identity.System)
	summary := "Change the network of IpamHost " + h.ID
	switch {
	case status.Rollback != nil:
		ctx = q.Ctx
		summary = fmt.Sprintf("Roll the network of IpamHost %s back to revision %d", h.ID, status.RollbackTo)
	case h.Drifted():
		summary = "Replace the netplan files on IpamHost " + h.ID
	}
	request, err := q.Approvals.Open(ctx, q.Tx, approval.Proposal{
		Kind: ApprovalKind, Subject: h.ID, Digest: file.Hash, Summary: summary, Diff: h.DiffTo(file),
		Risks: status.Pending.Risks, Reason: q.rollbackReason,
	})
	if err != nil {
		q.Tx.Fail(err)
		return
	}
	status.Request = request.ID
}

func (q *Requests) basisOf(h *state.Host, file *state.File) string {
	before, after := q.versions(h, file)
	var found string // the text alone would miss a change to what is masked in it
	if h.Drifted() {
		found = h.Status.Agent.FoundDigest
	}
	if netplan.HasMask(after.Content) {
		found += file.Hash
	}
	return state.Digest(state.Fingerprint(before, after, h.Status.RollbackTo, found, q.RoleRisks(h)))
}

func (q *Requests) describe(h *state.Host, file *state.File) *state.PendingChange {
	before, after := q.versions(h, file)
	roleRisks := q.RoleRisks(h)
	risks := append(netplan.Risks(before, after), roleRisks...)
	return &state.PendingChange{
		Hash: file.Hash, Risks: risks, RoleRisks: roleRisks, Basis: q.basisOf(h, file),
		GroupingKey: netplan.GroupingKey(before.Content, after.Content, risks, ownValues(h, file)),
	}
}

// Withdraw closes the host's pending request, if it has one.
func (q *Requests) Withdraw(h *state.Host) {
	if h.Status.Request != "" {
		q.Tx.Fail(q.Approvals.Supersede(q.Tx, ApprovalKind, h.ID))
	}
	h.Status.Request = ""
	h.Status.Pending = nil
}

// versions returns the two sides of a change to a file. The host must have an effective one.
func (q *Requests) versions(h *state.Host, file *state.File) (before, after netplan.Version) {
	before = netplan.Version{Content: h.CurrentText(), NICs: h.Effective.Cards.Ordered, Primary: h.Effective.Cards.Primary}
	after = netplan.Version{Content: file.Content, NICs: file.Cards.Ordered, Primary: file.Cards.Primary}
	// An address counts on both sides if it does on one, so that moving the label hides nothing.
	var management []netip.Addr
	for _, s := range slices.Concat(h.Effective.Slots, file.Slots, foundSlots(h)) {
		labeled := func(from *layout.Subnet) bool {
			return from.HasLabel(spec.ManagementLabel) && (from.ID == s.Subnet || s.Subnet == "" && from.CIDR.Contains(s.Addr()))
		}
		if s.Management || slices.ContainsFunc(q.Layout.Subnets, labeled) {
			management = append(management, s.Addr())
		}
	}
	if h.Effective.Cards.Ordered == nil { // a file from an export does not say how its NICs were counted
		before.NICs, before.Primary = after.NICs, after.Primary
	}
	if agent := h.Status.Agent; agent != nil && agent.Caller.IsValid() {
		before.Caller, before.CallerInterface = agent.Caller, agent.Find(agent.Caller).Interface
		after.Caller, after.CallerInterface = before.Caller, before.CallerInterface
	}
	if netplan.HasMask(before.Content) { // what an agent has masked cannot be compared
		after.Content = netplan.MaskAll(after.Content)
		before.Content = netplan.MaskAll(before.Content)
	}
	before.Management = management
	after.Management = management
	return before, after
}

// foundSlots returns the addresses in what the agent found on the host.
func foundSlots(h *state.Host) []state.Slot {
	if !h.Drifted() {
		return nil
	}
	placed := netplan.Placements(h.Status.Agent.Found)
	return lists.Map(placed, func(p netplan.Placement) state.Slot {
		return state.Slot{Address: p.Address, Interface: p.Interface}
	})
}

// ownValues gives the role of each name, MAC and address that is the host's own. One that only the
// old side has gets a role of its own, so that a change of address still counts as a change.
func ownValues(h *state.Host, file *state.File) map[string]string {
	own := map[string]string{}
	for _, s := range foundSlots(h) {
		own[s.Addr().String()] = "found address"
	}
	add := func(side string, file *state.File) {
		for i, nic := range file.Cards.Ordered {
			own[nic.Name] = fmt.Sprint(side, "nic ", i)
			own[nic.MAC] = fmt.Sprint(side, "mac ", i)
		}
		for _, s := range file.Slots {
			own[s.Addr().String()] = side + "ip " + s.Key + " " + s.Alias
		}
	}
	add("old ", &h.Effective.File)
	add("", file)
	return own
}

// noteClosed records it if the host's request was rejected or has expired.
func (q *Requests) noteClosed(h *state.Host) {
	status := h.Status
	if status.Request == "" {
		return
	}
	request, err := store.Get[approval.Request](q.Tx, status.Request)
	q.Tx.Fail(err)
	if request != nil && request.State == approval.Pending {
		return
	}
	if request != nil && request.State == approval.Rejected && status.Rollback == nil {
		status.Declined = request.Digest
		status.DeclinedAs = wire.HostRejected
	}
	status.Request = ""
	status.Pending = nil
	status.ClearRollback()
}

// Reopen lets the candidates that were rejected or rolled back be put up for approval again.
func (q *Requests) Reopen(hosts []*state.Host) {
	for _, h := range hosts {
		q.noteClosed(h)
		h.Status.ClearDeclined()
	}
}
