package controlplane

import (
	"context"
	"reflect"
	"time"

	"holdfast/backend/store"
)

const observationsTable = "control_plane_observations"

// RuntimeState is what a deployment's container is doing. The words are Edgelet's.
type RuntimeState string

// The states that Holdfast reports.
const (
	Starting RuntimeState = "starting"
	Running  RuntimeState = "running"
	Stopped  RuntimeState = "stopped"
	Failed   RuntimeState = "failed"
	Stuck    RuntimeState = "stuck_in_restart"
	Deleting RuntimeState = "deleting"
	Unknown  RuntimeState = "unknown"
)

// observation is what a node knows of its own deployment. It lives in the
// node's unreplicated file, so that repair needs no quorum.
type observation struct {
	UUID               string `gorm:"primaryKey;column:id"`
	ObservedGeneration int64
	State              RuntimeState
	StateSince         time.Time
	// Obstacle is what stood in the way of the last pass, and Pulling the image that it waited for.
	Obstacle string
	Pulling  string

	// Release is sealed, and empty until the node has been able to run a spec.
	Release           string `gorm:"column:secrets"`
	ReleaseGeneration int64
	ReleaseImage      string

	ContainerID string
	// StartedDigest tells a restart of the same release from the start of a new one.
	StartedDigest string
	Restarts      int

	// Failures counts the containers in a row that did not last. Failure and
	// LastLog describe the latest, and RetryAt is set while it awaits its successor.
	Failures int
	Failure  string
	LastLog  []string `gorm:"serializer:json"`
	RetryAt  *time.Time
}

// TableName names the table for GORM.
func (observation) TableName() string { return observationsTable }

// retryDelays is the wait after each failure in a row. From the last one on, the deployment is stuck.
var retryDelays = []time.Duration{0, time.Second, 2 * time.Second, 4 * time.Second, 30 * time.Second}

func (o *observation) recordFailure(now time.Time, failure string, log []string) {
	o.Failures++
	o.Failure, o.LastLog = failure, log
	o.RetryAt = new(now.Add(retryDelays[min(o.Failures, len(retryDelays))-1]))
}

func (o *observation) failedState() RuntimeState {
	if o.Failures >= len(retryDelays) {
		return Stuck
	}
	return Failed
}

func (o *observation) forgetFailures() {
	o.Failures, o.Failure, o.LastLog, o.RetryAt = 0, "", nil, nil
}

// observed returns this node's observation of a deployment, which is blank before the first pass.
func (s *Service) observed(ctx context.Context, d *deployment) (observation, error) {
	seen := observation{UUID: d.UUID, State: Starting, StateSince: d.Created}
	return seen, s.store.Local(ctx).Limit(1).Find(&seen).Error
}

// publish saves an observation if it differs from the one before, so an idle node writes nothing.
func (s *Service) publish(ctx context.Context, before, after observation) error {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	if after.State != before.State {
		after.StateSince = time.Now().UTC()
		s.logger.Info("the control plane's state changed", "from", before.State, "to", after.State)
	}
	defer s.store.Notify(store.Change{Table: Table, ID: s.node})
	return s.store.Local(ctx).Save(&after).Error
}
