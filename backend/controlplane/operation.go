package controlplane

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// operationsKept bounds the table.
const operationsKept = 100

// Operation is an apply as Edgelet's clients follow it. The node stores it, so it outlives a restart.
type Operation struct {
	ID     string          `json:"operationId"`
	Status wire.JobStatus  `json:"status"`
	Stage  wire.ApplyStage `json:"stage"`
	// Progress is how much of the pull is done, during that stage.
	Progress int `json:"progress,omitempty" gorm:"-"`
	// Mode is create or patch.
	Mode      string `json:"mode"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Image     string `json:"image"`

	ControllerUUID string            `json:"controllerUuid,omitempty"`
	Generation     int64             `json:"generation,omitempty"`
	ContainerID    string            `json:"containerId,omitempty"`
	RuntimeState   wire.RuntimeState `json:"runtimeState,omitempty"`

	Error     *fault.Error `json:"error,omitempty" gorm:"serializer:json"`
	StartedAt time.Time    `json:"startedAt"`
	EndedAt   *time.Time   `json:"endedAt,omitempty"`
}

// TableName names the table for GORM.
func (Operation) TableName() string { return "control_plane_operations" }

// Operations takes applies in the way that Edgelet's clients send them, and lets those clients follow each.
type Operations struct {
	nodes   *nodes
	store   *store.Store
	catalog *catalog.Catalog
	// accepting lets one apply in at a time, so that each finds the operation of the one before.
	accepting sync.Mutex
}

// BusyError refuses a change while another is under way, and names that one's operation.
type BusyError struct {
	error
	OperationID string
}

func (b *BusyError) Unwrap() error { return b.error }

// Summary is what Edgelet says of a manifest that is valid.
type Summary struct {
	Valid      bool            `json:"valid"`
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Namespace  string          `json:"namespace"`
	Name       string          `json:"name"`
	Image      string          `json:"image"`
	Warnings   []fault.Problem `json:"warnings,omitempty"`
}

// Validate checks a file that holds one ControlPlane for this node, and stores nothing.
func (s *Operations) Validate(ctx context.Context, file manifest.File) (Summary, error) {
	if err := identity.RequireOn(ctx, "check a manifest", identity.ControlPlane); err != nil {
		return Summary{}, err
	}
	// A conflict is with what the node runs now, and says nothing of the manifest.
	_, err := s.catalog.Apply(ctx, []manifest.File{file},
		catalog.Options{Only: spec.Kind, Node: s.nodes.node, DryRun: true})
	if err != nil && !fault.Is(err, fault.Conflict) {
		return Summary{}, err
	}
	documents, problems := manifest.Read(file)
	if len(problems) > 0 {
		return Summary{}, fault.Invalid(problems)
	}
	in := spec.Resource.Read(documents)[0] // the catalog has found exactly one
	return Summary{
		Valid: true, APIVersion: spec.APIVersion, Kind: spec.Kind, Namespace: in.Body.Metadata.Namespace,
		Name:  in.Body.Metadata.Name,
		Image: in.Body.Spec.Controller.Image, Warnings: in.Warnings,
	}, nil
}

// StartApply applies a file that holds one ControlPlane for this node, and returns the operation to follow.
func (s *Operations) StartApply(ctx context.Context, file manifest.File) (*Operation, error) {
	if err := identity.RequireOn(ctx, "apply a manifest", identity.ControlPlane); err != nil {
		return nil, err
	}
	summary, err := s.Validate(ctx, file)
	if err != nil {
		return nil, err
	}
	s.accepting.Lock()
	defer s.accepting.Unlock()
	s.nodes.catchUp(ctx)
	op := newOperation("create", summary.Namespace, summary.Name, summary.Image)
	if d, _, err := s.nodes.own(ctx); err == nil {
		op.Mode = "patch"
		if err := s.nodes.refuseIfBusy(ctx, d); err != nil {
			return nil, s.nameOperation(ctx, err)
		}
	}
	accepted := *op
	result, err := s.catalog.Apply(ctx, []manifest.File{file}, catalog.Options{Only: spec.Kind, Node: s.nodes.node})
	switch {
	case err == nil && result.Approval != "":
		return nil, catalog.Held(result.Approval)
	case fault.Is(err, fault.Conflict): // Edgelet accepts a new name, and fails the operation
		op.end(fault.Public(err))
		return &accepted, s.addOperation(ctx, op)
	case err != nil:
		return nil, s.nameOperation(ctx, err)
	}
	return op, s.follow(ctx, op)
}

func newOperation(mode, namespace, name, image string) *Operation {
	return &Operation{
		ID: "cp_apply_" + strings.ToLower(rand.Text()[:12]), Status: wire.JobRunning, Stage: wire.StagePersisting,
		Mode: mode, Namespace: namespace, Name: name, Image: image, StartedAt: time.Now().UTC(),
	}
}

// follow stores an operation that ends with the deployment's present generation.
func (s *Operations) follow(ctx context.Context, op *Operation) error {
	d, _, err := s.nodes.own(ctx)
	if err != nil {
		return err
	}
	op.ControllerUUID = d.UUID
	op.Generation = d.Generation
	defer s.nodes.keeper.Wake()
	return s.addOperation(ctx, op)
}

func (s *Operations) addOperation(ctx context.Context, op *Operation) error {
	local := s.store.Local(context.WithoutCancel(ctx))
	return cmp.Or(local.Create(op).Error, local.Exec(
		"DELETE FROM control_plane_operations WHERE rowid <= (SELECT max(rowid) FROM control_plane_operations) - ?",
		operationsKept).Error)
}

// nameOperation adds the running operation to an error that says there is one. A change
// that came by another route has none until someone needs it.
func (s *Operations) nameOperation(ctx context.Context, refusal error) error {
	if !fault.Is(refusal, fault.ApplyInProgress) {
		return refusal
	}
	running, err := s.runningOperations(ctx)
	if err != nil {
		return err
	}
	if len(running) > 0 {
		return &BusyError{refusal, running[0].ID}
	}
	d, _, err := s.nodes.own(ctx)
	if err != nil {
		return err
	}
	op := newOperation("patch", d.Namespace, d.Name, d.Spec.Controller.Image)
	if d.Generation == 1 {
		op.Mode = "create"
	}
	return cmp.Or[error](s.follow(ctx, op), &BusyError{refusal, op.ID})
}

func (s *Operations) runningOperations(ctx context.Context) (running []*Operation, _ error) {
	err := s.store.Local(ctx).Where("status = ?", wire.JobRunning).Order("rowid DESC").Find(&running).Error
	return running, err
}

// Get returns an operation of this node.
func (s *Operations) Get(ctx context.Context, id string) (*Operation, error) {
	if err := identity.Require(ctx, identity.Viewer, "follow an apply"); err != nil {
		return nil, err
	}
	var op Operation
	if err := s.store.Local(ctx).Where("id = ?", id).Find(&op).Error; err != nil || op.ID == "" {
		return nil, cmp.Or[error](err,
			fault.New(fault.NotFound, "there is no operation %q; the node keeps the last %d", id, operationsKept))
	}
	d, seen, err := s.nodes.own(ctx)
	if err == nil && op.Status == wire.JobRunning && seen.ObservedGeneration == op.Generation {
		op.describe(deployment.StatusOf(d, s.nodes.keeper.Report(seen)))
	}
	return &op, nil
}

func (o *Operation) describe(status wire.ControlPlaneStatus) {
	o.Stage = cmp.Or(status.Stage, wire.StageStarting)
	o.Progress = status.PullPercent
	o.ContainerID = status.ContainerID
	o.RuntimeState = status.RuntimeState
}

func (o *Operation) end(cause *fault.Error) {
	o.Status = wire.JobSucceeded
	o.Stage = wire.StageDone
	o.Error = cause
	o.EndedAt = new(time.Now().UTC())
	if cause != nil {
		o.Status = wire.JobFailed
	}
}

// settle ends the operations whose outcome the pass has seen.
func (s *Operations) settle(ctx context.Context, d *deployment.Deployment, report deployment.Report) error {
	running, err := s.runningOperations(ctx)
	status := deployment.StatusOf(d, report)
	for _, op := range running {
		outcome, _ := deployment.PhaseOf(status)
		switch {
		case op.ControllerUUID == d.UUID && op.Generation > d.Generation: // newer than this pass
			continue
		case op.ControllerUUID != d.UUID || op.Generation < d.Generation || d.DesiredState == wire.DesiredDeleted:
			op.end(fault.New(fault.Conflict, "another change, or a delete, took the place of generation %d", op.Generation))
		case outcome == catalog.Reconciling:
			continue
		case outcome == catalog.Failed:
			op.describe(status)
			op.end(fault.New(fault.Internal, "%s", deployment.Explain(status)))
		default:
			op.describe(status)
			op.end(nil)
		}
		err = cmp.Or(err, s.store.Local(ctx).Save(op).Error)
	}
	return err
}
