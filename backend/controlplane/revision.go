package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/catalog"
	"holdfast/backend/wire"
)

func (s *Service) history(
	ctx context.Context, node string,
) (*deployment.Deployment, []*deployment.Revision, deployment.Observation, error) {
	d, err := s.nodes.find(ctx, node)
	if err != nil {
		return nil, nil, deployment.Observation{}, err
	}
	all, errAll := deployment.RevisionsOf(s.store.Reader(ctx), d)
	told, err := s.nodes.reportOn(ctx, d)
	return d, all, told.Seen, cmp.Or(errAll, err)
}

// Revisions returns the revisions of a node's ControlPlane, newest first.
func (s *Service) Revisions(ctx context.Context, node string) ([]*wire.ControlPlaneRevision, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the control plane's revisions"); err != nil {
		return nil, err
	}
	d, stored, seen, err := s.history(ctx, node)
	if err != nil {
		return nil, err
	}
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
	d, all, seen, err := s.history(ctx, node)
	if err != nil {
		return nil, err
	}
	if generation == 0 {
		at := slices.IndexFunc(all, func(r *deployment.Revision) bool {
			return slices.Contains(seen.Served, r.Generation) && !manifest.Equal(&r.Spec, &d.Spec)
		})
		if at < 0 {
			return nil, fault.New(fault.NotFound,
				"no earlier manifest of %s is known to have served; holdfast controlplane history lists those that --to can name",
				d.Ref())
		}
		generation = all[at].Generation
	}
	target, err := deployment.RevisionAt(s.store.Reader(ctx), d, generation)
	if err != nil {
		return nil, err
	}
	// A rollback that takes two people is kept as an apply is: with a file, which nodes of every release can read.
	text, err := manifest.YAML(d.ManifestWith(target.Spec))
	if err != nil {
		return nil, err
	}
	kept := manifest.File{Name: fmt.Sprint("generation ", generation), Content: []byte(text)}
	options := catalog.Options{Node: d.ID, Rollback: generation, Reason: reason, DryRun: dryRun}
	return s.catalog.ApplyStage(ctx, options, s.Manifests.prepareRollback(ctx, d.ID, options), kept)
}
