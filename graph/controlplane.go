package graph

import (
	"context"

	"holdfast/backend/base/fault"
	"holdfast/backend/controlplane"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/catalog"
	"holdfast/backend/wire"
)

func (q query) ControlPlanes(ctx context.Context) ([]*wire.ControlPlane, error) {
	return q.services.ControlPlane.List(ctx)
}

func (q query) ControlPlane(ctx context.Context, node string) (*wire.ControlPlane, error) {
	return orNull(q.services.ControlPlane.Get(ctx, node))
}

func (q query) ContainerEngine(ctx context.Context) (*controlplane.EngineStatus, error) {
	return q.services.ControlPlane.Container.Engine(ctx)
}

func (q query) ControlPlaneRevisions(ctx context.Context, node string) ([]*wire.ControlPlaneRevision, error) {
	return q.services.ControlPlane.Revisions(ctx, node)
}

func (q query) ControlPlaneLog(ctx context.Context, node string, tail int) ([]*wire.LogLine, error) {
	lines, err := q.services.ControlPlane.Container.LogLines(ctx, node, docker.LogQuery{Tail: tail})
	if fault.Is(err, fault.NotFound) {
		err = nil
	}
	return pointers(lines), err
}

func (q query) Registries(ctx context.Context) ([]*images.Registry, error) {
	all, err := q.services.Images.Registries(ctx)
	return pointers(all), err
}

func (q query) Images(ctx context.Context) ([]*wire.Image, error) {
	all, err := q.services.Images.List(ctx)
	return pointers(all), err
}

func (q query) ImageJob(ctx context.Context, id string) (*images.Job, error) {
	return q.services.Images.Job(ctx, id)
}

func (m mutation) RestartControlPlane(ctx context.Context, node string, pull bool) (*wire.ControlPlane, error) {
	return m.services.ControlPlane.Restart(ctx, node, pull)
}

func (m mutation) RollBackControlPlane(
	ctx context.Context, node string, generation int, reason string, dryRun bool,
) (*catalog.Result, error) {
	return m.services.ControlPlane.Rollback(ctx, node, int64(generation), reason, dryRun)
}

func (m mutation) PullImage(ctx context.Context, image string, registry int, platform string) (*images.Job, error) {
	return m.services.Images.StartPull(ctx, image, registry, platform)
}

func (m mutation) RemoveImage(ctx context.Context, image string) (string, error) {
	return m.services.Images.Remove(ctx, image)
}

func (m mutation) PruneImages(ctx context.Context) ([]string, error) {
	pruned, err := m.services.Images.Prune(ctx)
	if err != nil {
		return nil, err
	}
	return pruned.Deleted, nil
}
