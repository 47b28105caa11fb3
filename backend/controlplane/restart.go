package controlplane

import (
	"context"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/controlplane/keeper"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/wire"
)

// Restart replaces the container, and returns once the new one answers. With pull it first pulls
// the manifest's image; that may be another image than before, so it goes on trial like any update.
// So does a restart with a stored secret that has changed.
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
	d, seen, err := s.restartable(ctx)
	if err != nil {
		return nil, err
	}
	if pull {
		return s.pullAndRestart(ctx, d)
	}
	r := keeper.Replace
	if s.secretsHaveChanged(ctx, d, seen) {
		r = keeper.Reread
	}
	return s.request(ctx, d, r, "")
}

// secretsHaveChanged is false if they cannot be read: a restart needs no Vault.
func (s *Service) secretsHaveChanged(ctx context.Context, d *deployment.Deployment, seen deployment.Observation) bool {
	if len(d.Spec.References()) == 0 || seen.ActiveGeneration() != d.Generation {
		return false
	}
	resolved, findings := keeper.Inspect(ctx, d.Spec, docker.ImageDetails{}, s.images.ReadSecret)
	if err := findings.Err(); err != nil {
		s.nodes.logger.Warn("the Controller restarts with the secrets that it had", "error", err)
		return false
	}
	return !manifest.Equal(&resolved, &seen.Release.Spec)
}

func (s *Service) request(
	ctx context.Context, d *deployment.Deployment, r keeper.Request, detail string,
) (*wire.ControlPlane, error) {
	s.trail.Spool(ctx, audit.Done, audit.Event{Action: "restart", Object: d.Ref().String(), Detail: detail})
	return s.awaitRestart(ctx, r)
}

// pullAndRestart makes another image a generation of its own where the image is pinned, so that it can be approved.
func (s *Service) pullAndRestart(ctx context.Context, d *deployment.Deployment) (*wire.ControlPlane, error) {
	source, err := images.Locate(s.store.Reader(ctx), d.Spec.Controller.Image, d.Spec.Controller.RegistryID())
	if err == nil && source.CanPull() {
		err = images.Explain(s.images.Pull(ctx, source, "", func(int) {}))
	}
	if err != nil {
		return nil, err
	}
	d, seen, err := s.restartable(ctx)
	if err != nil {
		return nil, err
	}
	pinned, err := s.Manifests.isPinned(ctx, d)
	if err != nil {
		return nil, err
	}
	if !pinned {
		return s.request(ctx, d, keeper.Renew, "With the image as its registry now has it.")
	}
	id, err := s.engine.ImageID(ctx, source.Name)
	switch {
	case err != nil:
		return nil, images.Explain(err)
	case id == "":
		return nil, fault.New(fault.NotFound, "the image %s is not in Docker; load it with holdfast image load", source.Name)
	case seen.ActiveGeneration() == d.Generation && seen.Release.ImageID == id:
		return s.request(ctx, d, keeper.Replace, "Its registry has no other image.")
	}
	result, err := s.command(ctx, catalog.Options{Node: d.ID, Image: id})
	if err != nil {
		return nil, err
	}
	if result.Approval == "" {
		return s.awaitRestart(ctx, 0)
	}
	plane, err := s.nodes.present(ctx, d)
	if err == nil {
		plane.Approval = result.Approval
	}
	return plane, err
}

func (s *Service) restartable(ctx context.Context) (*deployment.Deployment, deployment.Observation, error) {
	d, seen, err := s.nodes.own(ctx)
	switch {
	case err != nil:
		return nil, seen, err
	case d.DesiredState == wire.DesiredDeleted:
		return nil, seen, fault.New(fault.Conflict, "%s is being deleted", d.Ref())
	}
	if err := s.gate.Check(ctx); err != nil {
		return nil, seen, errHeld(err.Error())
	}
	return d, seen, s.Operations.nameOperation(ctx, s.nodes.refuseIfBusy(ctx, d))
}

func errHeld(reason string) error {
	return fault.New(fault.Refused, "the node may not start a container: %s", reason)
}

// awaitRestart gives the keeper a request, and waits for what comes of it.
func (s *Service) awaitRestart(ctx context.Context, r keeper.Request) (*wire.ControlPlane, error) {
	select {
	case <-s.nodes.keeper.Ask(r):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	renewed := r != keeper.Replace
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
