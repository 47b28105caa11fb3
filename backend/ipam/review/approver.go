package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Approver gives the caller's approval to hosts' files, within one transaction.
type Approver struct {
	Ctx       context.Context
	Tx        *store.Tx
	Approvals *approval.Service
	Hosts     *state.Hosts
	Files     *Files
}

// whyNothingWaits says why a host has nothing to approve, and with which code that is refused. It gives "" otherwise.
func (a *Approver) whyNothingWaits(h *state.Host) (reason string, code fault.Code) {
	a.Files.Requests.noteClosed(h)
	phase := h.CurrentPhase()
	switch {
	case phase == wire.HostAwaitingApproval:
		return "", ""
	case phase == wire.HostFailed || h.Status.Candidate != nil:
		return h.MessageFor(phase), fault.Refused
	}
	return "no change is waiting", fault.Conflict
}

// ApproveHost approves a host's candidate, if that has the hash.
func (a *Approver) ApproveHost(id, hash string, consent approval.Consent) (*wire.HostDecision, error) {
	h, err := a.Hosts.Get(id)
	if err != nil {
		return nil, err
	}
	if reason, code := a.whyNothingWaits(h); code != "" {
		return nil, fault.New(code, "IpamHost %s has nothing to approve: %s", h.ID, reason)
	}
	pending := h.PendingFile().Hash
	if !strings.HasPrefix(pending, hash) {
		return nil, fault.New(fault.Conflict, "the candidate of IpamHost %s is %s, not %s; "+
			"review it again with `holdfast host diff`",
			h.ID, wire.ShortHash(pending), wire.ShortHash(hash))
	}
	return a.approve(h, consent)
}

// ApproveGroups approves every host of the groups, and fails if it cannot approve one.
// A host that then still waits keeps the pace, for its last approver.
func (a *Approver) ApproveGroups(
	groups []*wire.HostGroup, consent approval.Consent, pace wire.RolloutPace,
) ([]*wire.HostDecision, error) {
	return a.decideGroups(groups, func(h *state.Host) (*wire.HostDecision, error) {
		decision, err := a.approve(h, consent)
		if err == nil && !decision.Effective && pace != (wire.RolloutPace{}) {
			pending := *h.Status.Pending
			pending.Pace = &pace
			h.Status.Pending = &pending
			a.Files.Save(h)
		}
		return decision, err
	})
}

// RejectGroups rejects the candidate of every host of the groups, and fails if it cannot reject one.
func (a *Approver) RejectGroups(groups []*wire.HostGroup, comment string) ([]*wire.HostDecision, error) {
	return a.decideGroups(groups, func(h *state.Host) (*wire.HostDecision, error) {
		request, err := a.requestOf(h)
		if err != nil {
			return nil, err
		}
		err = a.Approvals.RejectIn(a.Ctx, a.Tx, request, comment)
		return decisionOn(h, request), err
	})
}

func (a *Approver) decideGroups(
	groups []*wire.HostGroup, decide func(*state.Host) (*wire.HostDecision, error),
) ([]*wire.HostDecision, error) {
	var ids []string
	for _, group := range groups {
		ids = append(ids, group.Hosts...)
	}
	var decisions []*wire.HostDecision
	for _, h := range a.Hosts.Load(ids) {
		decision, err := decide(h)
		if err == nil {
			decisions = append(decisions, decision)
			continue
		}
		public := fault.Public(err)
		if public.Code == fault.Internal {
			return nil, err
		}
		return nil, fault.New(public.Code, "IpamHost %s: %s", h.ID, public.Message)
	}
	return decisions, nil
}

// TakeEffect makes the file of an approved request effective. No act of a person does so in any other way.
func (a *Approver) TakeEffect(request *approval.Request) error {
	h, err := a.Hosts.Get(request.Subject)
	if err != nil {
		return err
	}
	status := h.Status
	file := h.PendingFile()
	if file == nil || file.Hash != request.Digest || status.Request != request.ID {
		return approval.ErrChanged
	}
	if !slices.Equal(status.Pending.RoleRisks, a.Files.Requests.RoleRisks(h)) {
		return approval.ErrChanged
	}
	status.Request = "" // it is closed, so there is nothing to withdraw
	revision := state.Revision{ApprovedBy: request.Approvers(), Approval: request.ID}
	if status.Rollback != nil {
		a.Files.RollBack(h, revision)
	} else {
		revision.Cause = "approved"
		a.Files.promoteReviewed(h, file, revision)
	}
	a.Files.Save(h)
	return nil
}

