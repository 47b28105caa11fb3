package controlplane

import (
	"cmp"
	"context"
	"time"

	"holdfast/backend/identity"
	"holdfast/backend/manifest"
	"holdfast/backend/store"
)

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
	// Pulling is the image that is being pulled.
	Pulling string `json:"pulling,omitempty"`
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

// Get returns a node's ControlPlane. No name means this node.
func (s *Service) Get(ctx context.Context, node string) (*ControlPlane, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the control plane"); err != nil {
		return nil, err
	}
	node, err := s.resolveNode(ctx, cmp.Or(node, s.node))
	if err != nil {
		return nil, err
	}
	d, err := deploymentOf(s.store.Reader(ctx), node)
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
	seen, err := s.observed(ctx, d)
	switch {
	case d.DesiredState == DesiredDeleted:
		seen.State = Deleting
	case d.ID != s.node:
		seen.State = Unknown // only its own node can tell
	}
	status := Status{
		ControllerUUID: d.UUID, Node: d.ID, Namespace: d.Namespace, Name: d.Name,
		Image: d.Spec.Controller.Image, DesiredState: d.DesiredState, Generation: d.Generation,
		Source: "controlplane", Type: "controlplane", APIPort: hostAPIPort, ConsolePort: hostConsolePort,

		ContainerID: seen.ContainerID, State: seen.State, RuntimeState: seen.State,
		RestartCount: seen.Restarts, ObservedGeneration: seen.ObservedGeneration, LastTransitionAt: seen.StateSince.Unix(),
		ActiveGeneration: seen.ReleaseGeneration, ActiveImage: seen.ReleaseImage, Pulling: seen.Pulling,
	}
	if seen.ObservedGeneration == d.Generation { // else the error is about a manifest that is gone
		status.LastError, status.LastLog = cmp.Or(seen.Obstacle, seen.Failure), seen.LastLog
	}
	return status, err
}
