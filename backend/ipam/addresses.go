package ipam

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"

	"github.com/google/uuid"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/admission"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Addresses reserves single addresses, for people and for plans.
type Addresses struct {
	transactions *transactions
	limiter      *admission.Limiter
	queue        *allocationQueue
}

// ReserveForPlan makes some addresses the ones that a plan holds. No host is given one, whichever Subnet has it now
// or later.
func (s *Addresses) ReserveForPlan(ctx context.Context, tx *store.Tx, plan string, wanted []netip.Addr) error {
	had, err := allocator.HeldByPlan(tx, plan)
	if err != nil || len(had)+len(wanted) == 0 {
		return err
	}
	return s.transactions.join(ctx, tx, func(t *transaction) error { return t.allocator.HoldForPlan(plan, had, wanted) })
}

const longestDescription = 1000

// Allocate reserves a Subnet's next free address, as an IPaddr in the Subnet's namespace.
func (s *Addresses) Allocate(
	ctx context.Context, namespace, subnet string, request wire.AllocationRequest,
) (*wire.Allocation, error) {
	if err := identity.RequireOn(ctx, "reserve an address", spec.TargetOf(spec.ID(namespace, subnet))); err != nil {
		return nil, err
	}
	switch {
	case request.Name != "" && !spec.IsName(request.Name):
		return nil, fault.New(fault.InvalidArgument, "an IPaddr must have %s", spec.NameRule)
	case len(request.Description) > longestDescription:
		return nil, fault.New(fault.InvalidArgument, "the description is longer than %d bytes; shorten it",
			longestDescription)
	}
	w := &waiter{ctx: ctx, subnet: spec.ID(namespace, subnet), AllocationRequest: request, served: make(chan outcome, 1)}
	if s.queue.join(w) {
		go s.serveQueue(context.WithoutCancel(ctx))
	}
	got := <-w.served
	return got.allocation, got.err
}

// draw is the IPaddr that a caller is to get, and its address unless the caller has named it.
type draw struct {
	id   string
	addr netip.Addr
}

func drawAll(t *transaction, batch []*waiter) []draw {
	return lists.Map(batch, func(w *waiter) (d draw) {
		from := t.layout.Subnet(w.subnet)
		if from != nil && w.Name != "" {
			d.id = spec.ID(from.Namespace, w.Name)
		} else if from != nil && w.ctx.Err() == nil {
			d.addr, _ = t.allocator.Draw(from)
			d.id = spec.ID(from.Namespace, "ip-"+spec.NameForScoped(from.Scoped(d.addr)))
		}
		return d
	})
}

// readTaken adds to taken those of the drawn IPaddrs that exist, with one query.
func readTaken(t *transaction, draws []draw, taken map[string]*state.IPaddr) {
	stored, err := state.ReadIPaddrs(t.tx, lists.Map(draws, func(d draw) string { return d.id }))
	t.tx.Fail(err)
	maps.Copy(taken, stored)
}

// grantAll works out each caller's outcome, and adds the IPaddrs that it makes to those that are taken.
func grantAll(t *transaction, batch []*waiter, draws []draw, taken map[string]*state.IPaddr) {
	for i, w := range batch {
		id := draws[i].id
		if w.Name == "" && taken[id] != nil {
			id += "-" + uuid.NewString()[:8]
		}
		w.allocation, w.err = grant(t, w, id, draws[i].addr, taken)
	}
}

func grant(
	t *transaction, w *waiter, id string, addr netip.Addr, taken map[string]*state.IPaddr,
) (*wire.Allocation, error) {
	from := t.layout.Subnet(w.subnet)
	row := taken[id]
	switch {
	case w.ctx.Err() != nil:
		return nil, w.ctx.Err()
	case from == nil:
		return nil, catalog.NotFound(spec.Ref(spec.KindSubnet, w.subnet))
	case row != nil && row.Spec.SubnetRef != from.ID:
		return nil, fault.New(fault.Conflict, "IPaddr %s holds an address of Subnet %s; choose another name", id,
			row.Spec.SubnetRef)
	case row != nil:
		return allocationOf(row, from, false), nil
	case w.Name != "":
		addr, _ = t.allocator.Draw(from)
	}
	if !addr.IsValid() {
		return nil, fault.New(fault.Refused, "%v", allocator.Full(from))
	}
	ref := spec.Ref(spec.KindIPaddr, id)
	row = &state.IPaddr{Address: addr.String(), Stored: state.Stored[spec.IPaddr]{
		Row: store.Row{ID: id}, Namespace: ref.Namespace, Name: ref.Name, UID: uuid.NewString(), Generation: 1,
		Created: t.tx.Now, Updated: t.tx.Now, Spec: spec.IPaddr{SubnetRef: from.ID, WantedAddress: addr.String()},
	}}
	if w.Description != "" {
		row.Annotations = map[string]string{spec.DescriptionAnnotation: w.Description}
	}
	taken[id] = row
	t.tx.Insert(row)
	t.allocator.HoldForIPaddr(from.Scoped(addr), id, from.ID)
	detail := fmt.Sprintf("%s of Subnet %s: %s", addr, from.ID, cmp.Or(w.Description, "the next free address"))
	audit.Write(w.ctx, t.tx, audit.Event{Action: "create", Object: ref.String(), Detail: detail})
	return allocationOf(row, from, true), nil
}

func allocationOf(row *state.IPaddr, from *layout.Subnet, created bool) *wire.Allocation {
	return &wire.Allocation{
		Address: row.Address,
		CIDR:    from.CIDR.String(),
		Gateway: address.Format(from.Gateway),
		Subnet:  from.ID,
		IPaddr:  row.ID,
		Created: created,
	}
}
