package ipam

import (
	"fmt"
	"slices"
	"time"

	"holdfast/backend/ipam/netplan"
)

// agentState is what a host's agent last reported.
type agentState struct {
	Applied   string     `json:"applied,omitempty"`
	AppliedAt *time.Time `json:"appliedAt,omitempty"`
	// Replaceable is the digest of an /etc/netplan that the agent may replace without a further review.
	Replaceable string `json:"replaceable,omitempty"`
	// Found is what else the host has there, and FoundDigest its digest.
	Found       string `json:"found,omitempty"`
	FoundDigest string `json:"foundDigest,omitempty"`
	// Reverted is the revision that the agent last went back from.
	Reverted int    `json:"reverted,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Differences are between the running host and what Holdfast has of it, each a sentence.
	Differences []string `json:"differences,omitempty"`
}

// takeIn brings the host's state up to a report, and says whether that changed it.
func (h *host) takeIn(report *Report, now time.Time) (changed bool) {
	state := h.state
	before := fingerprint(state.Agent, state.Lingering)
	if state.Agent == nil {
		state.Agent = &agentState{}
	}
	agent := state.Agent
	agent.Found, agent.FoundDigest = "", ""
	switch {
	case report.Digest == report.Applied && h.recalls(report.Applied):
		if agent.Replaceable = ""; agent.Applied != report.Applied {
			agent.Applied, agent.AppliedAt = report.Applied, &now
		}
	case report.Digest == agent.Replaceable:
		agent.Applied, agent.AppliedAt = "", nil
	default:
		found := netplan.Merge(report.Files)
		if h.effective != nil && (report.Digest == h.effective.Hash || found == h.effective.Content) {
			// The host was provisioned with this file, so there is no change to review.
			agent.Replaceable, agent.Applied, agent.AppliedAt = report.Digest, "", nil
		} else {
			agent.Found, agent.FoundDigest = found, report.Digest
		}
	}
	if revert := report.Revert; revert != nil && h.effective != nil && revert.Order == h.orderID() {
		agent.Reverted, agent.Reason = state.Revision, revert.Reason
	}
	has := func(s slot) bool { return slices.Contains(report.Addresses, s.addr().String()) }
	if h.confirmed() {
		state.Rollout, state.Released = "", false
		state.Lingering = keep(state.Lingering, func(s slot) bool { return has(s) && slotWith(h.effective.Slots, s.addr()) == nil })
	}
	agent.Differences = h.differences(report.NICs, has)
	return before != fingerprint(agent, state.Lingering)
}

// recalls reports whether a file that an agent once confirmed is one of this host's. It is not if the host has been deleted and made again.
func (h *host) recalls(hash string) bool {
	return hash == h.state.Agent.Applied || h.effective != nil && (hash == h.effective.Hash || h.state.Agent.Applied != "" || h.state.Agent.Replaceable != "")
}

func (h *host) differences(nics []NIC, has func(slot) bool) (all []string) {
	for _, declared := range h.Spec.NICs {
		byName := slices.IndexFunc(nics, func(nic NIC) bool { return nic.Name == declared.Name })
		switch {
		case slices.ContainsFunc(nics, func(nic NIC) bool { return nic.MAC == declared.MAC }):
		case byName >= 0:
			all = append(all, fmt.Sprintf("%s has the MAC %s on the host, and %s in nicMACmap", declared.Name, nics[byName].MAC, declared.MAC))
		default:
			all = append(all, fmt.Sprintf("the host has no NIC %s (%s)", declared.Name, declared.MAC))
		}
	}
	if !h.confirmed() {
		return all
	}
	for _, s := range h.effective.Slots {
		if s.Interface != "" && !has(s) {
			all = append(all, fmt.Sprintf("the host lacks %s on %s", s.addr(), s.Interface))
		}
	}
	for _, s := range h.state.Lingering {
		all = append(all, fmt.Sprintf("the host still has %s from an earlier file, so that stays held", s.addr()))
	}
	return all
}
