package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"holdfast/backend/catalog"
	"holdfast/backend/store"
)

// Progress implements catalog.Applier.
func (s *Service) Progress(ctx context.Context, refs []catalog.Ref) ([]catalog.Progress, error) {
	var all []catalog.Progress
	for _, ref := range refs {
		progress, err := s.progress(ctx, ref)
		if err == nil && progress.Phase == catalog.Failed {
			// The user may have loaded the image or started Docker a moment ago, and applied again.
			s.lookAgain(ctx)
			progress, err = s.progress(ctx, ref)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, progress)
	}
	return all, nil
}

func (s *Service) progress(ctx context.Context, ref catalog.Ref) (catalog.Progress, error) {
	ref.Node = cmp.Or(ref.Node, s.node)
	d, err := store.Get[deployment](s.store.Reader(ctx), ref.Node)
	if err != nil || d == nil || d.ref() != ref || d.DesiredState == DesiredDeleted {
		return catalog.Progress{Ref: ref, Phase: catalog.Failed, Message: "node " + ref.Node + " does not run it"}, err
	}
	status, err := s.status(ctx, d)
	phase, message := status.phase()
	return catalog.Progress{Ref: ref, Phase: phase, Message: message}, err
}

func (s Status) phase() (catalog.Phase, string) {
	current := s.ActiveGeneration == s.Generation
	switch {
	case s.ObservedGeneration != s.Generation:
		return catalog.Reconciling, "preparing the container"
	case s.Pulling != "":
		return catalog.Reconciling, "pulling " + s.Pulling
	case current && s.RuntimeState == Starting:
		return catalog.Reconciling, "starting the container"
	case current && s.RuntimeState == Running:
		return catalog.Ready, "running"
	case s.RuntimeState == Running:
		return catalog.Failed, fmt.Sprintf("%s (generation %d is still running)", s.LastError, s.ActiveGeneration)
	case len(s.LastLog) > 0:
		return catalog.Failed, s.LastError + "; its log ends:\n" + strings.Join(s.LastLog, "\n")
	default:
		return catalog.Failed, s.LastError
	}
}
