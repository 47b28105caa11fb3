// Package deployment holds the three records that lead from a manifest to a container.
//
// The Deployment is what the user wants, and the cluster replicates it. The Release is the spec that a node has taken
// on. The Observation is what that node has seen of the container. The last two are the node's alone, so that it
// needs no quorum to repair the container or to undo an update.
package deployment

import (
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Table holds the deployments. Its watchers also hear of each change in a container's state.
const Table = "control_planes"

// Deployment is a ControlPlane as the cluster stores it. Its ID is the name of its node,
// which is how a node comes to have at most one.
type Deployment struct {
	store.Row
	store.Sealed
	UUID       string
	Namespace  string
	Name       string
	Spec       spec.Spec `json:"spec" gorm:"serializer:json"`
	Generation int64
	// Rebuild has this generation's image pulled and its container replaced, whatever the spec.
	Rebuild bool
	// AppliedDigest is of the spec that was last applied. A rollback, or the Controller, may have changed Spec since.
	AppliedDigest string
	DesiredState  wire.DesiredState
	Created       time.Time
}

// TableName implements store.Model.
func (Deployment) TableName() string { return Table }

// Of returns a node's deployment, which must exist.
func Of(r store.Reader, node string) (*Deployment, error) {
	d, err := store.Get[Deployment](r, node)
	if d == nil && err == nil {
		err = ErrNone(node)
	}
	return d, err
}

// ErrNone is the error for a node that has no deployment.
func ErrNone(node string) error {
	return fault.New(fault.NotFound, "node %s has no ControlPlane; give it one with holdfast apply -f", node)
}

// Identity is what never changes in a deployment's life. It names the container and the volumes.
type Identity spec.Identity

// Identity returns what names the deployment's container and volumes.
func (d *Deployment) Identity() Identity {
	return Identity{UUID: d.UUID, Namespace: d.Namespace, Name: d.Name}
}

// Ref names the deployment in the catalog.
func (d *Deployment) Ref() catalog.Ref {
	return catalog.Ref{Kind: spec.Kind, Namespace: d.Namespace, Name: d.Name, Node: d.ID}
}

// Manifest returns what the node is to run, or nil for no deployment.
func (d *Deployment) Manifest() *spec.Manifest {
	if d == nil {
		return nil
	}
	return d.ManifestWith(d.Spec)
}

// ManifestWith returns the deployment's manifest with another spec.
func (d *Deployment) ManifestWith(wanted spec.Spec) *spec.Manifest {
	return &spec.Manifest{
		APIVersion: spec.APIVersion,
		Kind:       spec.Kind,
		Metadata:   manifest.Metadata{Name: d.Name, Namespace: d.Namespace},
		Spec:       wanted,
	}
}
