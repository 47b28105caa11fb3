package controlplane

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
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

// Export passes on the database volume of this node's Controller, if there is one, under its path in the data folder.
func (s *Container) Export(ctx context.Context, take func(name string, content *os.File) error) error {
	d, seen, err := s.nodes.own(ctx)
	switch {
	case fault.Is(err, fault.NotFound) || err == nil && d.DesiredState == wire.DesiredDeleted:
		return nil
	case err != nil:
		return err
	case seen.OnTrial():
		return fault.New(fault.ApplyInProgress, "the ControlPlane is being updated; take the backup when that is done")
	}
	volumes := d.Identity().Volumes(s.dataDir)
	name, err := filepath.Rel(s.dataDir, volumes.RestoredFile())
	if err != nil {
		return err
	}
	return s.store.WithScratchFile(func(scratch *os.File) error {
		err := s.engine.ExportVolume(ctx, volumes, deployment.DatabaseVolume, scratch)
		switch {
		case errors.Is(err, docker.ErrNoVolume):
			return nil
		case err != nil:
			return fault.New(fault.Failed,
				"the Controller's database cannot be copied: %v. Try again, or give --without-volumes", err)
		}
		return take(name, scratch)
	})
}

// Certificate returns the PEM file that this node's Controller serves, or nil.
func (s *Container) Certificate(ctx context.Context) []byte {
	d, err := deployment.Of(s.store.Reader(ctx), s.nodes.node)
	if err != nil {
		return nil
	}
	return d.Spec.TLS.Certificate()
}
