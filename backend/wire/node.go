package wire

import "holdfast/backend/base/secret"

// CheckupFinding is one thing that the doctor saw.
type CheckupFinding struct {
	Check  string `json:"check" doc:"engine, disk, clock, certificates, quorum, state, keys, controllers or backup."`
	Result string `json:"result" enum:"passed,warned,failed"`
	Detail string `json:"detail"`
	// Remedy is set unless it passed.
	Remedy string `json:"remedy,omitempty"`
}

// Checkup is all that the doctor saw on one node.
type Checkup struct {
	Node     string           `json:"node"`
	Findings []CheckupFinding `json:"findings"`
}

// BackupTerms say how to take a backup.
type BackupTerms struct {
	Passphrase     secret.Value `json:"passphrase"`
	WithoutVolumes bool         `json:"withoutVolumes,omitempty" doc:"Leaves the ControlPlane's database out."`
}
