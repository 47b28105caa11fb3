package controlplane

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/engine"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/cluster"
)

// How many lines of the log a request gets unless it says, and at most.
const (
	DefaultTail = 100
	LongestTail = 10_000
)

// Logs calls each for the lines of this node's container's log, with the manifest's secrets masked.
func (s *Service) Logs(ctx context.Context, query engine.LogQuery, each func(engine.LogLine) error) error {
	if err := identity.Require(ctx, identity.Viewer, "read the Controller's log"); err != nil {
		return err
	}
	if query.Tail < 1 || query.Tail > LongestTail {
		return fault.New(fault.InvalidArgument, "the number of lines must be from 1 to %d", LongestTail)
	}
	seen, err := s.withContainer(ctx)
	if err != nil {
		return err
	}
	mask := seen.Release.masker()
	return explainContainer(s.engine.Logs(ctx, seen.ContainerID, query, func(line engine.LogLine) error {
		line.Text = mask.Replace(line.Text)
		return each(line)
	}))
}

// LogLines is Logs for any node, and a query that does not follow.
func (s *Service) LogLines(ctx context.Context, node string, query engine.LogQuery) ([]engine.LogLine, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the Controller's log"); err != nil {
		return nil, err
	}
	d, err := s.find(ctx, node)
	if err != nil {
		return nil, err
	}
	return cluster.Forward[[]engine.LogLine](ctx, s.config.Cluster, d.ID, logMethod, query)
}

func (s *Service) logLines(ctx context.Context, query engine.LogQuery) ([]engine.LogLine, error) {
	lines := []engine.LogLine{}
	err := s.Logs(ctx, query, func(line engine.LogLine) error {
		lines = append(lines, line)
		return nil
	})
	return lines, err
}

// Inspect returns what the engine knows of this node's container, with the secret variables masked.
func (s *Service) Inspect(ctx context.Context) (map[string]any, error) {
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
	hidden := seen.Release.secretVariables()
	for i, variable := range variables {
		text, _ := variable.(string)
		if name, _, _ := strings.Cut(text, "="); hidden[name] {
			variables[i] = name + "=" + secret.Mask
		}
	}
	return description, nil
}

// Shell starts a shell in this node's container. Whoever has it can read every secret of the manifest.
func (s *Service) Shell(ctx context.Context) (*engine.Terminal, error) {
	if err := identity.Require(ctx, identity.Admin, "run a shell in the Controller's container"); err != nil {
		return nil, err
	}
	seen, err := s.withContainer(ctx)
	if err != nil {
		return nil, err
	}
	terminal, err := s.engine.Exec(ctx, seen.ContainerID, []string{"sh"})
	return terminal, explainContainer(err)
}

var errNoContainer = fault.New(fault.NotFound, "the ControlPlane has no container just now; holdfast controlplane get says why")

func (s *Service) withContainer(ctx context.Context) (observation, error) {
	_, seen, err := s.own(ctx)
	if err == nil && seen.ContainerID == "" {
		err = errNoContainer
	}
	return seen, err
}

func explainContainer(err error) error {
	if errors.Is(err, engine.ErrNotFound) || errors.Is(err, engine.ErrConflict) {
		return errNoContainer
	}
	return images.Explain(err)
}
