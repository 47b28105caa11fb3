package ipam

import (
	"cmp"
	"context"
	"slices"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/admission"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/adopt"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/border"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/render"
	"holdfast/backend/ipam/review"
	"holdfast/backend/ipam/rollout"
	"holdfast/backend/ipam/secrets"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/stage"
	"holdfast/backend/ipam/state"
)

// transaction holds the parts that work on one store.Update. Each sees the others' changes.
// A read that fails fails the Update, so the errors that the parts return are for users.
type transaction struct {
	tx        *store.Tx
	layout    *layout.Layout
	allocator *allocator.Allocator
	hosts     *state.Hosts
	pins      *state.Pins
	jobs      *state.Jobs
	secrets   *secrets.Secrets
	renderer  *render.Renderer
	requests  *review.Requests
	files     *review.Files
	approver  *review.Approver
	rollouts  *rollout.Control
	stage     stagers
}

// stagers put and delete the documents of each kind.
type stagers struct {
	pools     *stage.Pools
	subnets   *stage.Subnets
	templates *stage.Templates
	hosts     *stage.Hosts
	ipaddrs   *stage.IPaddrs
}

// transactions opens transactions.
type transactions struct {
	store     *store.Store
	approvals *approval.Service
	roles     func(context.Context) (review.ActiveRoles, error)
}

// update calls change in an Update of its own.
func (ts *transactions) update(ctx context.Context, change func(*transaction) error) error {
	return ts.store.Update(ctx, func(tx *store.Tx) error { return ts.join(ctx, tx, change) })
}

// dryRun is update for a change that is not to be stored.
func (ts *transactions) dryRun(ctx context.Context, change func(*transaction) error) error {
	return ts.store.DryRun(ctx, func(tx *store.Tx) error { return ts.join(ctx, tx, change) })
}

// join calls change with the one transaction of an Update, which an approval's effect and a plan's addresses share.
func (ts *transactions) join(ctx context.Context, tx *store.Tx, change func(*transaction) error) error {
	var err error
	t := store.Shared(tx, ts, func() (*transaction, func()) {
		tx.ReadGuard(state.LayoutGuard)
		var l *layout.Layout
		l, err = layout.Read(tx.Peek())
		t := ts.assemble(ctx, tx, l)
		return t, t.flush
	})
	if err != nil {
		tx.Fail(err)
		return err
	}
	err = change(t)
	return cmp.Or(t.allocator.Border.Refusal(), err)
}

// rehearse refuses a team's change if a host that it concerns would then take another team's address.
// The render itself comes later, and would only fail that host.
func (ts *transactions) rehearse(ctx context.Context, change func(*transaction) error) error {
	if !identity.From(ctx).IsTeam() {
		return nil
	}
	if err := admission.Bulk(ctx); err != nil {
		return err
	}
	err := ts.dryRun(ctx, func(t *transaction) error {
		if err := change(t); err != nil {
			return err
		}
		_, err := t.files.Forecast(t.hosts)
		return err
	})
	if fault.Is(err, fault.InvalidArgument) {
		return nil // the change itself reports its mistakes
	}
	return err
}

func (ts *transactions) assemble(ctx context.Context, tx *store.Tx, l *layout.Layout) *transaction {
	addresses := allocator.New(tx, l)
	addresses.Border = border.New(tx, l, identity.From(ctx))
	hosts := state.NewHosts(tx)
	pins := state.NewPins(tx)
	jobs := &state.Jobs{}
	stored := secrets.New(tx)
	renderer := &render.Renderer{Layout: l, Allocator: addresses, Secrets: stored, Now: tx.Now}
	adopter := &adopt.Adopter{
		Ctx: ctx, Tx: tx, Layout: l, Allocator: addresses, Hosts: hosts, Pins: pins, Renderer: renderer,
	}
	requests := &review.Requests{Ctx: ctx, Tx: tx, Approvals: ts.approvals, Layout: l, ReadRoles: ts.roles}
	files := &review.Files{
		Ctx: ctx, Tx: tx, Layout: l, Allocator: addresses, Pins: pins, Renderer: renderer, Requests: requests,
		Adopter: adopter, Jobs: jobs,
	}
	approver := &review.Approver{Ctx: ctx, Tx: tx, Approvals: ts.approvals, Hosts: hosts, Files: files}
	pools := &stage.Pools{Tx: tx, Layout: l, Border: addresses.Border}
	subnets := &stage.Subnets{Tx: tx, Layout: l, Allocator: addresses, Jobs: jobs, Pools: pools, Hosts: hosts, Pins: pins}
	return &transaction{
		tx: tx, layout: l, allocator: addresses, hosts: hosts, pins: pins, jobs: jobs, secrets: stored,
		renderer: renderer, requests: requests, files: files, approver: approver,
		rollouts: &rollout.Control{Ctx: ctx, Tx: tx, Hosts: hosts, Files: files},
		stage: stagers{
			pools:     pools,
			subnets:   subnets,
			templates: &stage.Templates{Tx: tx, Layout: l, Jobs: jobs, Pools: pools, Subnets: subnets},
			hosts: &stage.Hosts{
				Tx:        tx,
				Hosts:     hosts,
				Allocator: addresses,
				Jobs:      jobs,
				Approver:  approver,
				Requests:  requests,
				Layout:    l,
				Pins:      pins,
				Adopter:   adopter,
				Renderer:  renderer,
			},
			ipaddrs: &stage.IPaddrs{Tx: tx, Layout: l, Allocator: addresses, Hosts: hosts, Pins: pins, Jobs: jobs},
		},
	}
}

func (t *transaction) flush() {
	freed, contested := t.allocator.Effects()
	t.allocator.Flush()
	t.jobs.AddHosts(contested, false)
	if freed {
		t.jobs.AddFailed() // one of them may have waited for an address
	}
	t.jobs.Flush(t.tx)
}

// batch stages the documents of an apply, each kind after those that it can refer to.
func (s stagers) batch(b *spec.Batch, force bool) ([]catalog.Change, error) {
	pools := s.pools.Stage(b.Pools, force)
	subnets := s.subnets.Stage(b.Subnets, force)
	templates := s.templates.Stage(b.Templates, force)
	// Shared addresses come before the hosts, whose exported files may have them.
	isShared := func(in *spec.Incoming[spec.IPaddr]) bool { return in.Body.Spec.Shared }
	shared := s.ipaddrs.Stage(lists.Filter(b.IPaddrs, isShared), force)
	hosts, err := s.hosts.Stage(b.Hosts, force)
	if err != nil {
		return nil, err
	}
	var replaced []catalog.Change
	for _, id := range b.Replaced {
		change, err := s.ipaddrs.Delete(spec.Ref(spec.KindIPaddr, id))
		if err != nil {
			return nil, err
		}
		change.Notes = []string{"The sheet has another address in its place."}
		replaced = append(replaced, change)
	}
	ipaddrs := s.ipaddrs.Stage(slices.DeleteFunc(slices.Clone(b.IPaddrs), isShared), force)
	return slices.Concat(pools, subnets, templates, shared, hosts, replaced, ipaddrs), nil
}

// remove deletes one object.
func (s stagers) remove(ref catalog.Ref) (catalog.Change, error) {
	byKind := map[string]func(catalog.Ref) (catalog.Change, error){
		spec.KindPool:     s.pools.Delete,
		spec.KindSubnet:   s.subnets.Delete,
		spec.KindTemplate: s.templates.Delete,
		spec.KindHost:     s.hosts.Delete,
		spec.KindIPaddr:   s.ipaddrs.Delete,
	}
	return byKind[ref.Kind](ref)
}
