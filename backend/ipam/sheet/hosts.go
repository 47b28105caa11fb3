package sheet

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"holdfast/backend/base/manifest"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/wire"
)

var (
	// floatingRoles are NetBox's roles of an address that is no one host's own.
	floatingRoles = []string{"anycast", "vip", "vrrp", "hsrp", "glbp", "carp"}
	virtualType   = regexp.MustCompile(`(?i)virtual|bridge|lag\b|bond|vlan`)
	bmcName       = regexp.MustCompile(`(?i)^(bmc|i?drac|ilo|ipmi|imm|xcc|cimc) ?\d*$`)
)

// readHost reads a row that is a NIC, or the addresses on some other interface, or addresses that are no host's.
// It returns the row's host, or nil.
func (r row) readHost() *sheetHost {
	t := r.table
	if t.export == phpIPAMAddresses && len(r.Cells) == 1 && strings.Contains(r.Cells[0], " ") {
		return nil // the title of the next subnet
	}
	t.reserve(r.addresses(columnReserve))
	name, role := strings.ToLower(r.cell(columnHost)), strings.ToLower(r.cell(columnRole))
	// Other tools also list switches, printers and the like, under names that no host can have.
	noHost := name == "" || !spec.IsName(name) && t.export != nil && t.export != netBoxInterfaces
	if noHost || slices.Contains(floatingRoles, role) {
		r.readHostless(role == "anycast")
		return nil
	}
	addresses, bmc := r.addresses(columnAddress), r.addresses(columnBMC)
	nic, mac := r.cell(columnNIC), r.cell(columnMAC)
	foreign := t.export != nil || t.fromMAAS
	if foreign && mac == "" && len(addresses)+len(bmc) == 0 {
		return nil // a port that nothing is known of
	}

	h := r.host(spec.ID(r.namespace(), name))
	r.agree(columnTemplate, &h.template, r.cell(columnTemplate))
	r.agreeOnAll(columnLabel, h.labels)
	r.agreeOnAll(columnValue, h.values)
	isBMC := slices.Contains(yes, strings.ToLower(r.cell(columnManagement))) ||
		bmcName.MatchString(nic) && (foreign || mac == "")
	for _, a := range addresses {
		a.iface, a.outOfBand = nic, isBMC
		if !t.hasAny(columnNIC) {
			a.mac = r.mac()
		}
		t.addAddress(h, a)
	}
	for _, a := range bmc {
		a.outOfBand, a.subnet = true, ""
		t.addAddress(h, a)
	}
	switch {
	case isBMC || !t.hasAny(columnNIC) || virtualType.MatchString(r.cell(columnType)):
	case mac != "":
		r.readNIC(h)
	case nic != "" && len(addresses) == 0:
		r.problem(columnMAC, "is empty; give the MAC of %s, or the address that is on it", nic)
	}
	return h
}

// readHostless reserves a row's addresses. It never takes the row for a part of the host above: were the host's name
// merely forgotten, that would put the address on another machine.
func (r row) readHostless(shared bool) {
	ofAHost := r.cell(columnNIC) != "" || r.cell(columnBMC) != "" || r.cell(columnTemplate) != ""
	addresses := r.addresses(columnAddress)
	if r.table.export == nil && (ofAHost || r.cell(columnMAC) != "" && len(addresses) == 0) {
		r.problem(columnHost, "is empty; name the host in each of its rows")
		return
	}
	for i := range addresses {
		addresses[i].isShared = shared
		addresses[i].description = cmp.Or(addresses[i].description, r.cell(columnHost), r.cell(columnDNSName))
	}
	r.table.reserve(addresses)
}

func (s *Sheet) reserve(addresses []sheetAddress) {
	for _, a := range addresses {
		a.bits = -1 // no file gets it, so its length does not matter
		s.reservations = append(s.reservations, a)
		s.documents++
	}
}

func (r row) host(id string) *sheetHost {
	t := r.table
	if t.byID[id] == nil {
		t.byID[id] = &sheetHost{id: id, place: r.place, labels: map[string]string{}, values: map[string]string{}}
		t.hosts = append(t.hosts, t.byID[id])
		t.documents++
		first, _, _ := strings.Cut(id, ".")
		t.firstLabels[first]++
		ref := spec.Ref(spec.KindHost, id)
		if !spec.IsName(ref.Name) || !manifest.IsDNSLabel(ref.Namespace) {
			r.problem(columnHost, "%q must be %s, and its namespace a DNS label", id, spec.NameRule)
		}
	}
	h := t.byID[id]
	h.needsNICs = h.needsNICs || t.export == nil && !t.fromMAAS && t.hasAny(columnMAC) && t.hasAny(columnNIC)
	h.saysPrimary = h.saysPrimary || t.hasAny(columnPrimary)
	return h
}

