package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/adopt"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/render"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Files moves hosts' files from candidate to effective, and keeps their addresses held, within one transaction.
type Files struct {
	Ctx       context.Context
	Tx        *store.Tx
	Layout    *layout.Layout
	Allocator *allocator.Allocator
	Pins      *state.Pins
	Renderer  *render.Renderer
	Requests  *Requests
	Adopter   *adopt.Adopter
	Jobs      *state.Jobs
}

// revisionsKept bounds each host's history.
const revisionsKept = 50

// Refresh renders hosts, and brings their candidates, requests and addresses up to date.
func (f *Files) Refresh(hosts []*state.Host) {
	pins := f.Pins.OfHosts(hosts)
	f.Allocator.Prefetch(hosts)
	for _, h := range hosts {
		f.Requests.noteClosed(h)
		file, err := f.Renderer.Render(h, f.Adopter.Adopt(h, pins[h.ID]))
		f.consider(h, file, err)
		f.Save(h)
	}
}

// consider decides what becomes of a render.
func (f *Files) consider(h *state.Host, file *state.File, failure error) {
	status, earlier := h.Status, h.Status.Candidate
	status.Observed = h.Generation
	status.Error = ""
	status.Candidate = nil
	switch {
	case failure != nil:
		status.Error = failure.Error()
	case h.Effective == nil:
		f.promote(h, file, state.Revision{Cause: state.CauseFirstRender})
		if h.Drifted() {
			status.Candidate = file
		}
	case h.IsEffective(file) && !h.Drifted():
		// The same bytes can come about in another way, as when an `ip` call gets a new key.
		if state.Fingerprint(file.Slots, file.Cards) != state.Fingerprint(h.Effective.Slots, h.Effective.Cards) {
			h.Effective.Slots = file.Slots
			h.Effective.Cards = file.Cards
			f.Tx.Put(h.Effective)
		}
	case f.needsNoApproval(h, file):
		f.promoteWithoutApproval(h, file)
	default:
		if earlier != nil && earlier.Hash == file.Hash {
			file.RenderedAt = earlier.RenderedAt
		}
		status.Candidate = file
	}
}

func (f *Files) promoteWithoutApproval(h *state.Host, file *state.File) {
	event := audit.Event{Action: "update-netplan", Object: h.Ref().String(), Diff: h.DiffTo(file)}
	event.Detail = fmt.Sprintf("%s became effective without approval, in the mode %s", file.Hash, h.Spec.UpdateMode)
	audit.Write(f.Ctx, f.Tx, event)
	f.promote(h, file, state.Revision{Cause: h.Spec.UpdateMode})
}

// promote makes a file the effective one. The revision says how that came about.
func (f *Files) promote(h *state.Host, file *state.File, revision state.Revision) {
	status := h.Status
	if h.Effective != nil && status.Rollback == nil && f.Adopter.Move(h, file) {
		f.Jobs.AddHosts([]string{h.ID}, false) // its warnings name those pins
	}
	if status.Agent == nil {
		status.Lingering = nil
	} else if h.Effective != nil {
		status.Lingering = state.Distinct(slices.Concat(h.Effective.Slots, status.Lingering))
	}
	if status.Candidate != nil && status.Candidate.Hash == file.Hash {
		status.Candidate = nil
	}
	status.Revision++
	status.LeaveRollout()
	status.ClearRollback()
	status.ClearDeclined()

	revision.ID = state.RevisionID(h.ID, status.Revision)
	revision.Number = status.Revision
	revision.EffectiveAt = f.Tx.Now
	revision.File = *file
	h.Effective = &revision
	f.Tx.Insert(h.Effective)
	if oldest := status.Revision - revisionsKept; oldest > 0 {
		f.Tx.Delete(&state.Revision{Row: store.Row{ID: state.RevisionID(h.ID, oldest)}})
	}
}

// promoteReviewed also lets the agent replace what it found on the host, since the reviewer saw that go.
func (f *Files) promoteReviewed(h *state.Host, file *state.File, revision state.Revision) {
	agent := h.Status.Agent
	if h.Drifted() {
		agent.Replaceable = agent.FoundDigest
		agent.ClearFound()
		agent.ClearApplied()
	}
	f.promote(h, file, revision)
}

// RollBack makes the file that was asked for effective. What the template gives stays a candidate, but
// is not put up for approval: else the next apply, or a host that updates itself, would undo the rollback.
func (f *Files) RollBack(h *state.Host, revision state.Revision) {
	status := h.Status
	if status.Candidate == nil && status.Error == "" {
		status.Candidate = new(h.Effective.File)
	}
	revision.Cause = cmp.Or(revision.Cause, fmt.Sprintf("rollback to revision %d", status.RollbackTo))
	f.promoteReviewed(h, status.Rollback, revision)
	if status.Candidate != nil {
		status.Declined = status.Candidate.Hash
		status.DeclinedAs = wire.HostRolledBack
	}
}

// Save makes the host's request, addresses and phase follow its files, and writes what changed.
func (f *Files) Save(h *state.Host) {
	f.Requests.sync(h)
	f.Allocator.Record(h)
	h.PutStatus(f.Tx)
}

// needsNoApproval reports whether a host takes a changed file by itself.
func (f *Files) needsNoApproval(h *state.Host, file *state.File) bool {
	differsFromExport := h.RunsItsExport() && h.Effective.Cards.Ordered == nil // no render has equaled it yet
	if !h.UpdatesItself(f.Tx.Now) || h.Drifted() || differsFromExport {
		return false
	}
	return file.Hash != h.Status.Declined && h.Status.Rollback == nil && len(f.Requests.RoleRisks(h)) == 0
}
