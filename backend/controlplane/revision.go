package controlplane

import (
	"context"
	"slices"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/catalog"
	"holdfast/backend/wire"
)

func (s *Service) history(ctx context.Context, node string) (*standing, error) {
	d, err := s.nodes.find(ctx, node)
	if err != nil {
		return nil, err
	}
	at, err := s.nodes.standingOf(ctx, d.ID)
	if err == nil && at.stored == nil {
		err = deployment.ErrNone(d.ID)
	}
	return at, err
}

// Revisions returns the revisions of a node's ControlPlane, newest first.
func (s *Service) Revisions(ctx context.Context, node string) ([]*wire.ControlPlaneRevision, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the control plane's revisions"); err != nil {
		return nil, err
	}
	at, err := s.history(ctx, node)
	if err != nil {
		return nil, err
	}
	d, stored, seen := at.stored, at.revisions, at.seen
	shown := make([]*wire.ControlPlaneRevision, len(stored))
	var before *spec.Manifest
	for i, r := range slices.Backward(stored) {
		shown[i] = &wire.ControlPlaneRevision{
			Generation: r.Generation, Cause: r.Cause, Author: r.Author, CreatedAt: r.Created, Image: r.Spec.Controller.Image,
			Active: r.Generation == seen.ActiveGeneration(), Served: slices.Contains(seen.Served, r.Generation),
		}
		after := d.ManifestWith(r.Spec)
		shown[i].Diff, err = manifest.Diff(before, after)
		if err != nil {
			return nil, err
		}
		shown[i].ManifestYAML, err = manifest.YAML(after)
		if err != nil {
			return nil, err
		}
		before = after
	}
	return shown, nil
}

// Rollback applies an earlier generation's manifest, as the next generation. With no generation it
// takes the newest one that has served and differs from the present one.
func (s *Service) Rollback(
	ctx context.Context, node string, generation int64, reason string, dryRun bool,
) (*catalog.Result, error) {
	if err := identity.RequireOn(ctx, "roll the control plane back", identity.ControlPlane); err != nil {
		return nil, err
	}
	at, err := s.history(ctx, node)
	if err != nil {
		return nil, err
	}
	if generation == 0 {
		generation, err = s.lastGood(ctx, at)
		if err != nil {
			return nil, err
		}
	}
	return s.command(ctx, catalog.Options{Node: at.node, Rollback: generation, Reason: reason, DryRun: dryRun})
}

func (s *Service) lastGood(ctx context.Context, at *standing) (int64, error) {
	for _, r := range at.revisions {
		if !slices.Contains(at.seen.Served, r.Generation) {
			continue
		}
		image, err := s.Manifests.imageOf(ctx, at, r.Generation)
		if err != nil || at.gaveUp() || at.runsOtherThan(image) || !manifest.Equal(&r.Spec, &at.stored.Spec) {
			return r.Generation, err
		}
	}
	return 0, fault.New(fault.NotFound,
		"no earlier manifest of %s is known to have served; holdfast controlplane history lists those that --to can name",
		at.stored.Ref())
}
