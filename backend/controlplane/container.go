package controlplane

import (
	"cmp"
	"context"
	"encoding/pem"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/core/store"
)

// Container reads and enters this node's container.
type Container struct {
	nodes   *nodes
	store   *store.Store
	engine  *docker.Engine
	dataDir string
}

// EngineStatus says whether this node can run containers.
type EngineStatus struct {
	Host      string `json:"host"`
	Available bool   `json:"available"`
	Version   string `json:"version"`
	Problem   string `json:"problem"`
}

// Engine asks this node's Docker engine how it is.
func (s *Container) Engine(ctx context.Context) (*EngineStatus, error) {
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

// Certificate returns the PEM file that this node's Controller serves, or would once it runs, or nil.
func (s *Container) Certificate(ctx context.Context) []byte {
	d, seen, err := s.nodes.own(ctx)
	switch {
	case err != nil:
		return nil
	case seen.Serving() != nil && seen.Certificate != nil:
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: seen.Certificate})
	}
	return d.Spec.TLS.Certificate()
}

// NeededImages returns the ids of the images that this node's Controller runs, would go back to, or is about to run.
func (s *Container) NeededImages(ctx context.Context) (ids []string, _ error) {
	d, seen, err := s.nodes.own(ctx)
	if fault.Is(err, fault.NotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, r := range []*deployment.Release{seen.Release, seen.Fallback} {
		if r != nil {
			ids = append(ids, cmp.Or(r.ImageID, r.TakenID))
		}
	}
	pin, err := deployment.PinOf(s.store.Reader(ctx), d, d.Generation)
	return append(ids, pin.Image), err
}
