package wire

import (
	"time"

	"holdfast/backend/failover/engine"
)

// SiteChoice names the site that an operation is about.
type SiteChoice struct {
	Site string `json:"site"`
}

// PauseTerms say how long a pause lasts.
type PauseTerms struct {
	Seconds float64 `json:"seconds" maximum:"2592000"`
	Reason  string  `json:"reason,omitempty"`
}

// Attestation is an operator's statement that a fence's target is off.
type Attestation struct {
	Binding string `json:"binding"`
	Reason  string `json:"reason"`
}

// Override is a loss of data that an operator accepts. It has either a lag or AcceptUnknownLag.
type Override struct {
	MaxLagSeconds    *float64 `json:"max_lag_seconds,omitempty"`
	AcceptUnknownLag bool     `json:"accept_unknown_lag,omitempty"`
	Reason           string   `json:"reason"`
}

// Retirement names a site that is gone for good.
type Retirement struct {
	Site   string `json:"site"`
	Reason string `json:"reason,omitempty"`
}

// PlanOperationState says how a plan's operation is going, or went.
type PlanOperationState string

// The states of a plan's operation.
const (
	PlanOperationRunning    PlanOperationState = "running"
	PlanOperationBlocked    PlanOperationState = "blocked"
	PlanOperationDone       PlanOperationState = "done"
	PlanOperationFailed     PlanOperationState = "failed"
	PlanOperationSuperseded PlanOperationState = "superseded"
)

// PlanOperation is the record of a failover, or of another command to a plan.
type PlanOperation struct {
	ID     string             `json:"id"`
	Plan   string             `json:"plan"`
	Number uint64             `json:"number"`
	Kind   engine.Kind        `json:"kind"`
	Site   string             `json:"site"`
	From   string             `json:"from"`
	State  PlanOperationState `json:"state"`
	Reason string             `json:"reason,omitempty"`
	// Failure is Reason as data, for one that has failed.
	Failure   *engine.Reason  `json:"failure,omitempty"`
	RequestID string          `json:"request_id,omitempty"`
	StartedBy string          `json:"started_by"`
	StartedAt time.Time       `json:"started_at"`
	EndedAt   *time.Time      `json:"ended_at,omitempty"`
	Timeline  []TimelineEntry `json:"timeline"`
	Report    PlanReport      `json:"report"`
}

// TimelineEntry is one line of an operation's timeline. Its JSON names are also a stored format.
type TimelineEntry struct {
	Time    time.Time `json:"time"`
	Text    string    `json:"text"`
	Trouble bool      `json:"trouble,omitempty"`
}

// PlanReport is what an operation relied on, and what it cost. Its JSON names are also a stored format.
type PlanReport struct {
	// Trigger is "operator", or what the leader began it for. Cause says that in a sentence.
	Trigger string `json:"trigger"`
	Cause   string `json:"cause,omitempty"`
	// Fingerprint is that of the configuration that it ran with.
	Fingerprint string            `json:"fingerprint"`
	Epoch       uint64            `json:"epoch"`
	Evidence    []engine.Evidence `json:"evidence"`
	Approvals   []PlanApproval    `json:"approvals"`
	// DetectionSeconds passed before it began.
	DetectionSeconds float64 `json:"detection_seconds"`
	// RecoverySeconds passed from then until the services pointed at an active owner.
	RecoverySeconds *float64 `json:"recovery_seconds,omitempty"`
	// BlockedBy lists the codes of what blocked it on its way.
	BlockedBy []string `json:"blocked_by,omitempty"`
	// DataLag is absent where no readiness binding could tell.
	DataLag *engine.Loss `json:"data_lag,omitempty"`
}

// PlanApproval is an attestation, an override or a retirement that was approved during an operation.
type PlanApproval struct {
	Kind    string   `json:"kind"`
	Summary string   `json:"summary"`
	Reason  string   `json:"reason"`
	By      []string `json:"by"`
}
