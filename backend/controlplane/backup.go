package controlplane

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"holdfast/backend/base/fault"
	"holdfast/backend/controlplane/engine"
)

// Export passes on the database volume of this node's Controller, if there is one, under its path in the data folder.
func (s *Service) Export(ctx context.Context, take func(name string, content *os.File) error) error {
	d, seen, err := s.own(ctx)
	switch {
	case fault.Is(err, fault.NotFound) || err == nil && d.DesiredState == DesiredDeleted:
		return nil
	case err != nil:
		return err
	case seen.onTrial():
		return fault.New(fault.ApplyInProgress, "the ControlPlane is being updated; take the backup when that is done")
	}
	volumes := d.id().volumes(s.config.DataDir)
	name, err := filepath.Rel(s.config.DataDir, volumes.RestoredFile())
	if err != nil {
		return err
	}
	return s.store.WithScratchFile(func(scratch *os.File) error {
		switch err := s.engine.ExportVolume(ctx, volumes, databaseVolume, scratch); {
		case errors.Is(err, engine.ErrNoVolume):
			return nil
		case err != nil:
			return fault.New(fault.Failed, "the Controller's database cannot be copied: %v. Try again, or give --without-volumes", err)
		}
		return take(name, scratch)
	})
}

// Certificate returns the PEM file that this node's Controller serves, or nil.
func (s *Service) Certificate(ctx context.Context) []byte {
	d, err := deploymentOf(s.store.Reader(ctx), s.node)
	if err != nil {
		return nil
	}
	return d.Spec.TLS.certificate()
}
