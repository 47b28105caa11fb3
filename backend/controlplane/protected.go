package controlplane

import (
	"cmp"
	"context"
	"slices"

	"holdfast/backend/base/fault"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/keeper"
	"holdfast/backend/wire"
)

// Protected is the ControlPlane as a plan's calls reach it. The failover service has checked them by then.
type Protected struct {
	nodes  *nodes
	engine *docker.Engine
	gate   *keeper.Gate
}

// containers waits for a pass, so that a start which the gate has admitted is done.
func (s *Protected) containers(
	ctx context.Context, r keeper.Request,
) ([]docker.Container, deployment.Observation, error) {
	select {
	case <-s.nodes.keeper.Ask(r):
	case <-ctx.Done():
		return nil, deployment.Observation{}, ctx.Err()
	}
	d, seen, err := s.nodes.own(ctx)
	if err != nil {
		return nil, seen, err
	}
	found, err := s.engine.Find(ctx, d.Identity().Labels())
	return found, seen, err
}

// Mark sets or clears a mark. Once one is set no container runs, and none starts.
func (s *Protected) Mark(ctx context.Context, mark string, set bool) error {
	if err := s.gate.Mark(ctx, mark, set); err != nil {
		return err
	}
	found, seen, err := s.containers(ctx, 0)
	if fault.Is(err, fault.NotFound) {
		return nil
	}
	if err != nil || !set {
		return err
	}
	// A call that has run out must not leave the container half stopped.
	return keeper.Halt(context.WithoutCancel(ctx), s.engine, seen, found)
}

// Look says whether a container runs and answers, and which marks are set.
func (s *Protected) Look(ctx context.Context) (running, answers bool, set []string, _ error) {
	found, seen, errLook := s.containers(ctx, 0)
	// A plan comes before its ControlPlanes, and a Controller of somebody else's would count.
	if fault.Is(errLook, fault.NotFound) {
		found, errLook = s.engine.Find(ctx, deployment.ControllerLabels())
	}
	set, err := s.gate.Marks(ctx)
	running = slices.ContainsFunc(found, func(c docker.Container) bool { return c.State != docker.Exited })
	// One that is starting has its own time limit, and a restart would only make it begin again.
	healthy := seen.State == wire.RuntimeRunning && seen.Failure.Reason == ""
	answers = running && (healthy || seen.State == wire.RuntimeStarting)
	return running, answers, set, cmp.Or(errLook, err)
}

// Bounce replaces the container.
func (s *Protected) Bounce(ctx context.Context) error {
	_, _, err := s.containers(ctx, keeper.Replace)
	return err
}
