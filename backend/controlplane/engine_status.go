package controlplane

import (
	"context"

	"holdfast/backend/base/identity"
)

// EngineStatus says whether this node can run containers.
type EngineStatus struct {
	Host      string `json:"host"`
	Available bool   `json:"available"`
	Version   string `json:"version"`
	Problem   string `json:"problem"`
}

// Engine asks this node's Docker engine how it is.
func (s *Service) Engine(ctx context.Context) (*EngineStatus, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the container engine's state"); err != nil {
		return nil, err
	}
	version, err := s.engine.Version(ctx)
	status := &EngineStatus{Host: s.engine.Host(), Available: err == nil, Version: version}
	if err != nil {
		status.Problem = err.Error()
	}
	return status, nil
}
