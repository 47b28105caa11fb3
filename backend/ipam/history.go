package ipam

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/netplan"
)

// Revision is a file that is, or was, a host's effective one.
type Revision struct {
	Number      int       `json:"number"`
	Hash        string    `json:"hash"`
	Path        string    `json:"path"`
	Content     string    `json:"content"`
	CloudInit   string    `json:"cloudInit"`
	EffectiveAt time.Time `json:"effectiveAt"`
	Cause       string    `json:"cause"`
	ApprovedBy  []string  `json:"approvedBy,omitempty"`
	Approval    string    `json:"approval,omitempty"`
	// Diff is against the revision before. Only History sets it.
	Diff string `json:"diff,omitempty"`
}

// Devices returns the interfaces of the file.
func (r *Revision) Devices() []netplan.Device { return netplan.Devices(r.Content) }

func (r *revisionRow) shown() *Revision {
	if r == nil {
		return nil
	}
	return &Revision{
		Number: r.Number, Hash: r.Hash, Path: FilePath, Content: r.Content, CloudInit: netplan.CloudInit(r.Content),
		EffectiveAt: r.EffectiveAt.UTC(), Cause: r.Cause, ApprovedBy: r.ApprovedBy, Approval: r.Approval,
	}
}

// File returns a host's effective file.
func (s *Service) File(ctx context.Context, namespace, name string) (*Revision, error) {
	h, err := s.Host(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	if h.Effective == nil {
		return nil, noFileYet(h.ID, h.Message)
	}
	return h.Effective, nil
}

func noFileYet(host, reason string) error {
	return fault.New(fault.Refused, "IpamHost %s has no file yet: %s", host, reason)
}

// History returns a host's effective files, newest first.
func (s *Service) History(ctx context.Context, namespace, name string) (history []*Revision, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read a host's history"); err != nil {
		return nil, err
	}
	id := idOf(namespace, name)
	err = s.store.View(ctx, func(r store.Reader) error {
		if row, err := store.Get[hostRow](r, id); row == nil {
			return cmp.Or(err, catalog.NotFound(refOf(kindHost, id)))
		}
		rows, err := readRevisions(r, id)
		history = each(rows, (*revisionRow).shown)
		return err
	})
	for i := range len(history) - 1 {
		history[i].Diff = manifest.DiffText(history[i+1].Content, history[i].Content)
	}
	return history, err
}

// RollBack asks for an earlier file to be effective again, and gives the caller's
// approval to that. The revision 0 is the one before the effective file.
func (s *Service) RollBack(ctx context.Context, namespace, name string, revision int, consent approval.Consent) (decision *Decision, err error) {
	if err := identity.Require(ctx, identity.Operator, "roll a host's network back"); err != nil {
		return nil, err
	}
	err = s.update(ctx, func(d *draft) error {
		h, err := d.host(idOf(namespace, name))
		if err != nil {
			return err
		}
		d.noteVerdict(h)
		earlier, err := d.rollbackTarget(h, cmp.Or(revision, h.state.RollbackTo, h.state.Revision-1))
		if err != nil {
			return err
		}
		h.state.Rollback, h.state.RollbackTo = &earlier.File, earlier.Number
		d.saveState(h)
		decision, err = d.approve(h, consent)
		return err
	})
	return decision, err
}

func (d *draft) rollbackTarget(h *host, number int) (*revisionRow, error) {
	earlier, err := store.Get[revisionRow](d.tx, revisionID(h.ID, number))
	switch {
	case err != nil:
		return nil, err
	case earlier == nil && h.state.Revision < 2:
		return nil, fault.New(fault.Refused, "IpamHost %s has no earlier file to go back to", h.ID)
	case earlier == nil:
		return nil, fault.New(fault.NotFound, "IpamHost %s has no revision %d; `holdfast host history` lists them", h.ID, number)
	case earlier.Hash == h.effective.Hash && !h.reverted() && !h.foreign():
		return nil, fault.New(fault.Conflict, "revision %d of IpamHost %s is the same as its effective file", number, h.ID)
	}
	pins := pinsOf(h, d.pinsFor([]*host{h})[h.ID])
	for _, s := range earlier.Slots {
		err := d.checkClaim(h, pins, s.addr())
		if from := d.subnet(s.Subnet); s.Subnet != "" && (from == nil || !from.admits(s.addr()) || cmp.Or(d.subnetGiving(s.addr()), from) != from) {
			err = fmt.Errorf("%s is no longer in Subnet %s", s.addr(), s.Subnet)
		}
		if err != nil {
			return nil, fault.New(fault.Refused, "IpamHost %s cannot go back to revision %d: %v; undo the change in its template instead", h.ID, number, err)
		}
	}
	return earlier, nil
}

// rollBack makes the file that was asked for effective. What the template gives stays a candidate, but
// is not offered: else the next apply, or a host that updates itself, would undo the rollback.
func (d *draft) rollBack(h *host, revision revisionRow) {
	state := h.state
	if state.Candidate == nil && state.Error == "" {
		state.Candidate = new(h.effective.File)
	}
	revision.Cause = cmp.Or(revision.Cause, fmt.Sprintf("rollback to revision %d", state.RollbackTo))
	if d.promoteReviewed(h, state.Rollback, revision); state.Candidate != nil {
		state.Declined, state.DeclinedAs = state.Candidate.Hash, RolledBack
	}
}
