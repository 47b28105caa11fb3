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
)

// Wish is a request for a Subnet's next free address.
type Wish struct {
	Name        string `json:"name,omitempty" doc:"The IPaddr's. Asking again with the same name gives the same address. By default it is made from the address."`
	Description string `json:"description,omitempty" doc:"What the address is for."`
}

// Allocation is an address, and the IPaddr that holds it until that is deleted.
type Allocation struct {
	Address string `json:"address"`
	CIDR    string `json:"cidr"`
	Gateway string `json:"gateway,omitempty"`
	Subnet  string `json:"subnet"`
	IPaddr  string `json:"ipaddr"`
	// Created is false when an IPaddr of that name had the address already.
	Created bool `json:"created"`
}

const (
	descriptionAnnotation = "description"
	longestDescription    = 1000
	// wishesPerEntry keeps an entry small, and allocationPatience bounds the wait for one.
	wishesPerEntry     = 256
	allocationPatience = time.Minute
)

// Allocate reserves a Subnet's lowest free address, as an IPaddr in the Subnet's namespace.
func (s *Service) Allocate(ctx context.Context, namespace, subnet string, wish Wish) (*Allocation, error) {
	if err := identity.Require(ctx, identity.Operator, "reserve an address"); err != nil {
		return nil, err
	}
	switch {
	case wish.Name != "" && !isName(wish.Name):
		return nil, fault.New(fault.InvalidArgument, "an IPaddr must have %s", nameRule)
	case len(wish.Description) > longestDescription:
		return nil, fault.New(fault.InvalidArgument, "the description is longer than %d bytes; shorten it", longestDescription)
	}
	w := &waiter{ctx: ctx, subnet: idOf(namespace, subnet), Wish: wish, served: make(chan struct{})}
	if s.line.join(w) {
		go s.serveLine(context.WithoutCancel(ctx))
	}
	<-w.served
	return w.allocation, w.err
}

// waiter is a caller of Allocate.
type waiter struct {
	Wish
	ctx    context.Context
	subnet string

	served     chan struct{}
	allocation *Allocation
	err        error
}

// line holds the callers that came while an entry was being committed. They share the next one,
// so that they neither race for the lowest address nor each wait for the disk.
type line struct {
	mu      sync.Mutex
	waiting []*waiter
	serving bool
}

// join reports whether the line needs someone to serve it.
func (l *line) join(w *waiter) (idle bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	idle, l.serving, l.waiting = !l.serving, true, append(l.waiting, w)
	return idle
}

func (l *line) next() (batch []*waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := min(len(l.waiting), wishesPerEntry)
	batch, l.waiting, l.serving = l.waiting[:n:n], l.waiting[n:], n > 0
	return batch
}

func (s *Service) serveLine(ctx context.Context) {
	for batch := s.line.next(); len(batch) > 0; batch = s.line.next() {
		err := s.serve(ctx, batch)
		for _, w := range batch {
			if err != nil {
				w.allocation, w.err = nil, err
			}
			close(w.served)
		}
	}
}

func (s *Service) serve(ctx context.Context, batch []*waiter) (err error) {
	defer func() { // no request's handler is above this goroutine to do it
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, allocationPatience)
	defer cancel()
	return s.update(ctx, func(d *draft) error { return d.grantAll(batch) })
}

// grantAll draws all the addresses first, so that one query can tell which of the names are taken.
func (d *draft) grantAll(batch []*waiter) error {
	drawn, ids := make([]netip.Addr, len(batch)), make([]string, len(batch))
	for i, w := range batch {
		if from := d.subnet(w.subnet); from != nil && w.Name != "" {
			ids[i] = idOf(from.Namespace, w.Name)
		} else if from != nil && w.ctx.Err() == nil {
			drawn[i], _ = d.ledger.draw(from)
			ids[i] = idOf(from.Namespace, "ip-"+nameFor(drawn[i].String()))
		}
	}
	stored, err := findIn[ipaddrRow](d.tx, "id", ids)
	taken := indexBy(stored, func(row *ipaddrRow) string { return row.ID })
	for i, w := range batch {
		if w.Name == "" && taken[ids[i]] != nil {
			ids[i] += "-" + uuid.NewString()[:8]
		}
		w.allocation, w.err = d.grant(w, ids[i], drawn[i], taken)
	}
	return err
}

func (d *draft) grant(w *waiter, id string, addr netip.Addr, taken map[string]*ipaddrRow) (*Allocation, error) {
	from, row := d.subnet(w.subnet), taken[id]
	switch {
	case w.ctx.Err() != nil:
		return nil, w.ctx.Err()
	case from == nil:
		return nil, catalog.NotFound(refOf(kindSubnet, w.subnet))
	case row != nil && row.subnet() != from.ID:
		return nil, fault.New(fault.Conflict, "IPaddr %s holds an address of Subnet %s; choose another name", id, row.subnet())
	case row != nil:
		return allocationOf(row, from, false), nil
	case w.Name != "":
		addr, _ = d.ledger.draw(from)
	}
	if !addr.IsValid() {
		return nil, fault.New(fault.Refused, "the Subnet %s is full; widen its ranges, or free an address", from.ID)
	}
	ref := refOf(kindIPaddr, id)
	row = &ipaddrRow{Address: addr.String(), Stored: Stored[IPaddrSpec]{
		Row: store.Row{ID: id}, Namespace: ref.Namespace, Name: ref.Name, UID: uuid.NewString(), Generation: 1,
		Created: d.tx.Now, Updated: d.tx.Now, Spec: IPaddrSpec{SubnetRef: from.ID, WantedAddress: addr.String()},
	}}
	if w.Description != "" {
		row.Annotations = map[string]string{descriptionAnnotation: w.Description}
	}
	taken[id] = row
	d.tx.Insert(row)
	d.ledger.assign(addr, func(a *HeldAddress) { a.IPaddr, a.Subnet = id, from.ID })
	detail := fmt.Sprintf("%s of Subnet %s: %s", addr, from.ID, cmp.Or(w.Description, "the next free address"))
	audit.Write(w.ctx, d.tx, audit.Event{Action: "create", Object: ref.String(), Detail: detail})
	return allocationOf(row, from, true), nil
}

func allocationOf(row *ipaddrRow, from *subnet, created bool) *Allocation {
	return &Allocation{Address: row.Address, CIDR: from.CIDR.String(), Gateway: textOf(from.Gateway), Subnet: from.ID, IPaddr: row.ID, Created: created}
}
