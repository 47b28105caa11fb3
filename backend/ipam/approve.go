package ipam

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/store"
)

// Decision is what an approval did for one host.
type Decision struct {
	Host     string `json:"host"`
	Hash     string `json:"hash"`
	Approval string `json:"approval"`
	// Effective is false while the request waits for another person.
	Effective bool     `json:"effective"`
	Risks     []string `json:"risks,omitempty"`
}

// shortHash is how much of a hash is shown to people, and the least that they must give.
const shortHash = 12

// Short returns as much of a hash as it takes to approve.
func Short(hash string) string { return hash[:min(len(hash), shortHash)] }

func checkHash(given string) error {
	if len(given) < shortHash {
		return fault.New(fault.InvalidArgument, "give the hash of what you reviewed, or at least its first %d characters", shortHash)
	}
	return nil
}

// Approve gives the caller's approval to the host's candidate, if that has the hash.
func (s *Service) Approve(ctx context.Context, namespace, name, hash string, consent approval.Consent) (decision *Decision, err error) {
	if err := cmp.Or(identity.Require(ctx, identity.Operator, "approve a host's network"), checkHash(hash)); err != nil {
		return nil, err
	}
	err = s.update(ctx, func(d *draft) error {
		h, err := d.host(idOf(namespace, name))
		if err != nil {
			return err
		}
		if err := d.checkOffered(h); err != nil {
			return err
		}
		if !strings.HasPrefix(h.offered().Hash, hash) {
			return fault.New(fault.Conflict, "the candidate of IpamHost %s is %s, not %s; review it again with `holdfast host diff`",
				h.ID, Short(h.offered().Hash), Short(hash))
		}
		decision, err = d.approve(h, consent)
		return err
	})
	return decision, err
}

// checkOffered says why a host has nothing to approve, or returns nil.
func (d *draft) checkOffered(h *host) error {
	d.noteVerdict(h)
	switch phase := h.phase(); {
	case phase == AwaitingApproval:
		return nil
	case phase == Failed || h.state.Candidate != nil:
		return fault.New(fault.Refused, "IpamHost %s has nothing to approve: %s", h.ID, h.messageFor(phase))
	}
	return fault.New(fault.Conflict, "IpamHost %s has nothing to approve: no change is waiting", h.ID)
}

// approve gives the caller's approval to the file that the host has on offer.
func (d *draft) approve(h *host, consent approval.Consent) (*Decision, error) {
	if h.state.Request == "" {
		d.saveState(h)
	}
	request, err := store.Get[approval.Request](d.tx, h.state.Request)
	if err != nil || request == nil {
		return nil, cmp.Or(err, fmt.Errorf("the request of %s is missing", h.ID))
	}
	err = d.approvals.ApproveIn(d.ctx, d.tx, request, consent)
	return &Decision{Host: h.ID, Hash: request.Digest, Approval: request.ID, Effective: request.State == approval.Approved, Risks: request.Risks}, err
}

// takeEffect is the one way in which a person's act makes a file effective.
func (s *Service) takeEffect(ctx context.Context, tx *store.Tx, request *approval.Request) error {
	return s.within(ctx, tx, func(d *draft) error {
		h, err := d.host(request.Subject)
		if err != nil {
			return err
		}
		state, file := h.state, h.offered()
		if file == nil || file.Hash != request.Digest || state.Request != request.ID || !slices.Equal(state.Offer.Duties, d.dutyRisks(h)) {
			return approval.ErrChanged
		}
		state.Request = "" // it is closed, so there is nothing to withdraw
		revision := revisionRow{ApprovedBy: request.Approvers(), Approval: request.ID}
		if state.Rollback != nil {
			d.rollBack(h, revision)
		} else {
			revision.Cause = "approved"
			d.promoteReviewed(h, file, revision)
		}
		d.saveState(h)
		return nil
	})
}

// promoteReviewed also lets the agent replace what it found on the host, since the reviewer saw that go.
func (d *draft) promoteReviewed(h *host, file *File, revision revisionRow) {
	if agent := h.state.Agent; h.foreign() {
		agent.Replaceable, agent.Found, agent.FoundDigest = agent.FoundDigest, "", ""
		agent.Applied, agent.AppliedAt = "", nil
	}
	d.promote(h, file, revision)
}

// allowUpdate acts on netconfigUpdateAllow, and returns a sentence on what came of it.
//
// It approves only as it turns true, so a file that is left that way approves once. A fresh export
// that says true is a new act: its resourceVersion differs, and its status names what its author saw.
func (d *draft) allowUpdate(h *host, in *incoming[HostSpec], force bool) (string, error) {
	const nothing = "netconfigUpdateAllow approved nothing: "
	earlier := h.Allowed
	if h.Allowed = ""; !in.body.Spec.UpdateAllow {
		return "", nil
	}
	if h.Allowed = "at " + in.Text("metadata.resourceVersion"); h.Allowed == earlier && !force {
		return nothing + "it was true at the last apply too. Apply it as false first, or use `holdfast host approve`.", nil
	}
	if h.ID == "" {
		return nothing + "a host's first file needs no approval.", nil
	}
	if refusal := d.checkOffered(h); refusal != nil {
		_, reason, _ := strings.Cut(refusal.Error(), ": ")
		return nothing + reason + ".", nil
	}
	hash := h.offered().Hash
	seen := cmp.Or(in.Text("status.netconfigCandidateState"), in.Text("status.netconfigV2state"))
	switch {
	case h.state.Rollback != nil:
		return nothing + "what waits is a rollback. Use `holdfast host approve`.", nil
	case seen != "" && !strings.Contains(seen, hash):
		return nothing + "the candidate has changed since this document was exported.", nil
	}
	decision, err := d.approve(h, approval.Consent{AcceptRisk: true, Comment: "netconfigUpdateAllow"})
	if fault.Is(err, fault.Refused) {
		return nothing + err.Error() + ".", nil
	} else if err != nil {
		return "", err
	}
	note := "netconfigUpdateAllow approved " + hash + "."
	if !decision.Effective {
		note += " It waits for another person's approval."
	}
	if len(decision.Risks) > 0 {
		note += " It is high risk: " + strings.Join(decision.Risks, "; ") + "."
	}
	return note, nil
}
