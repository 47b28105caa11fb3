package deployment

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// observationRecord names the observation among the node's local records.
const observationRecord = "controlplane"

// Observation is what a node knows of its own deployment. It lives in the node's unreplicated
// file, and is saved before each step that cannot be taken back, so that a pass can resume any other.
type Observation struct {
	UUID               string            `json:"uuid"`
	ObservedGeneration int64             `json:"observedGeneration"`
	State              wire.RuntimeState `json:"state"`
	StateSince         time.Time         `json:"stateSince"`
	Stage              wire.ApplyStage   `json:"stage,omitempty"`
	// Obstacle is what stood in the way of the last pass. Delayed is set once this generation has met one.
	Obstacle string `json:"obstacle,omitempty"`
	Delayed  bool   `json:"delayed,omitempty"`
	// Held is why the gate was closed to the last pass.
	Held string `json:"held,omitempty"`

	// Attempted is the last target that the node has acted on, whatever came of it.
	Attempted Target `json:"attempted"`
	// Release is what the container is to run. It is nil until the node has had all that a spec needs.
	Release *Release `json:"release,omitempty"`
	// Fallback is set while Release is on trial, and a copy of the volumes waits for its outcome.
	Fallback *Release `json:"fallback,omitempty"`
	// Restoring is set from a trial's failure until the volumes are back.
	Restoring bool `json:"restoring,omitempty"`
	// Setback says why the last trial failed.
	Setback Failure `json:"setback,omitzero"`
	// Served lists the last generations whose containers have answered.
	Served []int64 `json:"served,omitempty"`
	// ServedImages holds the id of the image that each of those ran.
	ServedImages map[int64]string `json:"servedImages,omitempty"`
	// RefusedDigest is of the last release that was not started because its database refused it. It is not asked twice.
	RefusedDigest string `json:"refusedDigest,omitempty"`
	// Backup is the digest of a staged archive that is about to take the database's place.
	// RestoredAt is the last generation at which one did.
	Backup     string `json:"backup,omitempty"`
	RestoredAt int64  `json:"restoredAt,omitempty"`

	ContainerID string    `json:"containerId,omitempty"`
	StartedAt   time.Time `json:"startedAt,omitzero"`
	// AnsweredID is the last container whose API has answered.
	AnsweredID string `json:"answeredId,omitempty"`
	// StartedDigest tells a restart of the same release from the start of a new one.
	StartedDigest string `json:"startedDigest,omitempty"`
	Restarts      int    `json:"restarts,omitempty"`
	// Certificate is the one that the Controller served when it last answered, in DER.
	Certificate []byte `json:"certificate,omitempty"`
	// LastRepair says why the node last replaced a container by itself.
	LastRepair *wire.ControlPlaneRepair `json:"lastRepair,omitempty"`

	// Failures counts the containers in a row that did not last. Failure
	// describes the latest, and RetryAt is set while it awaits its successor.
	Failures int       `json:"failures,omitempty"`
	Failure  Failure   `json:"failure,omitzero"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
}

// Target is what the node is asked to run: by the manifest, and by its own flags.
type Target struct {
	Generation int64     `json:"generation"`
	Ports      HostPorts `json:"ports"`
	// Renew asks for a new container even if the release would be the same.
	Renew bool `json:"renew,omitempty"`
	// Reread asks for the stored secrets to be read again.
	Reread bool `json:"reread,omitempty"`
}

// Failure is what went wrong with a container, and the end of its log. Neither holds a secret.
type Failure struct {
	Reason string   `json:"reason"`
	Log    []string `json:"log,omitempty"`
	// Silent is set for a container that went on running, and did not answer in time.
	Silent bool `json:"silent,omitempty"`
}

// RetryDelays is the wait after each failure in a row. From the last one on, the deployment is stuck.
var RetryDelays = []time.Duration{0, time.Second, 2 * time.Second, 4 * time.Second, 30 * time.Second}

// RecordFailure counts a container that did not last, and sets when the next may start.
func (o *Observation) RecordFailure(now time.Time, failure Failure) {
	o.Failures++
	o.Failure = failure
	o.RetryAt = now.Add(RetryDelays[min(o.Failures, len(RetryDelays))-1])
}

// Enter sets a state between two failures. Once stuck, only an answer changes the state. The same goes after a silent
// container: each takes minutes to fail, and the Controller must not pass for starting all that time.
func (o *Observation) Enter(state wire.RuntimeState) {
	o.State = state
	if o.Failure.Silent {
		o.State = wire.RuntimeFailed
	}
	if o.Failures >= len(RetryDelays) {
		o.State = wire.RuntimeStuck
	}
}

// ForgetFailures starts the count of failures anew.
func (o *Observation) ForgetFailures() { o.Failures, o.Failure, o.RetryAt = 0, Failure{}, time.Time{} }

// OnTrial reports whether a new release has yet to answer for the first time.
func (o *Observation) OnTrial() bool { return o.Fallback != nil }

// Serving returns the release that has last answered and is not held back, or nil.
func (o *Observation) Serving() *Release {
	switch {
	case o.OnTrial():
		return o.Fallback
	case o.Release.HasServed() && o.Held == "":
		return o.Release
	}
	return nil
}

// GaveUp reports whether the node has tried a deployment's present generation, and keeps to an earlier one.
func (o *Observation) GaveUp(d *Deployment) bool {
	return o.ObservedGeneration == d.Generation && o.ActiveGeneration() != d.Generation && o.Setback.Reason != ""
}

// MayHoldData reports whether a container has served, and may have its database inside it.
func (o *Observation) MayHoldData(container string) bool {
	return container != "" && container == o.AnsweredID && o.Release.HasServed() && !o.Release.DataChecked
}

// CertificateExpiry returns when the served certificate expires, or nil, and a warning if that is soon.
func (o *Observation) CertificateExpiry(now time.Time) (*time.Time, string) {
	certificate, err := x509.ParseCertificate(o.Certificate)
	if err != nil {
		return nil, ""
	}
	return &certificate.NotAfter, spec.CertificateWarning(certificate, now)
}

// ActiveGeneration returns the generation that the container runs, or 0.
func (o *Observation) ActiveGeneration() int64 {
	if o.Release == nil {
		return 0
	}
	return o.Release.Generation
}

// Busy reports whether a change is under way that another must wait for. A pull that is being
// tried yet again is none, or a wrong image name would stand in the way of its own correction.
func (o *Observation) Busy(d *Deployment) bool {
	return o.ObservedGeneration < d.Generation || o.Stage != wire.StageNone && (o.Stage != wire.StagePulling || !o.Delayed)
}

// Observed returns this node's observation of a deployment, which is blank before the first pass.
func Observed(ctx context.Context, st *store.Store, d *Deployment) (seen Observation, err error) {
	err = st.LoadLocal(ctx, observationRecord, &seen)
	if seen.UUID != d.UUID {
		seen = Observation{UUID: d.UUID, State: wire.RuntimeStarting, StateSince: d.Created}
	}
	return seen, err
}

// NoteServed records that a release's container has answered.
func (o *Observation) NoteServed(r *Release) {
	if !slices.Contains(o.Served, r.Generation) {
		o.Served = append(slices.Clone(o.Served[max(0, len(o.Served)-revisionsKept):]), r.Generation)
	}
	served := map[int64]string{}
	for _, generation := range o.Served {
		served[generation] = o.ServedImages[generation]
	}
	served[r.Generation] = r.ImageID
	o.ServedImages = served
}

// EndStage is for when a container has come up, or has failed to. A pull for a newer spec goes on.
func (o *Observation) EndStage() {
	if o.Stage == wire.StageStarting && !o.OnTrial() {
		o.Stage = wire.StageNone
	}
}

// Save writes the observation to the node's own file.
func (o *Observation) Save(ctx context.Context, st *store.Store) error {
	return st.SaveLocal(ctx, observationRecord, o)
}
