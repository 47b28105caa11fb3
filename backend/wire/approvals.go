package wire

import "time"

// Approval is a request for approval, and what became of it.
type Approval struct {
	ID string `json:"id"`
	Proposal
	State       ApprovalState `json:"state"`
	RequestedBy string        `json:"requestedBy"`
	RequestedAt time.Time     `json:"requestedAt"`
	ExpiresAt   *time.Time    `json:"expiresAt,omitempty"`
	Decisions   []Decision    `json:"decisions,omitempty"`
	Comments    []Comment     `json:"comments,omitempty"`
	ClosedAt    *time.Time    `json:"closedAt,omitempty"`
}

// Approvers names those who have approved.
func (a *Approval) Approvers() []string {
	names := []string{}
	for _, decision := range a.Decisions {
		if decision.Verdict == ApprovalApproved {
			names = append(names, decision.By)
		}
	}
	return names
}

// ApprovalState is where a request stands. All but pending are final.
type ApprovalState string

// The states of a request.
const (
	ApprovalPending    ApprovalState = "pending"
	ApprovalApproved   ApprovalState = "approved"
	ApprovalRejected   ApprovalState = "rejected"
	ApprovalWithdrawn  ApprovalState = "withdrawn"
	ApprovalExpired    ApprovalState = "expired"
	ApprovalSuperseded ApprovalState = "superseded"
)

// Proposal is a step that waits for approval.
type Proposal struct {
	// Kind selects the step, such as "netplan".
	Kind string `json:"kind"`
	// Subject is what the step acts on. A kind and subject have at most one pending request.
	Subject string `json:"subject"`
	// Digest changes whenever what would happen does.
	Digest  string `json:"digest"`
	Summary string `json:"summary"`
	// Diff is a unified diff, masked.
	Diff string `json:"diff"`
	// Risks are what an approver must acknowledge separately.
	Risks []string `json:"risks,omitempty" gorm:"serializer:json"`
	// Reason is the requester's own.
	Reason string `json:"reason,omitempty"`
	// Required is how many people it takes, the requester included. The rules' count
	// for the kind, if they have one, takes its place for as long as the request is pending.
	Required int `json:"required"`
}

// Decision is one person's answer to a request.
type Decision struct {
	By      string        `json:"by"`
	At      time.Time     `json:"at"`
	Verdict ApprovalState `json:"verdict"`
	Comment string        `json:"comment,omitempty"`
	// Account and Sponsor are those of the identity behind it.
	Account string `json:"account"`
	Sponsor string `json:"sponsor,omitempty"`
}

// Comment is a remark that decides nothing.
type Comment struct {
	By   string    `json:"by"`
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// Consent is what an approver says.
type Consent struct {
	// AcceptRisk acknowledges the request's risks.
	AcceptRisk bool   `json:"acceptRisk,omitempty"`
	Comment    string `json:"comment,omitempty"`
}

// Remark is a comment. With a decision it is optional.
type Remark struct {
	Comment string `json:"comment,omitempty"`
}
