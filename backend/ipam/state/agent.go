package state

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/wire"
)

// Agent is what a host's agent last reported.
type Agent struct {
	Applied   string     `json:"applied,omitempty"`
	AppliedAt *time.Time `json:"appliedAt,omitempty"`
	// Replaceable is the digest of an /etc/netplan that the agent may replace without a further review.
	Replaceable string `json:"replaceable,omitempty"`
	// Found is what the host has there that nobody has reviewed, and FoundDigest is its digest.
	Found       string `json:"found,omitempty"`
	FoundDigest string `json:"foundDigest,omitempty"`
	// Reverted is the revision that the agent last went back from, and Reason says why.
	Reverted int    `json:"reverted,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Differences says in sentences how the running host differs from what Holdfast has of it.
	Differences []string `json:"differences,omitempty"`
	// Addresses are the host's, in order, and Adopted those of them that have been pinned.
	Addresses []Assigned   `json:"addresses,omitempty"`
	Adopted   []netip.Addr `json:"adopted,omitempty"`
	// Caller is the address that the agent calls from, if that is known.
	Caller netip.Addr `json:"caller,omitzero"`
}

// ClearApplied forgets which file the agent confirmed.
func (a *Agent) ClearApplied() {
	a.Applied = ""
	a.AppliedAt = nil
}

// ClearFound forgets the unreviewed files that the agent found.
func (a *Agent) ClearFound() {
	a.Found = ""
	a.FoundDigest = ""
}

// OrderID names the order to apply the host's effective file. It has the UID in it, since the revisions of a host
// that was deleted and made again count from 1 anew.
func OrderID(h *Host) string { return fmt.Sprintf("%s/%d", h.UID, h.Status.Revision) }

// RecordReport brings the host's status up to an agent's report, and says whether that changed it.
func RecordReport(h *Host, report *wire.AgentReport, now time.Time) (changed bool) {
	status := h.Status
	before := Fingerprint(status.Agent, status.Lingering)
	if status.Agent == nil {
		status.Agent = &Agent{}
	}
	recordFiles(h, report, now)
	recordAddresses(status.Agent, report)
	if report.Revert != nil && h.Effective != nil && report.Revert.Order == OrderID(h) {
		status.Agent.Reverted = status.Revision
		status.Agent.Reason = report.Revert.Reason
	}
	if h.Confirmed() {
		status.LeaveRollout()
		status.Agent.Adopted = nil
		status.Lingering = lists.Filter(status.Lingering, func(s Slot) bool {
			return hasAddress(report, s) && SlotWith(h.Effective.Slots, s.Addr()) == nil
		})
	}
	status.Agent.Differences = append(nicDifferences(h, report), addressDifferences(h, report)...)
	return before != Fingerprint(status.Agent, status.Lingering)
}

// HasNews says whether RecordReport would change the host, and leaves the host as it is.
func HasNews(h *Host, report *wire.AgentReport, now time.Time) bool {
	trial := *h
	trial.Status = new(*h.Status)
	if h.Status.Agent != nil {
		trial.Status.Agent = new(*h.Status.Agent)
	}
	return RecordReport(&trial, report, now)
}

func recordAddresses(agent *Agent, report *wire.AgentReport) {
	agent.Addresses = assignedIn(report, agent.Found)
	if source, err := address.Parse(report.Source); err == nil && agent.Find(source) != nil {
		agent.Caller = source
	}
	if agent.Find(agent.Caller) == nil {
		agent.Caller = netip.Addr{}
	}
}

// recordFiles decides whether the host runs a file of Holdfast's, one that may be replaced, or one to review.
func recordFiles(h *Host, report *wire.AgentReport, now time.Time) {
	agent := h.Status.Agent
	underReview := agent.FoundDigest == report.Digest
	agent.ClearFound()
	if report.Digest == report.Applied && isOwnFile(h, report.Applied) {
		agent.Replaceable = ""
		if agent.Applied != report.Applied {
			agent.Applied = report.Applied
			agent.AppliedAt = &now
		}
		return
	}
	if report.Digest == agent.Replaceable {
		agent.ClearApplied()
		return
	}
	found := netplan.Mask(netplan.Merge(report.Files))
	if h.Effective != nil && (report.Digest == h.Effective.Hash || found == h.Effective.Text() && !underReview) {
		// The host was provisioned with this file, so there is no change to review.
		agent.Replaceable = report.Digest
		agent.ClearApplied()
		return
	}
	agent.Found = found
	agent.FoundDigest = report.Digest
}

// isOwnFile reports whether a file that an agent once confirmed is one of this host's.
// It is not if the host has been deleted and made again.
func isOwnFile(h *Host, hash string) bool {
	agent := h.Status.Agent
	if hash == agent.Applied {
		return true
	}
	knownBefore := agent.Applied != "" || agent.Replaceable != ""
	return h.Effective != nil && (hash == h.Effective.Hash || knownBefore)
}

func hasAddress(report *wire.AgentReport, slot Slot) bool {
	return slices.Contains(report.Addresses, slot.Addr().String())
}

func nicDifferences(h *Host, report *wire.AgentReport) []string {
	var all []string
	for _, declared := range h.Spec.NICs {
		if slices.ContainsFunc(report.NICs, func(nic wire.NIC) bool { return nic.MAC == declared.MAC }) {
			continue
		}
		i := slices.IndexFunc(report.NICs, func(nic wire.NIC) bool { return nic.Name == declared.Name })
		if i < 0 {
			all = append(all, fmt.Sprintf("the host has no NIC %s (%s)", declared.Name, declared.MAC))
			continue
		}
		all = append(all, fmt.Sprintf("%s has the MAC %s on the host, and %s in nicMACmap",
			declared.Name, report.NICs[i].MAC, declared.MAC))
	}
	return all
}

func addressDifferences(h *Host, report *wire.AgentReport) []string {
	if !h.Confirmed() {
		return nil
	}
	var all []string
	for _, slot := range h.Effective.Slots {
		if slot.Interface != "" && !hasAddress(report, slot) {
			all = append(all, fmt.Sprintf("the host lacks %s on %s", slot.Addr(), slot.Interface))
		}
	}
	for _, slot := range h.Status.Lingering {
		all = append(all, fmt.Sprintf("the host still has %s from an earlier file, so that stays held", slot.Addr()))
	}
	return all
}

// ForgetConfirmations is for a cluster whose state may be older than its hosts' files, as after a restore.
// An agent would otherwise be told to go back to the effective file. Now the file that it runs waits for review.
func ForgetConfirmations(tx *store.Tx) {
	statuses, err := store.Select[Status](tx, nil)
	tx.Fail(err)
	for _, status := range statuses {
		if status.Agent != nil {
			status.Agent.ClearApplied()
			status.Agent.Replaceable = ""
			tx.Put(status)
		}
	}
}
