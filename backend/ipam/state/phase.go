package state

import (
	"fmt"
	"strings"

	"holdfast/backend/wire"
)

// CurrentPhase works out the phase from the host's files and from what its agent reported.
func (h *Host) CurrentPhase() wire.HostPhase {
	status := h.Status
	switch {
	case status.Observed == 0:
		return wire.HostRendering
	case h.PendingFile() != nil:
		return wire.HostAwaitingApproval
	case status.Error != "":
		return wire.HostFailed
	case h.Reverted():
		return wire.HostReverted
	case status.Rollout != "" && !status.Released && !h.Drifted():
		return wire.HostScheduled
	case status.Agent != nil && !h.Confirmed() && !h.Drifted():
		return wire.HostApplying
	case status.Candidate != nil:
		return status.DeclinedAs
	}
	return wire.HostReady
}

// ShownPhase is the phase that people see. It is the stored one, unless the document has a generation that has not
// been rendered yet.
func ShownPhase(stored wire.HostPhase, observed, generation int64) wire.HostPhase {
	if observed != generation {
		return wire.HostRendering
	}
	return stored
}

// ShownPhase is the package's ShownPhase for this host.
func (h *Host) ShownPhase() wire.HostPhase {
	return ShownPhase(h.Status.Phase, h.Status.Observed, h.Generation)
}

// Message explains the phase that people see. It is empty for a host that is ready.
func (h *Host) Message() string { return h.MessageFor(h.ShownPhase()) }

// MessageFor explains a phase of the host.
func (h *Host) MessageFor(phase wire.HostPhase) string {
	const reopen = "; change it, or put it up for approval again with `holdfast apply --force`"
	status := h.Status
	switch phase {
	case wire.HostRendering:
		return "it has not been rendered yet"
	case wire.HostFailed:
		return strings.ReplaceAll(status.Error, "\n", "; also ")
	case wire.HostAwaitingApproval:
		return h.pendingMessage()
	case wire.HostScheduled:
		return fmt.Sprintf("revision %d is approved, and waits for its batch of rollout %s", status.Revision, status.Rollout)
	case wire.HostRejected:
		return "candidate " + wire.ShortHash(status.Declined) + " was rejected" + reopen
	case wire.HostRolledBack:
		return "a rollback keeps candidate " + wire.ShortHash(status.Declined) + " from being effective" + reopen
	case wire.HostApplying:
		return fmt.Sprintf("revision %d is approved, and its agent has not confirmed it yet", status.Revision)
	case wire.HostReverted:
		return fmt.Sprintf("its agent went back from revision %d: %s; correct it, roll it back, "+
			"or try it again with `holdfast host rollback --to %[1]d`", status.Revision, status.Agent.Reason)
	}
	return ""
}

func (h *Host) pendingMessage() string {
	status := h.Status
	hash := wire.ShortHash(h.PendingFile().Hash)
	message := "candidate " + hash
	switch {
	case status.Rollback != nil:
		message = fmt.Sprintf("the rollback to revision %d, %s", status.RollbackTo, hash)
	case h.Drifted() && status.Agent.Found == h.PendingFile().Content:
		message += ", which says the same as the files that the agent found on the host"
	case h.Drifted():
		message += ", in place of what the agent found on the host"
	}
	if status.Pending != nil && len(status.Pending.Risks) > 0 {
		message += "; high risk: " + strings.Join(status.Pending.Risks, "; ")
	}
	return message
}
