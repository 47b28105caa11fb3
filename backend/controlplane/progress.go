package controlplane

import (
	"cmp"
	"context"

	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Progress implements catalog.Applier.
func (s *Manifests) Progress(ctx context.Context, refs []catalog.Ref) ([]catalog.Progress, error) {
	var all []catalog.Progress
	for _, ref := range refs {
		progress, err := s.progress(ctx, ref)
		if err == nil && progress.Phase == catalog.Failed {
			// The user may have loaded the image or started Docker a moment ago, and applied again.
			s.nodes.awaitPass(ctx, progress.Node)
			progress, err = s.progress(ctx, ref)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, progress)
	}
	return all, nil
}

func (s *Manifests) progress(ctx context.Context, ref catalog.Ref) (catalog.Progress, error) {
	ref.Node = cmp.Or(ref.Node, s.nodes.node)
	d, err := store.Get[deployment.Deployment](s.store.Reader(ctx), ref.Node)
	if err != nil || d == nil || d.Ref() != ref || d.DesiredState == wire.DesiredDeleted {
		return catalog.Progress{Ref: ref, Phase: catalog.Failed, Message: "node " + ref.Node + " does not run it"}, err
	}
	status, err := s.nodes.status(ctx, d)
	progress := catalog.Progress{Ref: ref}
	progress.Phase, progress.Message = deployment.PhaseOf(status)
	if status.Stage == wire.StagePulling {
		progress.Percent = &status.PullPercent
	}
	return progress, err
}
