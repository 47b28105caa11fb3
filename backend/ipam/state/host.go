package state

import (
	"cmp"
	"slices"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/spec"
)

// Host joins a host's rows.
type Host struct {
	*HostRow
	Status *Status
	// Effective is nil until the first good render.
	Effective *Revision

	// Held holds the addresses that the allocator has on record for the host. It is set in a transaction only.
	Held []Slot
	// Used holds those of them that the machine may have had, which rest when they are freed.
	Used []Slot
	// storedStatus is the fingerprint of the status as it is stored, so that an unchanged one is not written.
	storedStatus string
}

// NewHost returns a host that has not been saved yet.
func NewHost() *Host { return &Host{HostRow: &HostRow{}} }

// HostNamed returns a host that has only an id, to find the pins that wait for it.
func HostNamed(id string) *Host {
	h := NewHost()
	h.ID, h.Namespace = id, spec.Ref(spec.KindHost, id).Namespace
	return h
}

// ReadHosts returns those of the hosts that exist.
func ReadHosts(r store.Reader, ids []string) ([]*Host, error) {
	rows, err := FindIn[HostRow](r, "id", ids)
	if err != nil {
		return nil, err
	}
	return JoinHosts(r, rows)
}

// EachHost visits those of the hosts that exist, and holds only a few of them at once. Sorted ids stay in order.
func EachHost(r store.Reader, ids []string, visit func(*Host)) error {
	for some := range slices.Chunk(ids, idsPerQuery) {
		hosts, err := ReadHosts(r, some)
		if err != nil {
			return err
		}
		slices.SortFunc(hosts, func(a, b *Host) int { return cmp.Compare(a.ID, b.ID) })
		for _, h := range hosts {
			visit(h)
		}
	}
	return nil
}

// ReadHost returns one host, or an error that says that there is none.
func ReadHost(r store.Reader, id string) (*Host, error) {
	found, err := ReadHosts(r, []string{id})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, catalog.NotFound(spec.Ref(spec.KindHost, id))
	}
	return found[0], nil
}

// JoinHosts reads the status and the effective file of each host.
func JoinHosts(r store.Reader, rows []*HostRow) ([]*Host, error) {
	statuses, err := FindIn[Status](r, "id", lists.Map(rows, func(h *HostRow) string { return h.ID }))
	if err != nil {
		return nil, err
	}
	effectiveIDs := lists.Map(statuses, func(s *Status) string { return RevisionID(s.ID, s.Revision) })
	revisions, err := FindIn[Revision](r, "id", effectiveIDs)
	if err != nil {
		return nil, err
	}
	statusOf := lists.Index(statuses, func(s *Status) string { return s.ID })
	revisionOf := lists.Index(revisions, func(r *Revision) string { return r.ID })
	return lists.Map(rows, func(row *HostRow) *Host {
		status := statusOf[row.ID]
		if status == nil {
			return &Host{HostRow: row, Status: NewStatus(row.ID)}
		}
		return &Host{HostRow: row, Status: status, Effective: revisionOf[RevisionID(row.ID, status.Revision)]}
	}), nil
}

// Ref names the host.
func (h *Host) Ref() catalog.Ref { return spec.Ref(spec.KindHost, h.ID) }

// PutStatus works out the host's phase, and writes its status if that has changed.
func (h *Host) PutStatus(tx *store.Tx) {
	h.Status.Phase = h.CurrentPhase()
	if h.storedStatus != "" && h.storedStatus == Fingerprint(h.Status) {
		return
	}
	h.storedStatus = ""
	h.Status.Updated = tx.Now
	tx.Insert(h.Status)
}

// Slots returns every address that the host has a claim to, with those of the effective file first.
func (h *Host) Slots() []Slot {
	var all []Slot
	if h.Effective != nil {
		all = slices.Clone(h.Effective.Slots)
	}
	for _, file := range []*File{h.Status.Candidate, h.Status.Rollback} {
		if file != nil {
			all = append(all, file.Slots...)
		}
	}
	return Distinct(append(all, h.Status.Lingering...))
}

// MoveToSubnet notes in each of the host's files that an address now belongs to another Subnet.
func (h *Host) MoveToSubnet(addr address.Scoped, subnet string) {
	all := [][]Slot{h.Status.Lingering}
	if h.Effective != nil {
		all = append(all, h.Effective.Slots)
	}
	for _, file := range []*File{h.Status.Candidate, h.Status.Rollback} {
		if file != nil {
			all = append(all, file.Slots)
		}
	}
	for _, slots := range all {
		if slot := SlotAt(slots, addr); slot != nil && slot.Subnet != "" {
			slot.Subnet = subnet
		}
	}
}

// SubnetSlots returns the addresses that Subnets gave the host's effective file.
func (h *Host) SubnetSlots() []Slot {
	if h.Effective == nil {
		return nil
	}
	return lists.Filter(h.Effective.Slots, func(s Slot) bool { return s.Subnet != "" })
}

// Drifted reports whether the host's /etc/netplan holds something that nobody has reviewed.
func (h *Host) Drifted() bool { return h.Status.Agent != nil && h.Status.Agent.FoundDigest != "" }

// Confirmed reports whether the host's agent has the effective file in place.
func (h *Host) Confirmed() bool {
	agent := h.Status.Agent
	return agent != nil && h.Effective != nil && agent.Applied == h.Effective.Hash && !h.Drifted()
}

// Reverted reports whether the host's agent tried the effective file, and went back from it.
func (h *Host) Reverted() bool {
	agent := h.Status.Agent
	return agent != nil && h.Effective != nil && agent.Reverted == h.Status.Revision && !h.Confirmed()
}

// CurrentText returns the text that a candidate would replace.
func (h *Host) CurrentText() string {
	switch {
	case h.Drifted():
		return h.Status.Agent.Found
	case h.Effective != nil:
		return h.Effective.Text()
	}
	return ""
}

// IsEffective reports whether a render says the same as the host's effective file.
func (h *Host) IsEffective(file *File) bool {
	return file.Hash == h.Effective.Hash || h.RunsItsExport() && file.Content == h.Effective.Text()
}

// Diff returns the diff of two netplan files, with their secrets hidden.
func Diff(before, after string) string {
	return manifest.DiffText(netplan.Mask(before), netplan.MaskChanged(before, after))
}

// DiffTo returns the diff from the host's current text to a file.
func (h *Host) DiffTo(file *File) string { return Diff(h.CurrentText(), file.Content) }

// PendingFile returns the file that waits for approval, or nil.
func (h *Host) PendingFile() *File {
	status := h.Status
	switch {
	case status.Rollback != nil:
		return status.Rollback
	case status.Candidate != nil && status.Candidate.Hash != status.Declined:
		return status.Candidate
	}
	return nil
}
