package ipam

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/approval"
	"holdfast/backend/ipam/netplan"
)

// offer is the change that a host's pending request is about.
type offer struct {
	Hash  string   `json:"hash"`
	Risks []string `json:"risks,omitempty"`
	// Duties are those of the risks that come from plans.
	Duties []string `json:"duties,omitempty"`
	// Likeness is the same for hosts that can be reviewed as one.
	Likeness string `json:"likeness"`
	// Basis covers all that the request shows. When it changes, a new request takes the old one's place.
	Basis string `json:"basis"`
}

func digestOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func (h *host) diffTo(file *File) string { return manifest.DiffText(h.current(), file.Content) }

// offer keeps a request pending for the file that waits for approval, and for no other.
func (d *draft) offer(h *host) {
	file, state := h.offered(), h.state
	if file == nil {
		d.withdraw(h)
		return
	}
	if state.Offer != nil && state.Offer.Basis == d.basisOf(h, file) {
		return
	}
	d.withdraw(h)
	state.Offer = d.describe(h, file)
	ctx, summary := identity.With(d.ctx, identity.System), "Change the network of IpamHost "+h.ID
	switch {
	case state.Rollback != nil:
		ctx, summary = d.ctx, fmt.Sprintf("Roll the network of IpamHost %s back to revision %d", h.ID, state.RollbackTo)
	case h.foreign():
		summary = "Replace what is in /etc/netplan on IpamHost " + h.ID
	}
	request, err := d.approvals.Open(ctx, d.tx, approval.Proposal{
		Kind: ApprovalKind, Subject: h.ID, Digest: file.Hash, Summary: summary, Diff: h.diffTo(file), Risks: state.Offer.Risks,
	})
	if d.tx.Fail(err); err == nil {
		state.Request = request.ID
	}
}

func (d *draft) basisOf(h *host, file *File) string {
	before, after := d.versions(h, file)
	var found string // the text alone would miss a change to what is masked in it
	if h.foreign() {
		found = h.state.Agent.FoundDigest
	}
	return digestOf(fingerprint(before, after, h.state.RollbackTo, found, d.dutyRisks(h)))
}

func (d *draft) describe(h *host, file *File) *offer {
	before, after := d.versions(h, file)
	duties := d.dutyRisks(h)
	risks := append(netplan.Risks(before, after), duties...)
	return &offer{
		Hash: file.Hash, Risks: risks, Duties: duties, Basis: d.basisOf(h, file),
		Likeness: netplan.Likeness(before.Content, after.Content, risks, h.ownWords(file)),
	}
}

// withdraw closes the host's pending request, if it has one.
func (d *draft) withdraw(h *host) {
	if h.state.Request != "" {
		d.tx.Fail(d.approvals.Supersede(d.tx, ApprovalKind, h.ID))
	}
	h.state.Request, h.state.Offer = "", nil
}

// versions returns the two sides of a change to a file. The host must have an effective one.
func (l *layout) versions(h *host, file *File) (before, after netplan.Version) {
	before = netplan.Version{Content: h.current(), NICs: h.effective.Cards.Ordered, Primary: h.effective.Cards.Primary}
	after = netplan.Version{Content: file.Content, NICs: file.Cards.Ordered, Primary: file.Cards.Primary}
	// An address counts on both sides if it does on one, so that moving the label hides nothing.
	var management []netip.Addr
	for _, s := range slices.Concat(h.effective.Slots, file.Slots, h.foundSlots()) {
		labeled := func(from *subnet) bool {
			return from.has(managementLabel) && (from.ID == s.Subnet || s.Subnet == "" && from.CIDR.Contains(s.addr()))
		}
		if s.Management || slices.ContainsFunc(l.subnets, labeled) {
			management = append(management, s.addr())
		}
	}
	before.Management, after.Management = management, management
	return before, after
}

// foundSlots returns the addresses in what the agent found on the host.
func (h *host) foundSlots() []slot {
	if !h.foreign() {
		return nil
	}
	_, placed := netplan.Reformat(h.state.Agent.Found)
	return each(placed, func(p netplan.Placement) slot { return slot{Address: p.Address, Interface: p.Interface} })
}

// ownWords gives the role of each name, MAC and address that is the host's own. One that only the
// old side has gets a role of its own, so that a change of address still counts as a change.
func (h *host) ownWords(file *File) map[string]string {
	own := map[string]string{}
	for _, s := range h.foundSlots() {
		own[s.addr().String()] = "found address"
	}
	add := func(side string, file *File) {
		for i, nic := range file.Cards.Ordered {
			own[nic.Name], own[nic.MAC] = fmt.Sprint(side, "nic ", i), fmt.Sprint(side, "mac ", i)
		}
		for _, s := range file.Slots {
			own[s.addr().String()] = side + "ip " + s.Key + " " + s.Alias
		}
	}
	add("old ", &h.effective.File)
	add("", file)
	return own
}
