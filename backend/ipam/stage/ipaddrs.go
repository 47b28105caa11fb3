package stage

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/ipam/view"
)

// IPaddrs stages and deletes IPaddrs.
type IPaddrs struct {
	Tx        *store.Tx
	Layout    *layout.Layout
	Allocator *allocator.Allocator
	Hosts     *state.Hosts
	Pins      *state.Pins
	Jobs      *state.Jobs
}

// Stage puts IPaddrs. Those that ask for a certain address go first, so that no other is given it.
func (st *IPaddrs) Stage(all []*spec.Incoming[spec.IPaddr], force bool) []catalog.Change {
	rows, err := state.ReadIPaddrs(st.Tx, lists.Map(all, spec.IDOf[spec.IPaddr]))
	st.Tx.Fail(err)
	var changes []catalog.Change
	var concerned []string
	for _, certain := range []bool{true, false} {
		for _, in := range all {
			wanted, path, err := spec.WantedAddress(in)
			st.Tx.Fail(err)
			if wanted.IsValid() != certain {
				continue
			}
			row := cmp.Or(rows[spec.IDOf(in)], &state.IPaddr{})
			if row.ID == "" && !force && st.restates(&in.Body, wanted) {
				changes = append(changes, catalog.Change{Ref: in.Ref, Action: catalog.Unchanged})
				continue
			}
			formerTarget := row.Target
			moves := certain && row.Addr() != wanted
			change := row.Update(st.Tx, &in.Body, force || moves)
			if change.Action != catalog.Unchanged {
				if err := st.reserve(row, wanted); err != nil {
					in.Problem(cmp.Or(path, "spec.subnetRef"), "%v", err)
				}
				change.Notes = []string{"It holds " + row.Address + "."}
				concerned = append(concerned, st.Hosts.At(formerTarget)...)
				concerned = append(concerned, st.Hosts.At(row.Target)...)
			}
			changes = append(changes, change)
		}
	}
	st.Jobs.AddHosts(concerned, false)
	return changes
}

// reserve gives an IPaddr the address that it wants, else the one that it has, else the lowest free one.
func (st *IPaddrs) reserve(row *state.IPaddr, wanted netip.Addr) error {
	s := st.Layout.Subnet(row.Spec.SubnetRef)
	if s == nil {
		return fmt.Errorf("there is no Subnet %s; apply it, or correct subnetRef", row.Spec.SubnetRef)
	}
	had := row.Addr()
	if !wanted.IsValid() && s.Admits(had) {
		wanted = had
	}
	row.Target = row.DeclaredTarget()
	if !wanted.IsValid() {
		wanted = st.Allocator.Draw(s)
	} else if err := st.checkReservation(row, s, wanted); err != nil {
		return err
	}
	if !wanted.IsValid() {
		return allocator.Full(s)
	}
	if had.IsValid() && had != wanted {
		st.Allocator.ReleaseFromIPaddr(had)
	}
	st.Allocator.HoldForIPaddr(wanted, row.ID, s.ID)
	row.Address = wanted.String()
	st.Pins.Put(row)
	return nil
}

// restates reports whether a document is just what `get` shows for an address that a host holds.
func (st *IPaddrs) restates(body *spec.Document[spec.IPaddr], wanted netip.Addr) bool {
	if !wanted.IsValid() || !strings.HasPrefix(body.Metadata.Name, allocator.ImpliedPrefix) {
		return false
	}
	held := st.Allocator.LookUp(wanted)
	return held != nil && held.IPaddr == "" && manifest.Equal(held.Implied(), body)
}

func (st *IPaddrs) checkReservation(row *state.IPaddr, s *layout.Subnet, addr netip.Addr) error {
	if !s.Admits(addr) {
		return fmt.Errorf("%s is not a host address of Subnet %s (%s); correct the address or subnetRef", addr, s.ID, s.CIDR)
	}
	other := st.Layout.SubnetGiving(addr)
	if other != nil && other != s {
		return fmt.Errorf("%s is in the ranges of Subnet %s; name that in subnetRef", addr, other.ID)
	}
	held := st.Allocator.LookUp(addr)
	switch {
	case held == nil:
	case held.IPaddr != "" && held.IPaddr != row.ID:
		return fmt.Errorf("%s belongs to IPaddr %s; choose another address, or delete that", addr, held.IPaddr)
	case held.Plan != "" && row.Target != "":
		return fmt.Errorf("%s belongs to plan %s, so no host can have it; choose another address", addr, held.Plan)
	case held.Host != "" && !slices.Contains(st.Hosts.At(row.Target), held.Host):
		return fmt.Errorf("%s belongs to IpamHost %s; choose another address, or name that host in spec.host", addr,
			held.Host)
	case held.Subnet != "" && held.Subnet != s.ID && held.Host != "":
		return fmt.Errorf("%s was given out by Subnet %s; name that in subnetRef", addr, held.Subnet)
	}
	return nil
}

// Delete removes one object, or says why it must stay.
func (st *IPaddrs) Delete(ref catalog.Ref) (catalog.Change, error) {
	row, err := store.Get[state.IPaddr](st.Tx, spec.ID(ref.Namespace, ref.Name))
	if err != nil {
		return catalog.Change{}, err
	}
	if row == nil {
		return catalog.Change{}, refuseImplied(st.Tx, ref)
	}
	change, err := catalog.Deletion(ref, row.Declared(ref.Kind))
	if host := st.Allocator.ReleaseFromIPaddr(row.Addr()); host != "" {
		change.Notes = []string{fmt.Sprintf("IpamHost %s goes on holding %s.", host, row.Address)}
	}
	st.Tx.Delete(row)
	st.Jobs.AddHosts(st.Hosts.At(row.Target), false)
	return change, err
}

// refuseImplied is the answer to deleting an IPaddr that was never applied.
func refuseImplied(r store.Reader, ref catalog.Ref) error {
	items, err := view.ListIPaddrs(r, ref.Namespace, ref.Name)
	if len(items) == 0 {
		return cmp.Or(err, catalog.NotFound(ref))
	}
	return fault.New(fault.Refused,
		"%s only shows an address in a host's file; change that host's template, or delete the host", ref)
}
