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

	names   map[string][]string // of hosts, by namespace
	guesses int
}

// Stage puts IPaddrs. Those that ask for a certain address go first, so that no other is given it.
func (st *IPaddrs) Stage(all []*spec.Incoming[spec.IPaddr], force bool) []catalog.Change {
	rows, err := state.ReadIPaddrs(st.Tx, lists.Map(all, spec.IDOf[spec.IPaddr]))
	st.Tx.Fail(err)
	st.Hosts.Load(lists.Map(all, func(in *spec.Incoming[spec.IPaddr]) string {
		return spec.ID(in.Ref.Namespace, in.Body.Spec.Host)
	}))
	var changes []catalog.Change
	var concerned []string
	for _, certain := range []bool{true, false} {
		for _, in := range all {
			wanted, _, err := spec.WantedAddress(in)
			st.Tx.Fail(err)
			if wanted.IsValid() != certain {
				continue
			}
			row := cmp.Or(st.Pins.Newest(spec.IDOf(in), rows[spec.IDOf(in)]), &state.IPaddr{})
			change, hosts := st.stageOne(in, row, force)
			changes, concerned = append(changes, change), append(concerned, hosts...)
		}
	}
	st.Jobs.AddHosts(concerned, false)
	return changes
}

// stageOne also returns the hosts that the change concerns.
func (st *IPaddrs) stageOne(in *spec.Incoming[spec.IPaddr], row *state.IPaddr, force bool) (catalog.Change, []string) {
	needsFormat2(st.Tx, in.Document, "spec.shared", in.Body.Spec.Shared)
	needsFormat2(st.Tx, in.Document, "spec.outOfBand", in.Body.Spec.OutOfBand)
	wanted, path, _ := spec.WantedAddress(in) // Stage has checked it
	body := in.Body
	body.Spec.SubnetRef = st.followSplit(body.Spec.SubnetRef, cmp.Or(wanted, row.Addr()))
	if row.ID == "" && !force && st.restates(&body, wanted) {
		return catalog.Change{Ref: in.Ref, Action: catalog.Unchanged}, nil
	}
	before := *row
	change := row.Update(st.Tx, &body, force || wanted.IsValid() && row.Addr() != wanted)
	if change.Action == catalog.Unchanged {
		st.checkTarget(in, row)
		return change, nil
	}
	notes, err := st.reserve(row, &before, wanted)
	if err != nil {
		in.Problem(cmp.Or(path, "spec.subnetRef"), "%v", err)
		return change, nil
	}
	st.checkTarget(in, row)
	change.Notes = append([]string{"It holds " + row.Address + "."}, notes...)
	concerned := slices.Concat(st.Hosts.At(before.Target), st.Hosts.At(row.Target))
	if row.Spec.Shared {
		st.Jobs.AddNamespace("") // one host may hold it, and others may have failed for that
	}
	return change, concerned
}

// followSplit returns the Subnet that has an address now, if the one with an id has handed it on. Else it returns the
// id.
func (st *IPaddrs) followSplit(id string, addr netip.Addr) string {
	named := st.Layout.Subnet(id)
	if id == "" || named != nil && (!addr.IsValid() || named.Pool.Contains(addr)) {
		return id
	}
	heir := lists.First(st.Layout.Subnets, func(s *layout.Subnet) bool {
		if named != nil && named.Admits(addr) {
			return s.Pool.Contains(addr) && s.Succeeds(id)
		}
		return (!addr.IsValid() || s.Admits(addr)) && s.Succeeds(id)
	})
	if heir == nil {
		return id
	}
	return heir.ID
}

