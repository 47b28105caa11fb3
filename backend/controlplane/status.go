package controlplane

import (
	"cmp"
	"context"
	"time"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/store"
)

// Source is Edgelet's word for where the Controller's microservice comes from.
const Source = "controlplane"

// Status is a deployment and its container. Its JSON is Edgelet's, with a few more fields.
type Status struct {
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
	// The node's ports for the Controller's API and console.
	APIPort     int `json:"apiPort"`
	ConsolePort int `json:"consolePort"`
	// Stage is set while an apply or a restart is under way, and PullPercent while that pulls.
	Stage       Stage `json:"stage,omitempty"`
	PullPercent int   `json:"pullPercent,omitempty"`
	// Held is why the node may not start a container just now, if it has one to start.
	Held string `json:"held,omitempty"`
	// LastLog is the end of the log of the container that failed last, with secrets masked.
	LastLog []string `json:"lastLog,omitempty"`
}

// Since returns when the runtime state last changed.
func (s Status) Since() time.Time { return time.Unix(s.LastTransitionAt, 0).UTC() }

// ControlPlane is all that users see of a deployment.
type ControlPlane struct {
	Status
	// ManifestYAML is the stored manifest, with secrets masked. It applies again as no change.
	ManifestYAML string `json:"manifestYaml"`
}

// Get returns a node's ControlPlane. With no name it is this node's, or else the cluster's only one.
func (s *Service) Get(ctx context.Context, node string) (*ControlPlane, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the control plane"); err != nil {
		return nil, err
	}
	d, err := s.find(ctx, node)
	if err != nil {
		return nil, err
	}
	return s.present(ctx, d)
}

// List returns the ControlPlane of each node that has one.
func (s *Service) List(ctx context.Context) ([]*ControlPlane, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the control plane"); err != nil {
		return nil, err
	}
	deployments, err := store.Select[deployment](s.store.Reader(ctx), nil)
	if err != nil {
		return nil, err
	}
	all := make([]*ControlPlane, len(deployments))
	for i, d := range deployments {
		if all[i], err = s.present(ctx, d); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (s *Service) present(ctx context.Context, d *deployment) (*ControlPlane, error) {
	status, err := s.status(ctx, d)
	if err != nil {
		return nil, err
	}
	text, err := manifest.YAML(d.manifest())
	return &ControlPlane{status, text}, err
}

func (s *Service) status(ctx context.Context, d *deployment) (Status, error) {
	told, err := s.reportOn(ctx, d)
	return statusOf(d, told), err
}

func statusOf(d *deployment, told report) Status {
	seen := told.Seen
	switch seen.Obstacle = cmp.Or(told.Silence, seen.Obstacle); {
	case d.DesiredState == DesiredDeleted:
		seen.State, seen.Stage = Deleting, AtRest
	case told.Silence != "":
		seen.State = Unknown
	case seen.ObservedGeneration < d.Generation:
		seen.Stage, seen.Obstacle, seen.Held, seen.Failure, seen.Setback = StagePersisting, "", "", trouble{}, trouble{} // those were about another manifest
	}
	status := Status{
		ControllerUUID: d.UUID, Node: d.ID, Namespace: d.Namespace, Name: d.Name,
		Image: d.Spec.Controller.Image, DesiredState: d.DesiredState, Generation: d.Generation,
		Source: Source, Type: Source, APIPort: told.Ports.API, ConsolePort: told.Ports.Console,

		ContainerID: seen.ContainerID, State: seen.State, RuntimeState: seen.State, Stage: seen.Stage, Held: seen.Held,
		RestartCount: seen.Restarts, ObservedGeneration: seen.ObservedGeneration, LastTransitionAt: seen.StateSince.Unix(),
	}
	if r := seen.Release; r != nil {
		status.ActiveGeneration, status.ActiveImage = r.Generation, r.Spec.Controller.Image
		status.APIPort, status.ConsolePort = r.Ports.API, r.Ports.Console
	}
	if seen.Stage == StagePulling {
		status.PullPercent = told.PullPercent
	}
	for _, t := range []trouble{{Reason: seen.Obstacle}, seen.Failure, seen.Setback} {
		if t.Reason != "" {
			status.LastError, status.LastLog = t.Reason, t.Log
			break
		}
	}
	return status
}