func (r row) agreeOnAll(kind string, known map[string]string) {
	texts := r.keyed(kind)
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		text := known[key]
		r.agree(kind+" "+key, &text, texts[key])
		known[key] = text
	}
}

var (
	yes = []string{"true", "yes", "y", "t", "x", "1", "1.0", "✓", "✔", "wahr", "vrai", "verdadero", "ja", "oui"}
	no  = []string{"", "false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso", "nein", "non"}

	// asNumber matches a MAC that a spreadsheet took for a number, and so lost digits of.
	asNumber = regexp.MustCompile(`(?i)^(\d[.,]?\d*e\+\d+|\d{1,11})$`)
)

// mac returns the row's MAC in its normal form. It returns "" if there is none, or if it has reported a problem.
func (r row) mac() string {
	text := r.cell(columnMAC)
	if r.table.export == netBoxInterfaces {
		text, _, _ = strings.Cut(text, ",") // an interface may list several
	}
	mac, err := address.ParseMAC(text)
	switch {
	case text == "":
	case asNumber.MatchString(text):
		r.problem(columnMAC,
			"the spreadsheet turned this MAC into the number %s; format the column as text, and enter it again", text)
	case err != nil:
		r.problem(columnMAC, "%v", err)
	}
	return mac
}

func (r row) readNIC(h *sheetHost) {
	primary := strings.ToLower(r.cell(columnPrimary))
	nic := wire.NIC{Name: r.cell(columnNIC), MAC: r.mac(), Primary: slices.Contains(yes, primary)}
	if !nic.Primary && !slices.Contains(no, primary) {
		r.problem(columnPrimary, "%q is neither yes nor no", primary)
	}
	// A NIC with several addresses may have a row for each.
	i := slices.IndexFunc(h.nics, func(other wire.NIC) bool { return other.Name == nic.Name && other.MAC == nic.MAC })
	switch {
	case nic.MAC == "":
	case nic.Name == "":
		r.problem(columnNIC, "is empty; give the name of the NIC with the MAC %s, such as eno1", nic.MAC)
	case i >= 0:
		h.nics[i].Primary = h.nics[i].Primary || nic.Primary
	default:
		h.nics = append(h.nics, nic)
		h.nicPlaces = append(h.nicPlaces, r.place)
	}
}

// addresses returns those in all the columns of a kind.
func (r row) addresses(kind string) (all []sheetAddress) {
	for i, column := range r.table.columns {
		if column != kind {
			continue
		}
		for _, text := range listSeparators.Split(valueOf(r.Cell(i)), -1) {
			if a, ok := r.address(kind, text); ok && len(all) <= spec.MostPerHost {
				all = append(all, a)
			}
		}
	}
	if len(all) > spec.MostPerHost {
		r.problem(kind, "has more than %d addresses; give them rows of their own", spec.MostPerHost)
	}
	return all
}

func (r row) address(column, text string) (a sheetAddress, ok bool) {
	if text == "" {
		return a, false
	}
	bare, _, hasLength := strings.Cut(text, "/")
	addr, err := address.Parse(bare)
	if err != nil {
		r.problem(column, "%v", err)
		return a, false
	}
	a = sheetAddress{
		place: r.place, addr: addr, bits: -1, namespace: r.namespace(), subnet: r.cell(columnSubnet),
		description: r.cell(columnDescription),
	}
	// NetBox's VRF of an interface need not be that of its addresses.
	if r.table.hasAny(columnSpace) && (r.table.export != netBoxInterfaces || r.space() != "") {
		a.space = new(r.space())
	}
	if hasLength {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			r.problem(column, "%q has no prefix length such as /24 after its slash", text)
			return a, false
		}
		a.bits = prefix.Bits()
	}
	return a, !addr.IsLinkLocalUnicast() || r.table.export == nil
}

func (s *Sheet) addAddress(h *sheetHost, a sheetAddress) {
	same := func(other sheetAddress) bool { return other.addr == a.addr }
	if len(h.addresses) <= spec.MostPerHost && !slices.ContainsFunc(h.addresses, same) {
		h.addresses = append(h.addresses, a)
		s.documents++
	}
}
