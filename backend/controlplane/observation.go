package controlplane

import (
	"context"
	"time"
)

// observationRecord names the observation among the node's local records.
const observationRecord = "controlplane"

// RuntimeState is what a deployment's container is doing. The words are Edgelet's.
type RuntimeState string

// The states that Holdfast reports.
const (
	Starting RuntimeState = "starting"
	// Running means that the Controller's API has answered.
	Running  RuntimeState = "running"
	Stopped  RuntimeState = "stopped"
	Failed   RuntimeState = "failed"
	Stuck    RuntimeState = "stuck_in_restart"
	Deleting RuntimeState = "deleting"
	Unknown  RuntimeState = "unknown"
)

// Stage is how far an apply or a restart has come. The words are Edgelet's.
type Stage string

// The stages.
const (
	AtRest          Stage = ""
	StagePersisting Stage = "persisting"
	StagePulling    Stage = "pulling"
	StageCreating   Stage = "creating"
	StageStarting   Stage = "starting"
	StageDone       Stage = "done"
)

// observation is what a node knows of its own deployment. It lives in the node's unreplicated
// file, and is saved before each step that cannot be taken back, so that a pass can resume any other.
type observation struct {
	UUID               string       `json:"uuid"`
	ObservedGeneration int64        `json:"observedGeneration"`
	State              RuntimeState `json:"state"`
	StateSince         time.Time    `json:"stateSince"`
	Stage              Stage        `json:"stage,omitempty"`
	// Obstacle is what stood in the way of the last pass. Delayed is set once this generation has met one.
	Obstacle string `json:"obstacle,omitempty"`
	Delayed  bool   `json:"delayed,omitempty"`
	// Held is why the gate was closed to the last pass.
	Held string `json:"held,omitempty"`

	// Attempted is the last wish that the node has acted on, whatever came of it.
	Attempted wish `json:"attempted"`
	// Release is what the container is to run. It is nil until the node has had all that a spec needs.
	Release *release `json:"release,omitempty"`
	// Fallback is set while Release is on trial, and a copy of the volumes waits for its outcome.
	Fallback *release `json:"fallback,omitempty"`
	// Restoring is set from a trial's failure until the volumes are back.
	Restoring bool `json:"restoring,omitempty"`
	// Setback says why the last trial failed.
	Setback trouble `json:"setback,omitzero"`
	// Served lists the last generations whose containers have answered.
	Served []int64 `json:"served,omitempty"`

	ContainerID string    `json:"containerId,omitempty"`
	StartedAt   time.Time `json:"startedAt,omitzero"`
	// AnsweredID is the last container whose API has answered.
	AnsweredID string `json:"answeredId,omitempty"`
	// StartedDigest tells a restart of the same release from the start of a new one.
	StartedDigest string `json:"startedDigest,omitempty"`
	Restarts      int    `json:"restarts,omitempty"`

	// Failures counts the containers in a row that did not last. Failure
	// describes the latest, and RetryAt is set while it awaits its successor.
	Failures int       `json:"failures,omitempty"`
	Failure  trouble   `json:"failure,omitzero"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
}

// wish is what the node is asked to run: by the manifest, and by its own flags.
type wish struct {
	Generation int64     `json:"generation"`
	Ports      HostPorts `json:"ports"`
	// Renew asks for a new container even if the release would be the same.
	Renew bool `json:"renew,omitempty"`
}

// trouble is what went wrong with a container, and the end of its log. Neither holds a secret.
type trouble struct {
	Reason string   `json:"reason"`
	Log    []string `json:"log,omitempty"`
}

// retryDelays is the wait after each failure in a row. From the last one on, the deployment is stuck.
var retryDelays = []time.Duration{0, time.Second, 2 * time.Second, 4 * time.Second, 30 * time.Second}

func (o *observation) recordFailure(now time.Time, failure trouble) {
	o.Failures++
	o.Failure, o.RetryAt = failure, now.Add(retryDelays[min(o.Failures, len(retryDelays))-1])
}

// enter sets a state between two failures. Once stuck, only an answer changes the state.
func (o *observation) enter(state RuntimeState) {
	if o.State = state; o.Failures >= len(retryDelays) {
		o.State = Stuck
	}
}

func (o *observation) forgetFailures() { o.Failures, o.Failure, o.RetryAt = 0, trouble{}, time.Time{} }

func (o *observation) onTrial() bool { return o.Fallback != nil }

func (o *observation) activeGeneration() int64 {
	if o.Release == nil {
		return 0
	}
	return o.Release.Generation
}

// busy reports whether a change is under way that another must wait for. A pull that is being
// tried yet again is none, or a wrong image name would stand in the way of its own correction.
func (o *observation) busy(d *deployment) bool {
	return o.ObservedGeneration < d.Generation || o.Stage != AtRest && (o.Stage != StagePulling || !o.Delayed)
}

// observed returns this node's observation of a deployment, which is blank before the first pass.
func (s *Service) observed(ctx context.Context, d *deployment) (seen observation, err error) {
	if err = s.store.LoadLocal(ctx, observationRecord, &seen); seen.UUID != d.UUID {
		seen = observation{UUID: d.UUID, State: Starting, StateSince: d.Created}
	}
	return seen, err
}
