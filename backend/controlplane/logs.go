package controlplane

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/cluster"
	"holdfast/backend/wire"
)

// Logs calls each for the lines of this node's container's log, with the manifest's secrets masked.
func (s *Container) Logs(ctx context.Context, query docker.LogQuery, each func(wire.LogLine) error) error {
	if err := identity.Require(ctx, identity.Viewer, "read the Controller's log"); err != nil {
		return err
	}
	if query.Tail < 1 || query.Tail > wire.LongestLogTail {
		return fault.New(fault.InvalidArgument, "the number of lines must be from 1 to %d", wire.LongestLogTail)
	}
	seen, err := s.withContainer(ctx)
	if err != nil {
		return err
	}
	mask := seen.Release.Masker()
	return explainContainer(s.engine.Logs(ctx, seen.ContainerID, query, func(line wire.LogLine) error {
		line.Text = mask.Replace(line.Text)
		return each(line)
	}))
}

// LogLines is Logs for any node, and a query that does not follow.
func (s *Container) LogLines(ctx context.Context, node string, query docker.LogQuery) ([]wire.LogLine, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the Controller's log"); err != nil {
		return nil, err
	}
	d, err := s.nodes.find(ctx, node)
	if err != nil {
		return nil, err
	}
	return cluster.Forward[[]wire.LogLine](ctx, s.nodes.cluster, d.ID, logMethod, query)
}

func (s *Container) logLines(ctx context.Context, query docker.LogQuery) ([]wire.LogLine, error) {
	lines := []wire.LogLine{}
	err := s.Logs(ctx, query, func(line wire.LogLine) error {
		lines = append(lines, line)
		return nil
	})
	return lines, err
}

// Inspect returns what the engine knows of this node's container, with the secret variables masked.
func (s *Container) Inspect(ctx context.Context) (map[string]any, error) {
	if err := identity.Require(ctx, identity.Viewer, "inspect the Controller's container"); err != nil {
		return nil, err
	}
	seen, err := s.withContainer(ctx)
	if err != nil {
		return nil, err
	}
	text, err := s.engine.Describe(ctx, seen.ContainerID)
	if err != nil {
		return nil, explainContainer(err)
	}
	var description map[string]any
	if err := json.Unmarshal(text, &description); err != nil {
		return nil, err
	}
	config, _ := description["Config"].(map[string]any)
	variables, _ := config["Env"].([]any)
	for i, variable := range variables {
		text, _ := variable.(string)
		name, value, _ := strings.Cut(text, "=")
		if seen.Release.IsSecret(value) {
			variables[i] = name + "=" + secret.Mask
		}
	}
	return description, nil
}

// Exec starts a program in this node's container. Whoever may do that can read every secret of the manifest.
func (s *Container) Exec(ctx context.Context, command []string) (*docker.Terminal, error) {
	if err := identity.Require(ctx, identity.Admin, "run a program in the Controller's container"); err != nil {
		return nil, err
	}
	seen, err := s.withContainer(ctx)
	if err != nil {
		return nil, err
	}
	terminal, err := s.engine.Exec(ctx, seen.ContainerID, command)
	return terminal, explainContainer(err)
}

var errNoContainer = fault.New(fault.NotFound,
	"the ControlPlane has no container just now; holdfast controlplane get says why")

func (s *Container) withContainer(ctx context.Context) (deployment.Observation, error) {
	_, seen, err := s.nodes.own(ctx)
	if err == nil && seen.ContainerID == "" {
		err = errNoContainer
	}
	return seen, err
}

func explainContainer(err error) error {
	if errors.Is(err, docker.ErrNotFound) || errors.Is(err, docker.ErrConflict) {
		return errNoContainer
	}
	return images.Explain(err)
}
