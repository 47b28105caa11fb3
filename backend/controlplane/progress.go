package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// Progress implements catalog.Applier.
func (s *Service) Progress(ctx context.Context, refs []catalog.Ref) ([]catalog.Progress, error) {
	var all []catalog.Progress
	for _, ref := range refs {
		progress, err := s.progress(ctx, ref)
		if err == nil && progress.Phase == catalog.Failed {
			// The user may have loaded the image or started Docker a moment ago, and applied again.
			s.awaitPass(ctx, progress.Node)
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
	progress := catalog.Progress{Ref: ref}
	if progress.Phase, progress.Message = status.phase(); status.Stage == StagePulling {
		progress.Percent = &status.PullPercent
	}
	return progress, err
}

var stageWords = map[Stage]string{
	StagePersisting: "preparing the container",
	StageCreating:   "stopping the old container and copying its volumes",
	StageStarting:   "waiting for the Controller to answer",
}

func (s Status) phase() (catalog.Phase, string) {
	current := s.ActiveGeneration == s.Generation
	switch {
	case s.Stage == StagePulling:
		return catalog.Reconciling, "pulling " + s.Image
	case s.Stage == StageStarting && !current:
		return catalog.Reconciling, fmt.Sprintf("bringing back generation %d", s.ActiveGeneration)
	case s.Stage != AtRest:
		return catalog.Reconciling, stageWords[s.Stage]
	case s.Held != "" && s.LastError == "":
		return catalog.Ready, "stored, and not started: " + s.Held
	case current && s.RuntimeState == Starting:
		return catalog.Reconciling, stageWords[StageStarting]
	case current && s.RuntimeState == Running:
		return catalog.Ready, "running"
	}
	return catalog.Failed, s.explanation()
}

// explanation is the last error, with what runs all the same and the end of the log.
func (s Status) explanation() string {
	text := s.LastError
	if s.RuntimeState == Running && s.ActiveGeneration != s.Generation {
		text += fmt.Sprintf(" (generation %d is serving)", s.ActiveGeneration)
	}
	if len(s.LastLog) > 0 {
		text += "; the log ends:\n  " + strings.Join(s.LastLog, "\n  ")
	}
	return text
}
