package wire

// HostReview holds the changes that wait for approval, with like ones grouped.
type HostReview struct {
	// Hash covers every host and candidate in the review.
	Hash   string       `json:"hash"`
	Groups []*HostGroup `json:"groups"`
}

// HostGroup holds hosts whose diffs differ only in their own names, MACs and addresses.
type HostGroup struct {
	Hash  string   `json:"hash"`
	Hosts []string `json:"hosts"`
	// Diff and Risks are those of the first host.
	Diff  string   `json:"diff"`
	Risks []string `json:"risks,omitempty"`
	// Approval is the id of the request that has the fewest approvals among the group's, and ApprovedBy names those.
	Approval   string   `json:"approval,omitempty"`
	ApprovedBy []string `json:"approvedBy,omitempty"`
	// Pace is the one that an earlier approver has set. It holds unless the last approver sets another.
	Pace *RolloutPace `json:"pace,omitempty"`
}

// HostSelection is a set of hosts, and the hash with which a review showed them.
type HostSelection struct {
	// Namespace is empty for all.
	Namespace string `json:"namespace,omitempty"`
	Selector  string `json:"selector,omitempty"`
	// Hash is that of the review, or of one of its groups.
	Hash string `json:"hash"`
}

// HostApproval approves one host's candidate.
type HostApproval struct {
	Hash string `json:"hash" doc:"The candidate's hash, or at least its first 12 characters."`
	Consent
}

// FleetApproval approves a review, or one of its groups.
type FleetApproval struct {
	HostSelection
	RolloutPace
	Consent
}

// FleetRejection rejects a review, or one of its groups.
type FleetRejection struct {
	HostSelection
	Comment string `json:"comment,omitempty"`
}

// HostRollback asks for an earlier file to be effective again.
type HostRollback struct {
	Revision int    `json:"revision,omitempty" minimum:"0" doc:"By default, the one before the effective file."`
	DryRun   bool   `json:"dryRun,omitempty" doc:"Give the diff and the risks, and store nothing."`
	Reason   string `json:"reason,omitempty" doc:"For the audit trail, and for the other person if it takes two."`
	Consent
}

// HostDecision is what an approval did for one host.
type HostDecision struct {
	Host     string `json:"host"`
	Hash     string `json:"hash"`
	Approval string `json:"approval"`
	// Effective is false while the request waits for another person.
	Effective bool     `json:"effective"`
	Risks     []string `json:"risks,omitempty"`
	// Diff is set only by a dry run.
	Diff string `json:"diff,omitempty"`
}

// FleetDecision is what an approval or a rejection of many hosts did.
type FleetDecision struct {
	Items []*HostDecision `json:"items"`
	// Rollout is set if two or more of the hosts have agents.
	Rollout *Rollout `json:"rollout,omitempty"`
}

// HostImpact is what an apply would do to hosts and Subnets.
type HostImpact struct {
	// Created holds the hosts that would get their first file.
	Created []string `json:"created"`
	// Groups holds the hosts whose file would change, and Automatic those among them that would not wait for approval.
	Groups    []*HostGroup `json:"groups"`
	Automatic []string     `json:"automatic"`
	// Moves says of each host whose addresses would change, which it would lose and gain.
	Moves    []HostRemark `json:"moves"`
	Failures []HostRemark `json:"failures"`
	Warnings []HostRemark `json:"warnings"`
	Subnets  []SubnetRoom `json:"subnets"`
}

// HostRemark is something to know about a host.
type HostRemark struct {
	Host    string `json:"host"`
	Message string `json:"message"`
}

// SubnetRoom is what would be left in a Subnet.
type SubnetRoom struct {
	Subnet      string  `json:"subnet"`
	Capacity    float64 `json:"capacity"`
	Allocatable float64 `json:"allocatable"`
}
