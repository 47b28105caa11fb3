package controlplane

import (
	"context"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/controlplane/keeper"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster"
	"holdfast/backend/wire"
)

// Restart replaces the container, and returns once the new one answers. With pull it first pulls
// the manifest's image; that may be another image than before, so it goes on trial like any update.
func (s *Service) Restart(ctx context.Context, node string, pull bool) (*wire.ControlPlane, error) {
	if err := identity.RequireOn(ctx, "restart the control plane", identity.ControlPlane); err != nil {
		return nil, err
	}
	d, err := s.nodes.find(ctx, node)
	if err != nil {
		return nil, err
	}
	if d.ID == s.nodes.node {
		return s.restart(ctx, pull) // a call would lose the operation that a refusal names
	}
	return cluster.Forward[*wire.ControlPlane](ctx, s.nodes.cluster, d.ID, restartMethod, pull)
}

func (s *Service) restart(ctx context.Context, pull bool) (*wire.ControlPlane, error) {
	d, err := s.restartable(ctx)
	r, detail := keeper.Replace, ""
	if err == nil && pull {
		r = keeper.Renew
		detail = "With the image as its registry now has it."
		err = s.pullAgain(ctx, d)
		if err == nil {
			d, err = s.restartable(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	s.trail.Spool(ctx, audit.Done, audit.Event{Action: "restart", Object: d.Ref().String(), Detail: detail})
	select {
	case <-s.nodes.keeper.Ask(r):
		return s.awaitRestart(ctx, pull)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Service) restartable(ctx context.Context) (*deployment.Deployment, error) {
	d, _, err := s.nodes.own(ctx)
	switch {
	case err != nil:
		return nil, err
	case d.DesiredState == wire.DesiredDeleted:
		return nil, fault.New(fault.Conflict, "%s is being deleted", d.Ref())
	}
	if err := s.gate.Check(ctx); err != nil {
		return nil, errHeld(err.Error())
	}
	return d, s.Operations.nameOperation(ctx, s.nodes.refuseIfBusy(ctx, d))
}

func errHeld(reason string) error {
	return fault.New(fault.Refused, "the node may not start a container: %s", reason)
}

func (s *Service) pullAgain(ctx context.Context, d *deployment.Deployment) error {
	source, err := images.Locate(s.store.Reader(ctx), d.Spec.Controller.Image, d.Spec.Controller.RegistryID())
	if err != nil || !source.CanPull() {
		return err
	}
	return images.Explain(source.Pull(ctx, s.engine, "", func(int) {}))
}

func (s *Service) awaitRestart(ctx context.Context, renewed bool) (*wire.ControlPlane, error) {
	for {
		d, seen, err := s.nodes.own(ctx)
		switch {
		case err != nil:
			return nil, err
		case seen.Held != "":
			return nil, errHeld(seen.Held)
		case seen.Stage == wire.StageCreating || seen.Stage == wire.StageStarting || seen.State == wire.RuntimeStarting:
		case seen.State != wire.RuntimeRunning || renewed && seen.Setback.Reason+seen.Obstacle != "":
			return nil, fault.New(fault.Failed, "the restart failed: %s",
				deployment.Explain(deployment.StatusOf(d, s.nodes.keeper.Report(seen))))
		default:
			return s.nodes.present(ctx, d)
		}
		select {
		case <-time.After(keeper.ProbeInterval / 2):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
