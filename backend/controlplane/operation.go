package controlplane

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/catalog"
)

// operationsKept bounds the table.
const operationsKept = 100

// Operation is an apply as Edgelet's clients follow it. The node stores it, so it outlives a restart.
type Operation struct {
	ID     string         `json:"operationId"`
	Status images.Outcome `json:"status"`
	Stage  Stage          `json:"stage"`
	// Progress is how much of the pull is done, during that stage.
	Progress int `json:"progress,omitempty" gorm:"-"`
	// Mode is create or patch.
	Mode      string `json:"mode"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Image     string `json:"image"`

	ControllerUUID string       `json:"controllerUuid,omitempty"`
	Generation     int64        `json:"generation,omitempty"`
	ContainerID    string       `json:"containerId,omitempty"`
	RuntimeState   RuntimeState `json:"runtimeState,omitempty"`

	Error     *fault.Error `json:"error,omitempty" gorm:"serializer:json"`
	StartedAt time.Time    `json:"startedAt"`
	EndedAt   *time.Time   `json:"endedAt,omitempty"`
}

// TableName names the table for GORM.
func (Operation) TableName() string { return "control_plane_operations" }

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

// summarise is for a file that the catalog has found to hold one ControlPlane.
func summarise(file manifest.File) Summary {
	documents, _ := manifest.Read(file)
	m := readManifest(documents[0])
	return Summary{true, APIVersion, Kind, m.Metadata.Namespace, m.Metadata.Name, m.Spec.Controller.Image, documents[0].Warnings}
}

// Validate checks a file that holds one ControlPlane for this node, and stores nothing.
func (s *Service) Validate(ctx context.Context, file manifest.File) (Summary, error) {
	if err := identity.Require(ctx, identity.Operator, "check a manifest"); err != nil {
		return Summary{}, err
	}
	// A conflict is with what the node runs now, and says nothing of the manifest.
	_, err := s.config.Catalog.Apply(ctx, []manifest.File{file}, catalog.Options{Only: Kind, Node: s.node, DryRun: true})
	if err != nil && !fault.Is(err, fault.Conflict) {
		return Summary{}, err
	}
	return summarise(file), nil
}

// StartApply applies a file that holds one ControlPlane for this node, and returns the operation to follow.
func (s *Service) StartApply(ctx context.Context, file manifest.File) (*Operation, error) {
	if err := identity.Require(ctx, identity.Operator, "apply a manifest"); err != nil {
		return nil, err
	}
	summary, err := s.Validate(ctx, file)
	if err != nil {
		return nil, err
	}
	s.accepting.Lock()
	defer s.accepting.Unlock()
	s.catchUp(ctx)
	op := newOperation("create", summary.Namespace, summary.Name, summary.Image)
	if d, _, err := s.own(ctx); err == nil {
		op.Mode = "patch"
		if err := s.refuseIfBusy(ctx, d); err != nil {
			return nil, s.nameOperation(ctx, err)
		}
	}
	accepted := *op
	switch result, err := s.config.Catalog.Apply(ctx, []manifest.File{file}, catalog.Options{Only: Kind, Node: s.node}); {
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
		ID: "cp_apply_" + strings.ToLower(rand.Text()[:12]), Status: images.Running, Stage: StagePersisting,
		Mode: mode, Namespace: namespace, Name: name, Image: image, StartedAt: time.Now().UTC(),
	}
}

// follow stores an operation that ends with the deployment's present generation.
func (s *Service) follow(ctx context.Context, op *Operation) error {
	d, _, err := s.own(ctx)
	if err != nil {
		return err
	}
	op.ControllerUUID, op.Generation = d.UUID, d.Generation
	defer s.wake()
	return s.addOperation(ctx, op)
}

func (s *Service) addOperation(ctx context.Context, op *Operation) error {
	local := s.store.Local(context.WithoutCancel(ctx))
	return cmp.Or(local.Create(op).Error, local.Exec(
		"DELETE FROM control_plane_operations WHERE rowid <= (SELECT max(rowid) FROM control_plane_operations) - ?", operationsKept).Error)
}

// nameOperation adds the running operation to an error that says there is one. A change
// that came by another route has none until someone needs it.
func (s *Service) nameOperation(ctx context.Context, refusal error) error {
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
	d, _, err := s.own(ctx)
	if err != nil {
		return err
	}
	op := newOperation("patch", d.Namespace, d.Name, d.Spec.Controller.Image)
	if d.Generation == 1 {
		op.Mode = "create"
	}
	return cmp.Or[error](s.follow(ctx, op), &BusyError{refusal, op.ID})
}

func (s *Service) runningOperations(ctx context.Context) (running []*Operation, _ error) {
	err := s.store.Local(ctx).Where("status = ?", images.Running).Order("rowid DESC").Find(&running).Error
	return running, err
}

// Operation returns an operation of this node.
func (s *Service) Operation(ctx context.Context, id string) (*Operation, error) {
	if err := identity.Require(ctx, identity.Viewer, "follow an apply"); err != nil {
		return nil, err
	}
	var op Operation
	if err := s.store.Local(ctx).Where("id = ?", id).Find(&op).Error; err != nil || op.ID == "" {
		return nil, cmp.Or[error](err, fault.New(fault.NotFound, "there is no operation %q; the node keeps the last %d", id, operationsKept))
	}
	if d, seen, err := s.own(ctx); err == nil && op.Status == images.Running && seen.ObservedGeneration == op.Generation {
		op.describe(statusOf(d, s.ownReport(seen)))
	}
	return &op, nil
}

func (o *Operation) describe(status Status) {
	o.Stage, o.Progress = cmp.Or(status.Stage, StageStarting), status.PullPercent
	o.ContainerID, o.RuntimeState = status.ContainerID, status.RuntimeState
}

func (o *Operation) end(cause *fault.Error) {
	o.Status, o.Stage, o.Error, o.EndedAt = images.Succeeded, StageDone, cause, new(time.Now().UTC())
	if cause != nil {
		o.Status = images.Failed
	}
}

// settleOperations ends the operations whose outcome the pass has seen.
func (p *pass) settleOperations(ctx context.Context) error {
	running, err := p.runningOperations(ctx)
	status := statusOf(p.d, p.ownReport(p.seen))
	for _, op := range running {
		switch phase, _ := status.phase(); {
		case op.ControllerUUID == p.d.UUID && op.Generation > p.d.Generation: // newer than this pass
			continue
		case op.ControllerUUID != p.d.UUID || op.Generation < p.d.Generation || p.d.DesiredState == DesiredDeleted:
			op.end(fault.New(fault.Conflict, "another change, or a delete, took the place of generation %d", op.Generation))
		case phase == catalog.Reconciling:
			continue
		case phase == catalog.Failed:
			op.describe(status)
			op.end(fault.New(fault.Internal, "%s", status.explanation()))
		default:
			op.describe(status)
			op.end(nil)
		}
		err = cmp.Or(err, p.store.Local(ctx).Save(op).Error)
	}
	return err
}
