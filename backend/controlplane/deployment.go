package controlplane

import (
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// Table holds the deployments. Its watchers also hear of each change in a container's state.
const Table = "control_planes"

// DesiredState is what the user has asked of a deployment.
type DesiredState string

// A deleted deployment stays until its node has removed the container and the volumes.
const (
	DesiredRunning DesiredState = "running"
	DesiredDeleted DesiredState = "deleted"
)

// deployment is a ControlPlane as the cluster stores it. Its ID is the name of its node,
// which is how a node comes to have at most one.
type deployment struct {
	store.Row
	store.Sealed
	UUID       string
	Namespace  string
	Name       string
	Spec       Spec `json:"spec" gorm:"serializer:json"`
	Generation int64
	// Rebuild has this generation's image pulled and its container replaced, whatever the spec.
	Rebuild bool
	// AppliedDigest is of the spec that was last applied. A rollback, or the Controller, may have changed Spec since.
	AppliedDigest string
	DesiredState  DesiredState
	Created       time.Time
}

// TableName implements store.Model.
func (deployment) TableName() string { return Table }

// deploymentOf returns a node's deployment, which must exist.
func deploymentOf(r store.Reader, node string) (*deployment, error) {
	d, err := store.Get[deployment](r, node)
	if d == nil && err == nil {
		err = errNone(node)
	}
	return d, err
}

func errNone(node string) error {
	return fault.New(fault.NotFound, "node %s has no ControlPlane; give it one with holdfast apply -f", node)
}

// deploymentID is what never changes in a deployment's life.
type deploymentID struct {
	UUID, Namespace, Name string
}

func (d *deployment) id() deploymentID { return deploymentID{d.UUID, d.Namespace, d.Name} }

func (d *deployment) ref() catalog.Ref {
	return catalog.Ref{Kind: Kind, Namespace: d.Namespace, Name: d.Name, Node: d.ID}
}

// manifest returns what the node is to run, or nil for no deployment.
func (d *deployment) manifest() *Manifest {
	if d == nil {
		return nil
	}
	return d.manifestWith(d.Spec)
}

func (d *deployment) manifestWith(spec Spec) *Manifest {
	return &Manifest{
		APIVersion: APIVersion,
		Kind:       Kind,
		Metadata:   manifest.Metadata{Name: d.Name, Namespace: d.Namespace},
		Spec:       spec,
	}
}
