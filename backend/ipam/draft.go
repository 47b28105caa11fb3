package ipam

import (
	"context"

	"holdfast/backend/core/approval"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// draft is the fleet as one Update sees it, its own changes included. As with the Tx beneath
// it, a read that fails fails the Update, so the errors that its methods return are for users.
type draft struct {
	ctx       context.Context
	tx        *store.Tx
	approvals *approval.Service
	*layout
	ledger *ledger

	loaded map[string]*host // nil for a host that does not exist
	// ipaddrs holds the IPaddrs that this draft has put, which a query would not find.
	ipaddrs map[string]*ipaddrRow
	// aliases holds the hosts that go by each alias, once hostsCalled has needed it.
	aliases map[string][]string
	lookups int
	jobs    []*jobRow
	// duties is nil until an offer has needed it.
	duties     Duties
	readDuties func(context.Context) (Duties, error)
}

// within calls change with the Update's one draft, which an approval's effect and a plan's addresses join.
func (s *Service) within(ctx context.Context, tx *store.Tx, change func(*draft) error) (err error) {
	d := store.Shared(tx, s, func() (*draft, func()) {
		tx.ReadGuard(layoutGuard)
		d := &draft{ctx: ctx, tx: tx, approvals: s.config.Approvals, readDuties: s.config.Duties, loaded: map[string]*host{}, ipaddrs: map[string]*ipaddrRow{}}
		d.layout, err = readLayout(tx.Peek())
		d.ledger = newLedger(tx, d.layout)
		return d, d.flush
	})
	if tx.Fail(err); err != nil {
		return err
	}
	return change(d)
}

func (d *draft) flush() {
	d.ledger.flush()
	if d.ledger.freed {
		d.enqueue(&jobRow{Failed: true}) // one of them may have waited for an address
	}
	d.flushJobs()
}

func (s *Service) update(ctx context.Context, change func(*draft) error) error {
	return s.store.Update(ctx, func(tx *store.Tx) error { return s.within(ctx, tx, change) })
}

// hosts returns those of the hosts that exist, in the order given.
func (d *draft) hosts(ids []string) []*host {
	missing := keep(ids, func(id string) bool {
		_, known := d.loaded[id]
		return !known
	})
	read, err := readHosts(d.tx, missing)
	d.tx.Fail(err)
	for _, id := range missing {
		d.loaded[id] = nil
	}
	for _, h := range read {
		h.remember()
		d.loaded[h.ID] = h
	}
	return keep(each(ids, func(id string) *host { return d.loaded[id] }), func(h *host) bool { return h != nil })
}

func (d *draft) host(id string) (*host, error) {
	if found := d.hosts([]string{id}); len(found) > 0 {
		return found[0], nil
	}
	return nil, catalog.NotFound(refOf(kindHost, id))
}