// reserve gives an IPaddr the address that it wants, else the one that it has, else the next free one.
func (st *IPaddrs) reserve(row, before *state.IPaddr, wanted netip.Addr) (notes []string, err error) {
	s := st.Layout.Subnet(row.Spec.SubnetRef)
	if s == nil && row.Spec.SubnetRef != "" {
		return nil, fmt.Errorf("there is no Subnet %s; apply it, or correct subnetRef", row.Spec.SubnetRef)
	}
	had := st.Layout.AddressOf(before)
	if !wanted.IsValid() && s.Space() == had.Space && s.Admits(had.Addr) {
		wanted = had.Addr
	}
	if err := st.checkBorder(row, s, s.Scoped(wanted), had); err != nil {
		return nil, err
	}
	row.Target = row.DeclaredTarget()
	if wanted.IsValid() {
		notes, err = st.claim(row, s, s.Scoped(wanted), had)
	} else {
		wanted, _ = st.Allocator.Draw(s)
	}
	if !wanted.IsValid() {
		return nil, allocator.Full(s)
	}
	if err == nil && before.Spec.Shared && (!row.Spec.Shared || had != s.Scoped(wanted)) {
		err = st.checkUnshared(had)
	}
	if err != nil {
		return nil, err
	}
	if had.Addr.IsValid() && had != s.Scoped(wanted) {
		st.Allocator.ReleaseFromIPaddr(had)
	}
	st.Allocator.HoldForIPaddr(s.Scoped(wanted), row.ID, row.Spec.SubnetRef)
	row.Address = wanted.String()
	st.Pins.Put(row)
	return notes, nil
}

// restates reports whether a document is just what `get` shows for an address that a host holds.
func (st *IPaddrs) restates(body *spec.Document[spec.IPaddr], wanted netip.Addr) bool {
	if !wanted.IsValid() || !strings.HasPrefix(body.Metadata.Name, allocator.ImpliedPrefix) {
		return false
	}
	held := st.Allocator.LookUp(st.Layout.Subnet(body.Spec.SubnetRef).Scoped(wanted))
	return held != nil && held.IPaddr == "" && manifest.Equal(held.Implied(), body)
}

// mostGuesses bounds how often one apply looks through all hosts for a name that was meant.
const mostGuesses = 20

// checkTarget reports a pin that points at no host, or at several.
func (st *IPaddrs) checkTarget(in *spec.Incoming[spec.IPaddr], row *state.IPaddr) {
	if row.Target == "" {
		return
	}
	hosts := lists.Map(st.Hosts.Load(st.Hosts.At(row.Target)), func(h *state.Host) string { return h.ID })
	const waits = "so the address is only reserved until there is one"
	switch {
	case len(hosts) > 1:
		in.Problem("spec.mac", "the hosts %s all have it; name one in spec.host", lists.Brief(hosts))
	case len(hosts) == 1:
	case row.Spec.Host != "":
		in.Warn("spec.host", "there is no IpamHost %s, %s%s", row.Target, waits, st.guessHost(row))
	case row.Spec.MAC != "" && !strings.HasPrefix(row.Spec.MAC, spec.VirtualMAC):
		in.Warn("spec.mac", "no IpamHost in %s has the MAC %s, %s", row.Namespace, row.Spec.MAC, waits)
	default:
		in.Warn("metadata.labels", "no IpamHost in %s has the UID in the label %s, %s", row.Namespace, spec.HostUIDLabel,
			waits)
	}
}

func (st *IPaddrs) guessHost(row *state.IPaddr) string {
	st.guesses++
	if st.guesses > mostGuesses {
		return ""
	}
	if st.names[row.Namespace] == nil {
		st.names = map[string][]string{row.Namespace: st.Hosts.Names(row.Namespace)}
	}
	if nearest := manifest.Nearest(row.Spec.Host, st.names[row.Namespace]); nearest != "" {
		return "; did you mean " + nearest + "?"
	}
	return ""
}

// Delete removes one object, or says why it must stay.
func (st *IPaddrs) Delete(ref catalog.Ref) (catalog.Change, error) {
	row := st.Pins.Get(spec.ID(ref.Namespace, ref.Name))
	if row == nil {
		return catalog.Change{}, refuseImplied(st.Tx, ref)
	}
	if err := st.checkUnshared(st.Layout.AddressOf(row)); row.Spec.Shared && err != nil {
		return catalog.Change{}, fault.New(fault.Refused, "%s must stay: %v", ref, err)
	}
	change, err := catalog.Deletion(ref, row.Declared(ref.Kind))
	if host := st.Allocator.ReleaseFromIPaddr(st.Layout.AddressOf(row)); host != "" {
		change.Notes = []string{fmt.Sprintf("IpamHost %s goes on holding %s.", host, row.Address)}
	}
	st.Pins.Delete(row)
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
