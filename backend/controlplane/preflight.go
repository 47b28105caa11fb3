package controlplane

import (
	"context"
	"time"

	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/controlplane/keeper"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/cluster"
)

// preflightTimeout leaves a node time to ask its Vault and a registry.
const preflightTimeout = 15 * time.Second

// preflight asks the node that is to run a spec for what only it can check: its files, its secrets and the image.
// It travels between nodes, so its JSON names are fixed.
type preflight struct {
	Spec    spec.Spec         `json:"Spec"`
	Secrets map[string]string `json:"Secrets"`
	// Identify also asks which image the spec's name stands for.
	Identify bool `json:"Identify"`
}

type preflightAnswer struct {
	spec.Findings
	// Image is "" if the node cannot tell.
	Image string `json:"Image"`
}

// preflight checks a spec on its node. If its image must be pinned and is not, it returns the pin, and else the one
// it was given. A node that does not answer checks the spec itself, before it stops anything.
func (s *Manifests) preflight(
	ctx context.Context, r spec.Remarks, at *standing, wanted spec.Spec, pin string,
) (string, error) {
	takesTwo, err := images.TakesTwo(s.store.Reader(ctx))
	if err != nil {
		return "", err
	}
	mustPin := takesTwo && pin == "" && s.store.Format() >= deployment.PinFormat
	if serving := at.seen.Serving(); mustPin && serving != nil && serving.Spec.Controller.HasImageOf(wanted.Controller) {
		pin, mustPin = serving.ImageID, false // wherever its tag has gone
	}
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	var answer preflightAnswer
	if !at.silent {
		answer, err = cluster.Ask[preflightAnswer](ctx, s.nodes.cluster, at.node, preflightMethod,
			preflight{Spec: wanted, Secrets: wanted.Secrets(), Identify: mustPin})
	}
	if err != nil {
		s.nodes.logger.Debug("cannot have a node check a ControlPlane", "node", at.node, "error", err)
	}
	answer.Tell(r)
	if mustPin {
		pin = answer.Image
	}
	return pin, nil
}

func (s *Service) answerPreflight(ctx context.Context, _ string, asked preflight) (answer preflightAnswer, _ error) {
	wanted := asked.Spec.WithSecrets(asked.Secrets)
	// The registry may come with the same apply, and the image or the engine later.
	var image docker.ImageDetails
	source, err := images.Locate(s.store.Reader(ctx), wanted.Controller.Image, wanted.Controller.RegistryID())
	if err == nil {
		image, err = s.engine.InspectImage(ctx, source.Name)
	}
	_, answer.Findings = keeper.Inspect(ctx, wanted, image, s.images.ReadSecret)
	if err == nil && asked.Identify {
		answer.Image, err = s.images.Identify(ctx, source)
	}
	if err != nil {
		answer.Image = ""
		s.nodes.logger.Debug("cannot look at a ControlPlane's image", "error", err)
	}
	return answer, nil
}
