package deployment

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"holdfast/backend/core/catalog"
	"holdfast/backend/wire"
)

// Source is Edgelet's word for where the Controller's microservice comes from.
const Source = "controlplane"

// Report is what a node says of its deployment. It travels between nodes, so its JSON names are fixed. It holds no
// secret.
type Report struct {
	Seen        Observation `json:"Seen"`
	Ports       HostPorts   `json:"Ports"`
	PullPercent int         `json:"PullPercent"`
	Provisioned bool        `json:"Provisioned"`
	// Silence is set, and the rest is blank, if the node does not answer.
	Silence string `json:"-"`
}

// StatusOf joins a deployment and its node's report into what users see.
func StatusOf(d *Deployment, told Report) wire.ControlPlaneStatus {
	seen := told.Seen
	seen.Obstacle = cmp.Or(told.Silence, seen.Obstacle)
	switch {
	case d.DesiredState == wire.DesiredDeleted:
		seen.State = wire.RuntimeDeleting
		seen.Stage = wire.StageNone
	case told.Silence != "":
		seen.State = wire.RuntimeUnknown
	case seen.ObservedGeneration < d.Generation:
		// What went wrong before was about another manifest.
		seen.Stage = wire.StagePersisting
		seen.Obstacle = ""
		seen.Held = ""
		seen.Failure = Failure{}
		seen.Setback = Failure{}
	}
	status := wire.ControlPlaneStatus{
		ControllerUUID: d.UUID, Node: d.ID, Namespace: d.Namespace, Name: d.Name,
		Image: d.Spec.Controller.Image, DesiredState: d.DesiredState, Generation: d.Generation,
		Source: Source, Type: Source, APIPort: told.Ports.API, ConsolePort: told.Ports.Console,

		ContainerID: seen.ContainerID, State: seen.State, RuntimeState: seen.State, Stage: seen.Stage, Held: seen.Held,
		RestartCount: seen.Restarts, ObservedGeneration: seen.ObservedGeneration, LastTransitionAt: seen.StateSince.Unix(),
	}
	if r := seen.Release; r != nil {
		status.ActiveGeneration = r.Generation
		status.ActiveImage = r.Spec.Controller.Image
		status.ActiveImageID = r.ImageID
		status.APIPort = r.Ports.API
		status.ConsolePort = r.Ports.Console
	}
	status.LastRepair = seen.LastRepair
	status.CertificateExpiresAt, status.CertificateWarning = seen.CertificateExpiry(time.Now())
	if seen.Stage == wire.StagePulling {
		status.PullPercent = told.PullPercent
	}
	for _, t := range []Failure{{Reason: seen.Obstacle}, seen.Failure, seen.Setback} {
		if t.Reason != "" {
			status.LastError = t.Reason
			status.LastLog = t.Log
			break
		}
	}
	return status
}

var stageMessages = map[wire.ApplyStage]string{
	wire.StagePersisting: "preparing the container",
	wire.StageCreating:   "stopping the old container and copying its volumes",
	wire.StageStarting:   "waiting for the Controller to answer",
}

// PhaseOf says how far an apply has come, with a message.
func PhaseOf(s wire.ControlPlaneStatus) (catalog.Phase, string) {
	current := s.ActiveGeneration == s.Generation
	switch {
	case s.Stage == wire.StagePulling:
		return catalog.Reconciling, "pulling " + s.Image
	case s.Stage == wire.StageStarting && !current:
		return catalog.Reconciling, fmt.Sprintf("bringing back generation %d", s.ActiveGeneration)
	case s.Stage != wire.StageNone:
		return catalog.Reconciling, stageMessages[s.Stage]
	case s.Held != "" && s.LastError == "":
		return catalog.Ready, "stored, and not started: " + s.Held
	case current && s.RuntimeState == wire.RuntimeStarting:
		return catalog.Reconciling, stageMessages[wire.StageStarting]
	case current && s.RuntimeState == wire.RuntimeRunning:
		return catalog.Ready, "running"
	}
	return catalog.Failed, Explain(s)
}

// Explain is the last error, with what runs all the same and the end of the log.
func Explain(s wire.ControlPlaneStatus) string {
	text := s.LastError
	if s.RuntimeState == wire.RuntimeRunning && s.ActiveGeneration != s.Generation {
		text += fmt.Sprintf(" (generation %d is serving)", s.ActiveGeneration)
	}
	if len(s.LastLog) > 0 {
		text += "; the log ends:\n  " + strings.Join(s.LastLog, "\n  ")
	}
	return text
}
