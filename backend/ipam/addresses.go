package ipam

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/google/uuid"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Addresses reserves single addresses, for people and for plans.
type Addresses struct {
	transactions *transactions
	queue        allocationQueue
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

const (
	longestDescription = 1000
	// requestsPerEntry keeps an entry small, and allocationPatience bounds the wait for one.
	requestsPerEntry   = 256
	allocationPatience = time.Minute
)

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
	w := &waiter{ctx: ctx, subnet: spec.ID(namespace, subnet), AllocationRequest: request, served: make(chan struct{})}
	if s.queue.join(w) {
		go s.serveQueue(context.WithoutCancel(ctx))
	}
	<-w.served
	return w.allocation, w.err
}

// waiter is a caller of Allocate.
type waiter struct {
	wire.AllocationRequest
	ctx    context.Context
	subnet string

	served     chan struct{}
	allocation *wire.Allocation
	err        error
}

// allocationQueue holds the callers that came while an entry was being committed. They share the next one,
// so that they neither race for the lowest address nor each wait for the disk.
type allocationQueue struct {
	mu      sync.Mutex
	waiting []*waiter
	serving bool
}

// join reports whether the queue needs someone to serve it.
func (q *allocationQueue) join(w *waiter) (idle bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	idle = !q.serving
	q.serving = true
	q.waiting = append(q.waiting, w)
	return idle
}

func (q *allocationQueue) next() (batch []*waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(len(q.waiting), requestsPerEntry)
	batch = q.waiting[:n:n]
	q.waiting = q.waiting[n:]
	q.serving = n > 0
	return batch
}

func (s *Addresses) serveQueue(ctx context.Context) {
	for batch := s.queue.next(); len(batch) > 0; batch = s.queue.next() {
		err := s.serve(ctx, batch)
		for _, w := range batch {
			if err != nil {
				w.allocation = nil
				w.err = err
			}
			close(w.served)
		}
	}
}

func (s *Addresses) serve(ctx context.Context, batch []*waiter) (err error) {
	defer func() { // no request's handler is above this goroutine to do it
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, allocationPatience)
	defer cancel()
	return s.transactions.update(ctx, func(t *transaction) error { return grantAll(t, batch) })
}

// grantAll draws all the addresses first, so that one query can tell which of the names are taken.
func grantAll(t *transaction, batch []*waiter) error {
	drawn := make([]netip.Addr, len(batch))
	ids := make([]string, len(batch))
	for i, w := range batch {
		from := t.layout.Subnet(w.subnet)
		if from != nil && w.Name != "" {
			ids[i] = spec.ID(from.Namespace, w.Name)
		} else if from != nil && w.ctx.Err() == nil {
			drawn[i], _ = t.allocator.Draw(from)
			ids[i] = spec.ID(from.Namespace, "ip-"+spec.NameForScoped(from.Scoped(drawn[i])))
		}
	}
	taken, err := state.ReadIPaddrs(t.tx, ids)
	for i, w := range batch {
		if w.Name == "" && taken[ids[i]] != nil {
			ids[i] += "-" + uuid.NewString()[:8]
		}
		w.allocation, w.err = grant(t, w, ids[i], drawn[i], taken)
	}
	return err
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
