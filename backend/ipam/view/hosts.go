package view

import (
	"cmp"
	"context"
	"slices"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/review"
	"holdfast/backend/ipam/secrets"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Hosts reads hosts.
type Hosts struct {
	store    *store.Store
	index    hostIndex
	version  string
	lastSeen func(*state.Host) *time.Time
	roles    func(context.Context) (review.ActiveRoles, error)
}

// NewHosts returns the reader. The version is this program's, for the status fields that name it.
// lastSeen says when a host's agent last called, and roles which hosts carry the active instances of plans.
func NewHosts(
	st *store.Store, version string, lastSeen func(*state.Host) *time.Time,
	roles func(context.Context) (review.ActiveRoles, error),
) *Hosts {
	return &Hosts{store: st, index: newHostIndex(st), version: version, lastSeen: lastSeen, roles: roles}
}

func addressesOf(l *layout.Layout, h *state.Host) []wire.HostAddress {
	if h.Effective == nil {
		return []wire.HostAddress{}
	}
	return lists.Map(h.Effective.Slots, func(s state.Slot) wire.HostAddress {
		return wire.HostAddress{
			Address:   s.Address.String(),
			Interface: s.Interface,
			Subnet:    s.Subnet,
			Services:  l.Subnet(s.Subnet).Services(),
		}
	})
}

func (v *Hosts) agentOf(h *state.Host) *wire.HostAgent {
	reported := h.Status.Agent
	if reported == nil {
		return nil
	}
	agent := &wire.HostAgent{
		AppliedHash: reported.Applied,
		AppliedAt:   reported.AppliedAt,
		LastSeen:    v.lastSeen(h),
		Differences: reported.Differences,
	}
	if h.Drifted() && h.Effective != nil {
		agent.Drift = state.Diff(netplan.MaskAll(h.Effective.Text()), reported.Found)
	}
	if h.Reverted() {
		agent.Reverted = reported.Reason
	}
	return agent
}

func (v *Hosts) show(l *layout.Layout, h *state.Host) *wire.Host {
	shown := &wire.Host{
		ID: h.ID, Namespace: h.Namespace, Name: h.Name, Labels: spec.SortedLabels(h.Labels),
		Phase: h.ShownPhase(), Message: h.Message(), Warnings: h.Status.Warnings,
		Template: spec.Ref(spec.KindTemplate, h.Status.Template).Name, UpdateMode: h.Spec.UpdateMode,
		NICs:      append([]wire.NIC{}, h.Spec.NICs...),
		Addresses: addressesOf(l, h), Effective: showRevision(h.Effective), Agent: v.agentOf(h), Rollout: h.Status.Rollout,
		Declared: h.Masked(spec.KindHost),
	}
	if file := cmp.Or(h.Status.Rollback, h.Status.Candidate); file != nil {
		shown.Candidate = &wire.HostCandidate{
			Hash:       file.Hash,
			Content:    netplan.Mask(file.Content),
			Diff:       h.DiffTo(file),
			RenderedAt: file.RenderedAt,
			Approval:   h.Status.Request,
		}
		if h.Status.Pending != nil {
			shown.Candidate.Risks = h.Status.Pending.Risks
		}
	}
	return shown
}

func (v *Hosts) showAll(r store.Reader, ids []string) ([]*wire.Host, error) {
	l, err := layout.Read(r)
	if err != nil {
		return nil, err
	}
	hosts, err := state.ReadHosts(r, ids)
	slices.SortFunc(hosts, func(a, b *state.Host) int { return cmp.Compare(a.ID, b.ID) })
	return lists.Map(hosts, func(h *state.Host) *wire.Host { return v.show(l, h) }), err
}

// Get returns one host.
func (v *Hosts) Get(ctx context.Context, namespace, name string) (*wire.Host, error) {
	hosts, err := Read(ctx, v.store, func(r store.Reader) ([]*wire.Host, error) {
		return v.showAll(r, []string{spec.ID(namespace, name)})
	})
	if len(hosts) == 0 {
		return nil, cmp.Or(err, catalog.NotFound(spec.Ref(spec.KindHost, spec.ID(namespace, name))))
	}
	roles, err := v.roles(ctx)
	hosts[0].ActiveRoles = roles.Of(hosts[0].ID, name)
	return hosts[0], err
}

func showRevision(r *state.Revision) *wire.HostRevision {
	if r == nil {
		return nil
	}
	return revisionWith(r, netplan.Mask(r.Content))
}

func revisionWith(r *state.Revision, content string) *wire.HostRevision {
	return &wire.HostRevision{
		Number: r.Number, Hash: r.Hash, Path: wire.HostFilePath, Content: content, CloudInit: netplan.CloudInit(content),
		EffectiveAt: r.EffectiveAt.UTC(), Cause: r.Cause, ApprovedBy: r.ApprovedBy, Approval: r.Approval,
	}
}

// File returns a host's effective file. Only an operator gets the passwords and keys in it.
func (v *Hosts) File(ctx context.Context, namespace, name string) (*wire.HostRevision, error) {
	return Read(ctx, v.store, func(r store.Reader) (*wire.HostRevision, error) {
		h, err := state.ReadHost(r, spec.ID(namespace, name))
		if err != nil {
			return nil, err
		}
		if h.Effective == nil || identity.From(ctx).Operates(spec.TargetOf(h.ID)) {
			return RevealedFile(r, h)
		}
		return showRevision(h.Effective), nil
	})
}

// History returns a host's effective files, newest first.
func (v *Hosts) History(ctx context.Context, namespace, name string) (history []*wire.HostRevision, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read a host's history"); err != nil {
		return nil, err
	}
	id := spec.ID(namespace, name)
	err = v.store.View(ctx, func(r store.Reader) error {
		if row, err := store.Get[state.HostRow](r, id); row == nil {
			return cmp.Or(err, catalog.NotFound(spec.Ref(spec.KindHost, id)))
		}
		rows, err := state.ReadRevisions(r, id)
		history = lists.Map(rows, showRevision)
		for i := range len(rows) - 1 {
			history[i].Diff = state.Diff(rows[i+1].Text(), rows[i].Text())
		}
		return err
	})
	return history, err
}

// RevealedFile returns a host's effective file with its secrets, or an error that says why it has none.
func RevealedFile(r store.Reader, h *state.Host) (*wire.HostRevision, error) {
	if h.Effective == nil {
		return nil, fault.New(fault.Refused, "IpamHost %s has no file yet: %s", h.ID, h.Message())
	}
	content, err := secrets.Reveal(r, h.Effective.Content)
	return revisionWith(h.Effective, content), err
}
