package ipam

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
)

// IPaddrSpec reserves an address, and may pin it to a host of the same namespace.
type IPaddrSpec struct {
	SubnetRef     string `json:"subnetRef"`
	WantedAddress string `json:"wantedAddress,omitempty"`
	MAC           string `json:"mac,omitempty"`
	Host          string `json:"host,omitempty"`
	// Key is what comes before the colon in the `ip` call that the address is to answer.
	Key string `json:"key,omitempty"`
	// Interface is where the address is to land.
	Interface string `json:"interface,omitempty"`
}

// virtualMAC starts what Mirantis gives as the MAC of a bond, VLAN or bridge.
const virtualMAC = "VI:"

type ipaddrRow struct {
	Stored[IPaddrSpec]
	Address string
	// Target is a host's id, or its namespace and one of its aliases. It is empty for a mere reservation.
	Target string
}

func (ipaddrRow) TableName() string { return IPaddrsTable }

func (r *ipaddrRow) subnet() string { return r.Spec.SubnetRef }

func (r *ipaddrRow) target() string {
	switch spec := r.Spec; {
	case spec.Host != "":
		return idOf(r.Namespace, spec.Host)
	case spec.MAC != "" && !strings.HasPrefix(spec.MAC, virtualMAC):
		return idOf(r.Namespace, spec.MAC)
	case r.Labels[hostUIDLabel] != "":
		return idOf(r.Namespace, uidAlias(r.Labels[hostUIDLabel]))
	}
	return ""
}

func checkIPaddr(in *incoming[IPaddrSpec]) {
	spec := &in.body.Spec
	switch {
	case spec.SubnetRef == "":
		in.Problem("spec.subnetRef", "is missing; name a Subnet as namespace/name")
	case !strings.Contains(spec.SubnetRef, "/"):
		spec.SubnetRef = idOf(in.body.Metadata.Namespace, spec.SubnetRef)
	}
	if path, text := wantedBy(in); text != "" {
		if addr, err := address.Parse(text); err != nil {
			in.Problem(path, "%v", err)
		} else if spec.WantedAddress != "" {
			spec.WantedAddress = addr.String()
		}
	}
	if upper := strings.ToUpper(spec.MAC); strings.HasPrefix(upper, virtualMAC) {
		if spec.MAC = upper; spec.Host == "" && in.body.Metadata.Labels[hostUIDLabel] == "" {
			in.Warn("spec.mac", "a virtual MAC names no host, so the address is only reserved; to pin it, set spec.host")
		}
	} else if spec.MAC != "" {
		var err error
		if spec.MAC, err = address.ParseMAC(spec.MAC); err != nil {
			in.Problem("spec.mac", "%v", err)
		}
	}
	if spec.Host != "" && !isName(spec.Host) {
		in.Problem("spec.host", "must be the name of an IpamHost in the same namespace")
	}
	if spec.Key+spec.Interface != "" && spec.Host+spec.MAC+in.body.Metadata.Labels[hostUIDLabel] == "" {
		in.Problem("spec.host", "is missing; a key or an interface needs the host that it is on")
	}
	if spec.Key != "" && spec.Interface != "" {
		in.Problem("spec.interface", "does not go with key; keep one")
	}
}

// wantedBy returns the address that a document asks for. That of an export is in its status.
func wantedBy(in *incoming[IPaddrSpec]) (path, text string) {
	if in.body.Spec.WantedAddress != "" {
		return "spec.wantedAddress", in.body.Spec.WantedAddress
	}
	return "status.address", in.Text("status.address")
}

// stageIPaddrs takes those that ask for a certain address first, so that no other is given it.
func (d *draft) stageIPaddrs(all []*incoming[IPaddrSpec], force bool) (changes []catalog.Change) {
	stored, err := findIn[ipaddrRow](d.tx, "id", each(all, func(in *incoming[IPaddrSpec]) string { return in.id }))
	d.tx.Fail(err)
	rows := indexBy(stored, func(row *ipaddrRow) string { return row.ID })
	var concerned []string
	for _, certain := range []bool{true, false} {
		for _, in := range all {
			path, text := wantedBy(in)
			if (text != "") != certain {
				continue
			}
			wanted, _ := address.Parse(text)
			row := cmp.Or(rows[in.id], &ipaddrRow{})
			if row.ID == "" && !force && d.restates(&in.body, wanted) {
				changes = append(changes, catalog.Change{Ref: refOf(kindIPaddr, in.id), Action: catalog.Unchanged})
				continue
			}
			target := row.Target
			change := row.save(d.tx, &in.body, force || certain && row.Address != wanted.String())
			if change.Action != catalog.Unchanged {
				if err := d.reserve(row, wanted); err != nil {
					in.Problem(cmp.Or(map[bool]string{true: path}[certain], "spec.subnetRef"), "%v", err)
				}
				change.Notes = []string{"It holds " + row.Address + "."}
				concerned = append(append(concerned, d.hostsAt(target)...), d.hostsAt(row.Target)...)
			}
			changes = append(changes, change)
		}
	}
	d.enqueueHosts(concerned, false)
	return changes
}

