package ipam

import (
	"fmt"
	"slices"

	"holdfast/backend/core/approval"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// revisionsKept bounds each host's history.
const revisionsKept = 50

// settle renders hosts, and brings their candidates, requests and addresses up to date.
func (d *draft) settle(hosts []*host) {
	pins := d.pinsFor(hosts)
	for _, h := range hosts {
		d.noteVerdict(h)
		file, err := d.render(h, pins[h.ID])
		d.consider(h, file, err)
		d.saveState(h)
	}
}

// consider decides what becomes of a render.
func (d *draft) consider(h *host, file *File, failure error) {
	state, earlier := h.state, h.state.Candidate
	state.Observed, state.Error, state.Candidate = h.Generation, "", nil
	switch {
	case failure != nil:
		state.Error = failure.Error()
	case h.effective == nil:
		d.promote(h, file, revisionRow{Cause: "first render"})
		if h.foreign() {
			state.Candidate = file
		}
	case file.Hash == h.effective.Hash && !h.foreign():
		// The same bytes can come about in another way, as when an `ip` call gets a new key.
		if fingerprint(file.Slots, file.Cards) != fingerprint(h.effective.Slots, h.effective.Cards) {
			h.effective.Slots, h.effective.Cards = file.Slots, file.Cards
			d.tx.Put(h.effective)
		}
	case h.updatesItself(d.tx.Now) && file.Hash != state.Declined && state.Rollback == nil && !h.foreign() && len(d.dutyRisks(h)) == 0:
		d.promoteUnasked(h, file)
	default:
		if earlier != nil && earlier.Hash == file.Hash {
			file.RenderedAt = earlier.RenderedAt
		}
		state.Candidate = file
	}
}

func (d *draft) promoteUnasked(h *host, file *File) {
	event := audit.Event{Action: "update-netplan", Object: refOf(kindHost, h.ID).String(), Diff: h.diffTo(file)}
	event.Detail = fmt.Sprintf("%s became effective without approval, in the mode %s", file.Hash, h.Spec.UpdateMode)
	audit.Write(d.ctx, d.tx, event)
	d.promote(h, file, revisionRow{Cause: h.Spec.UpdateMode})
}

// noteVerdict takes in that the host's request was closed without its step being taken.
func (d *draft) noteVerdict(h *host) {
	state := h.state
	if state.Request == "" {
		return
	}
	request, err := store.Get[approval.Request](d.tx, state.Request)
	if d.tx.Fail(err); request != nil && request.State == approval.Pending {
		return
	}
	if request != nil && request.State == approval.Rejected && state.Rollback == nil {
		state.Declined, state.DeclinedAs = request.Digest, Rejected
	}
	state.Request, state.Offer, state.Rollback, state.RollbackTo = "", nil, nil, 0
}

// promote makes a file the effective one. The revision says how that came about.
func (d *draft) promote(h *host, file *File, revision revisionRow) {
	state := h.state
	if state.Agent == nil {
		state.Lingering = nil
	} else if h.effective != nil {
		state.Lingering = distinct(slices.Concat(h.effective.Slots, state.Lingering))
	}
	if state.Candidate != nil && state.Candidate.Hash == file.Hash {
		state.Candidate = nil
	}
	state.Revision++
	state.Rollout, state.Released = "", false
	state.Rollback, state.RollbackTo, state.Declined, state.DeclinedAs = nil, 0, "", ""

	revision.ID, revision.Number, revision.EffectiveAt, revision.File = revisionID(h.ID, state.Revision), state.Revision, d.tx.Now, *file
	h.effective = &revision
	d.tx.Insert(h.effective)
	if oldest := state.Revision - revisionsKept; oldest > 0 {
		d.tx.Delete(&revisionRow{Row: store.Row{ID: revisionID(h.ID, oldest)}})
	}
}

// saveState makes the host's request, addresses and phase follow its files, and writes what changed.
func (d *draft) saveState(h *host) {
	d.offer(h)
	d.hold(h, h.slots())
	h.state.Phase = h.phase()
	if h.storedState != "" && h.storedState == fingerprint(h.state) {
		return
	}
	h.state.Updated, h.storedState = d.tx.Now, ""
	d.tx.Insert(h.state)
}

// hold makes slots the addresses that the host holds, and frees its others.
func (d *draft) hold(h *host, slots []slot) {
	for _, s := range slots {
		if was := slotWith(h.held, s.addr()); was == nil || was.Key != s.Key || was.Subnet != s.Subnet {
			d.ledger.assign(s.addr(), func(a *HeldAddress) {
				if a.Host != "" && a.Host != h.ID || a.Plan != "" {
					d.tx.Fail(fmt.Errorf("%s was about to be given to %s, and belongs to %s", a.Address, h.ID, a.holder()))
				}
				if a.Host, a.Key = h.ID, s.Key; a.IPaddr == "" {
					a.Subnet = s.Subnet
				}
			})
		}
	}
	for _, was := range h.held {
		if slotWith(slots, was.addr()) == nil {
			d.ledger.assign(was.addr(), func(a *HeldAddress) { a.Host, a.Key = "", "" })
		}
	}
	h.held = slots
	d.ledger.putBack()
}
