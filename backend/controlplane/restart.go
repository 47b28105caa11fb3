package controlplane

import (
	"context"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster"
)

// Restart replaces the container, and returns once the new one answers. With pull it first pulls
// the manifest's image; that may be another image than before, so it goes on trial like any update.
func (s *Service) Restart(ctx context.Context, node string, pull bool) (*ControlPlane, error) {
	if err := identity.Require(ctx, identity.Operator, "restart the control plane"); err != nil {
		return nil, err
	}
	d, err := s.find(ctx, node)
	if err != nil {
		return nil, err
	}
	if d.ID == s.node {
		return s.restart(ctx, pull) // a call would lose the operation that a refusal names
	}
	return cluster.Forward[*ControlPlane](ctx, s.config.Cluster, d.ID, restartMethod, pull)
}

func (s *Service) restart(ctx context.Context, pull bool) (*ControlPlane, error) {
	d, err := s.restartable(ctx)
	r, detail := bounce, ""
	if err == nil && pull {
		r, detail = renew, "With the image as its registry now has it."
		if err = s.pullAgain(ctx, d); err == nil {
			d, err = s.restartable(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	s.config.Trail.Spool(ctx, audit.Done, audit.Event{Action: "restart", Object: d.ref().String(), Detail: detail})
	select {
	case <-s.ask(r):
		return s.awaitRestart(ctx, pull)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Service) restartable(ctx context.Context) (*deployment, error) {
	d, _, err := s.own(ctx)
	switch {
	case err != nil:
		return nil, err
	case d.DesiredState == DesiredDeleted:
		return nil, fault.New(fault.Conflict, "%s is being deleted", d.ref())
	}
	if err := s.askGate(ctx); err != nil {
		return nil, errHeld(err.Error())
	}
	return d, s.nameOperation(ctx, s.refuseIfBusy(ctx, d))
}

func errHeld(reason string) error {
	return fault.New(fault.Refused, "the node may not start a container: %s", reason)
}

func (s *Service) pullAgain(ctx context.Context, d *deployment) error {
	source, err := images.Locate(s.store.Reader(ctx), d.Spec.Controller.Image, d.Spec.Controller.registry())
	if err != nil || !source.CanPull() {
		return err
	}
	return images.Explain(source.Pull(ctx, s.engine, "", func(int) {}))
}

func (s *Service) awaitRestart(ctx context.Context, renewed bool) (*ControlPlane, error) {
	for {
		d, seen, err := s.own(ctx)
		switch {
		case err != nil:
			return nil, err
		case seen.Held != "":
			return nil, errHeld(seen.Held)
		case seen.Stage == StageCreating || seen.Stage == StageStarting || seen.State == Starting:
		case seen.State != Running || renewed && seen.Setback.Reason+seen.Obstacle != "":
			return nil, fault.New(fault.Failed, "the restart failed: %s", statusOf(d, s.ownReport(seen)).explanation())
		default:
			return s.present(ctx, d)
		}
		select {
		case <-time.After(probeInterval / 2):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