// restates reports whether a document is just what `get` shows for an address that a host holds.
func (d *draft) restates(body *Document[IPaddrSpec], wanted netip.Addr) bool {
	if !wanted.IsValid() || !strings.HasPrefix(body.Metadata.Name, impliedPrefix) {
		return false
	}
	held := d.ledger.lookUp(wanted)
	return held != nil && held.IPaddr == "" && manifest.Equal(held.implied(), body)
}

const impliedPrefix = "auto-"

// implied returns the IPaddr that would pin a host's address where it is.
func (a *HeldAddress) implied() *Document[IPaddrSpec] {
	host := refOf(kindHost, a.Host)
	spec := IPaddrSpec{SubnetRef: a.Subnet, WantedAddress: a.Address, Host: host.Name, Key: a.Key}
	return newDocument(kindIPaddr, idOf(host.Namespace, impliedPrefix+nameFor(a.Address)), nil, spec)
}

// nameFor spells an address so that it can end a name.
func nameFor(addr string) string {
	if strings.HasSuffix(addr, ":") {
		addr += "0"
	}
	return strings.NewReplacer(".", "-", ":", "-").Replace(addr)
}

// hostsAt returns the ids of the hosts that a target points at. One that it names need not exist.
func (d *draft) hostsAt(target string) []string {
	namespace, alias, _ := strings.Cut(target, "/")
	switch {
	case target == "":
		return nil
	case isName(alias):
		return []string{target}
	}
	return keep(d.hostsCalled(alias), func(id string) bool { return strings.HasPrefix(id, namespace+"/") })
}

// reserve gives an IPaddr the address that it wants, else the one that it has, else the lowest free one.
func (d *draft) reserve(row *ipaddrRow, wanted netip.Addr) error {
	s := d.subnet(row.subnet())
	if s == nil {
		return fmt.Errorf("there is no Subnet %s; apply it, or correct subnetRef", row.subnet())
	}
	had, _ := netip.ParseAddr(row.Address)
	if !wanted.IsValid() && s.admits(had) {
		wanted = had
	}
	row.Target = row.target()
	if wanted.IsValid() {
		if err := d.checkReservation(row, s, wanted); err != nil {
			return err
		}
	} else if wanted, _ = d.ledger.draw(s); !wanted.IsValid() {
		return fmt.Errorf("the Subnet %s is full; widen its ranges, or free an address", s.ID)
	}
	if had.IsValid() && had != wanted {
		d.ledger.assign(had, (*HeldAddress).dropIPaddr)
	}
	d.ledger.assign(wanted, func(a *HeldAddress) { a.IPaddr, a.Subnet = row.ID, s.ID })
	row.Address, d.ipaddrs[row.ID] = wanted.String(), row
	d.tx.Insert(row)
	return nil
}

func (d *draft) checkReservation(row *ipaddrRow, s *subnet, addr netip.Addr) error {
	if !s.admits(addr) {
		return fmt.Errorf("%s is not a host address of Subnet %s (%s); correct the address or subnetRef", addr, s.ID, s.CIDR)
	}
	if other := d.subnetGiving(addr); other != nil && other != s {
		return fmt.Errorf("%s is in the ranges of Subnet %s; name that in subnetRef", addr, other.ID)
	}
	switch held := d.ledger.lookUp(addr); {
	case held == nil:
	case held.IPaddr != "" && held.IPaddr != row.ID:
		return fmt.Errorf("%s belongs to IPaddr %s; choose another address, or delete that", addr, held.IPaddr)
	case held.Plan != "" && row.Target != "":
		return fmt.Errorf("%s belongs to plan %s, so no host can have it; choose another address", addr, held.Plan)
	case held.Host != "" && !slices.Contains(d.hostsAt(row.Target), held.Host):
		return fmt.Errorf("%s belongs to IpamHost %s; choose another address, or name that host in spec.host", addr, held.Host)
	case held.Subnet != "" && held.Subnet != s.ID && held.Host != "":
		return fmt.Errorf("%s was given out by Subnet %s; name that in subnetRef", addr, held.Subnet)
	}
	return nil
}

func (d *draft) deleteIPaddr(ref catalog.Ref) (catalog.Change, error) {
	row, err := store.Get[ipaddrRow](d.tx, idOf(ref.Namespace, ref.Name))
	if err != nil {
		return catalog.Change{}, err
	}
	if row == nil {
		return catalog.Change{}, refuseImplied(d.tx, ref)
	}
	change, err := row.deleted(ref)
	d.ledger.assign(netip.MustParseAddr(row.Address), func(a *HeldAddress) {
		if a.dropIPaddr(); a.Host != "" {
			change.Notes = []string{fmt.Sprintf("IpamHost %s goes on holding %s.", a.Host, a.Address)}
		}
	})
	d.tx.Delete(row)
	d.enqueueHosts(d.hostsAt(row.Target), false)
	return change, err
}