// RollBack asks for an earlier file to be effective again, and approves that. Revision 0 is the one before the
// effective file.
func (a *Approver) RollBack(id string, wanted wire.HostRollback) (*wire.HostDecision, error) {
	a.Files.Requests.rollbackReason = wanted.Reason
	h, err := a.askForRollback(id, wanted.Revision)
	if err != nil {
		return nil, err
	}
	return a.approve(h, wanted.Consent)
}

// PreviewRollback gives the diff and the risks of a rollback. Its transaction must not be stored.
func (a *Approver) PreviewRollback(id string, revision int) (*wire.HostDecision, error) {
	h, err := a.askForRollback(id, revision)
	if err != nil {
		return nil, err
	}
	request, err := a.requestOf(h)
	if err != nil {
		return nil, err
	}
	return &wire.HostDecision{Host: h.ID, Hash: request.Digest, Risks: request.Risks, Diff: request.Diff}, nil
}

func (a *Approver) askForRollback(id string, revision int) (*state.Host, error) {
	h, err := a.Hosts.Get(id)
	if err != nil {
		return nil, err
	}
	a.Files.Requests.noteClosed(h)
	earlier, err := a.Files.rollbackTarget(h, cmp.Or(revision, h.Status.RollbackTo, h.Status.Revision-1))
	if err != nil {
		return nil, err
	}
	h.Status.Rollback = &earlier.File
	h.Status.RollbackTo = earlier.Number
	a.Files.Save(h)
	return h, nil
}

// approve gives the caller's approval to the file that waits for it.
func (a *Approver) approve(h *state.Host, consent approval.Consent) (*wire.HostDecision, error) {
	request, err := a.requestOf(h)
	if err != nil {
		return nil, err
	}
	err = a.Approvals.ApproveIn(a.Ctx, a.Tx, request, consent)
	return decisionOn(h, request), err
}

func (a *Approver) requestOf(h *state.Host) (*approval.Request, error) {
	if h.Status.Request == "" {
		a.Files.Save(h)
	}
	request, err := store.Get[approval.Request](a.Tx, h.Status.Request)
	if err != nil || request == nil {
		return nil, cmp.Or(err, fmt.Errorf("the request of %s is missing", h.ID))
	}
	return request, nil
}

func decisionOn(h *state.Host, request *approval.Request) *wire.HostDecision {
	return &wire.HostDecision{
		Host:      h.ID,
		Hash:      request.Digest,
		Approval:  request.ID,
		Effective: request.State == approval.Approved,
		Risks:     request.Risks,
	}
}

// AllowUpdate acts on netconfigUpdateAllow, and returns a sentence on what came of it, and whether it approved.
//
// It approves only as it turns true, so a file that is left that way approves once. A fresh export
// that says true is a new act: its resourceVersion differs, and its status names what its author saw.
func (a *Approver) AllowUpdate(
	h *state.Host, in *spec.Incoming[spec.Host], force bool,
) (note string, approved bool, _ error) {
	const nothing = "netconfigUpdateAllow approved nothing: "
	earlier := h.Allowed
	h.Allowed = ""
	if !in.Body.Spec.UpdateAllow {
		return "", false, nil
	}
	h.Allowed = "at " + in.Text("metadata.resourceVersion")
	if h.Allowed == earlier && !force {
		return nothing + "it was true at the last apply too. " +
			"Apply it as false first, or use `holdfast host approve`.", false, nil
	}
	if h.ID == "" {
		return nothing + "a host's first file needs no approval.", false, nil
	}
	if reason, code := a.whyNothingWaits(h); code != "" {
		return nothing + reason + ".", false, nil
	}
	hash := h.PendingFile().Hash
	seen := cmp.Or(in.Text("status.netconfigCandidateState"), in.Text("status.netconfigV2state"))
	switch {
	case h.Status.Rollback != nil:
		return nothing + "what waits is a rollback. Use `holdfast host approve`.", false, nil
	case seen != "" && !strings.Contains(seen, hash):
		return nothing + "the candidate has changed since this document was exported.", false, nil
	}
	decision, err := a.approve(h, approval.Consent{AcceptRisk: true, Comment: "netconfigUpdateAllow"})
	if fault.Is(err, fault.Refused) {
		return nothing + err.Error() + ".", false, nil
	}
	if err != nil {
		return "", false, err
	}
	note = "netconfigUpdateAllow approved " + hash + "."
	if !decision.Effective {
		note += " It waits for another person's approval."
	}
	if len(decision.Risks) > 0 {
		note += " It is high risk: " + strings.Join(decision.Risks, "; ") + "."
	}
	return note, true, nil
}
