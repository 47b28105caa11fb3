package wire

import (
	"time"

	"holdfast/backend/base/secret"
)

// ControlPlane is all that users see of a deployment.
type ControlPlane struct {
	ControlPlaneStatus
	// ManifestYAML is the stored manifest, with secrets masked. It applies again as no change.
	ManifestYAML string `json:"manifestYaml"`
	// Approval is the request that a restart waits for, if it would run another image and that takes two people.
	Approval string `json:"approval,omitempty"`
}

// ControlPlaneStatus is a deployment and its container. Its JSON is Edgelet's, with a few more fields.
type ControlPlaneStatus struct {
	ControllerUUID string `json:"controllerUuid"`
	Node           string `json:"node"`
	Namespace      string `json:"namespace"`
	Name           string `json:"name"`
	Image          string `json:"image"`
	ContainerID    string `json:"containerId"`
	// State repeats RuntimeState, as Edgelet does.
	State              RuntimeState `json:"state"`
	DesiredState       DesiredState `json:"desiredState"`
	RuntimeState       RuntimeState `json:"runtimeState"`
	LastError          string       `json:"lastError"`
	RestartCount       int          `json:"restartCount"`
	Generation         int64        `json:"generation"`
	ObservedGeneration int64        `json:"observedGeneration"`
	LastTransitionAt   int64        `json:"lastTransitionAt"` // in Unix seconds
	Source             string       `json:"source"`
	Type               string       `json:"type"`

	// The container is of this generation and image. They lag while a newer spec cannot run.
	ActiveGeneration int64  `json:"activeGeneration"`
	ActiveImage      string `json:"activeImage"`
	// ActiveImageID is the id of that image, once a container of it has answered.
	ActiveImageID string `json:"activeImageId,omitempty"`
	// The node's ports for the Controller's API and console.
	APIPort     int `json:"apiPort"`
	ConsolePort int `json:"consolePort"`
	// Stage is set while an apply or a restart is under way, and PullPercent while that pulls.
	Stage       ApplyStage `json:"stage,omitempty"`
	PullPercent int        `json:"pullPercent,omitempty"`
	// Held is why the node may not start a container just now, if it has one to start.
	Held string `json:"held,omitempty"`
	// LastLog is the end of the log of the container that failed last, with secrets masked.
	LastLog []string `json:"lastLog,omitempty"`
	// LastRepair is the last time that the node replaced a container by itself.
	LastRepair *ControlPlaneRepair `json:"lastRepair,omitempty"`
	// CertificateExpiresAt is of the certificate that the Controller serves. CertificateWarning is set when that is soon.
	CertificateExpiresAt *time.Time `json:"certificateExpiresAt,omitempty"`
	CertificateWarning   string     `json:"certificateWarning,omitempty"`
}

// ControlPlaneRepair says when and why a container was replaced.
type ControlPlaneRepair struct {
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
}

// Since returns when the runtime state last changed.
func (s ControlPlaneStatus) Since() time.Time { return time.Unix(s.LastTransitionAt, 0).UTC() }

// RuntimeState is what a deployment's container is doing. The words are Edgelet's.
type RuntimeState string

// The states that Holdfast reports.
const (
	RuntimeStarting RuntimeState = "starting"
	// Running means that the Controller's API has answered.
	RuntimeRunning  RuntimeState = "running"
	RuntimeStopped  RuntimeState = "stopped"
	RuntimeFailed   RuntimeState = "failed"
	RuntimeStuck    RuntimeState = "stuck_in_restart"
	RuntimeDeleting RuntimeState = "deleting"
	RuntimeUnknown  RuntimeState = "unknown"
)

// ApplyStage is how far an apply or a restart has come. The words are Edgelet's.
type ApplyStage string

// The stages.
const (
	StageNone       ApplyStage = ""
	StagePersisting ApplyStage = "persisting"
	StagePulling    ApplyStage = "pulling"
	StageCreating   ApplyStage = "creating"
	StageStarting   ApplyStage = "starting"
	StageDone       ApplyStage = "done"
)

// DesiredState is what the user has asked of a deployment.
type DesiredState string

// A deleted deployment stays until its node has removed the container and the volumes.
const (
	DesiredRunning DesiredState = "running"
	DesiredDeleted DesiredState = "deleted"
)

// ControlPlaneRevision is one generation of a ControlPlane's manifest, as users see it.
type ControlPlaneRevision struct {
	Generation int64         `json:"generation"`
	Cause      RevisionCause `json:"cause"`
	Author     string        `json:"author"`
	CreatedAt  time.Time     `json:"createdAt"`
	Image      string        `json:"image"`
	// Active marks the one that the container runs, and Served each whose container has ever answered.
	Active bool `json:"active"`
	Served bool `json:"served"`
	// Diff leads from the revision before, or from nothing for the oldest. It is masked, as is ManifestYAML.
	Diff         string `json:"diff"`
	ManifestYAML string `json:"manifestYaml"`
}

// RevisionCause is what brought a change of the manifest about.
type RevisionCause string

// The causes.
const (
	CausedByApply    RevisionCause = "apply"
	CausedByRollback RevisionCause = "rollback"
	// ByController is a new image, a new registry or a rebuild that the Controller asked for.
	CausedByController RevisionCause = "controller"
	// CausedByPull is another image of the same name.
	CausedByPull RevisionCause = "pull"
	// CausedByRestore is a database from a backup.
	CausedByRestore RevisionCause = "restore"
)

// ControlPlaneDeletion is the answer to a delete.
type ControlPlaneDeletion struct {
	// Remaining is the ControlPlane, if its node has not removed all of it yet.
	Remaining *ControlPlane `json:"remaining,omitempty"`
	// Approval is the request that the delete waits for, if it takes two people.
	Approval string `json:"approval,omitempty"`
}

// ControlPlaneBackupTerms asks for a backup of the Controller's database.
type ControlPlaneBackupTerms struct {
	Passphrase secret.Value `json:"passphrase" doc:"What encrypts the backup: 12 characters or more."`
}

// How many lines of the log a request gets unless it says, and at most.
const (
	DefaultLogTail = 100
	LongestLogTail = 10_000
)

// LogLine is a line that a container wrote. Its JSON is Edgelet's.
type LogLine struct {
	Time   time.Time `json:"ts"`
	Stream string    `json:"stream"` // stdout or stderr
	Text   string    `json:"line"`
}
