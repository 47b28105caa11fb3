package controlplane

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/catalog"
	"holdfast/backend/wire"
)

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
			return fault.New(fault.Failed, "the Controller's database cannot be copied: %v. "+
				"Try again, or leave it out with holdfast backup --without-volumes", err)
		}
		return take(name, scratch)
	})
}

// ownDatabase returns a node's deployment, if this is that node and the Controller's database is on the volume.
func (s *Service) ownDatabase(ctx context.Context, node string) (*deployment.Deployment, error) {
	d, err := s.nodes.find(ctx, node)
	if err != nil {
		return nil, err
	}
	if d.ID != s.nodes.node {
		return nil, fault.New(fault.InvalidArgument,
			"the Controller's database is on node %s, and this is node %s; ask that one, with HOLDFAST_URL", d.ID, s.nodes.node)
	}
	at, err := s.nodes.standingOf(ctx, d.ID)
	if err == nil && at.live().HasExternalDatabase() {
		err = fault.New(fault.Refused, "the Controller's data is in its external database, and not on this node; "+
			"use that database's own tools, such as pg_dump")
	}
	return d, err
}

// ExportDatabase is Export for a backup of the database alone, which fails if there is none.
func (s *Service) ExportDatabase(
	ctx context.Context, node string, take func(name string, content *os.File) error,
) error {
	if _, err := s.ownDatabase(ctx, node); err != nil {
		return err
	}
	taken := false
	err := s.Container.Export(ctx, func(name string, content *os.File) error {
		if _, err := content.Seek(0, io.SeekStart); err != nil {
			return err
		}
		if err := checkDatabaseArchive(tar.NewReader(content)); err != nil {
			return err
		}
		taken = true
		return take(name, content)
	})
	if errors.Is(err, errNoDatabase) || err == nil && !taken {
		return fault.New(fault.Refused, "the Controller has made no database yet; holdfast controlplane get says why")
	}
	return err
}

// Restore makes a generation in which an archive, as Export wrote it, takes the place of the Controller's database.
// Like any update it is undone if the Controller does not answer. Open is called once nothing stands in the way.
func (s *Service) Restore(
	ctx context.Context, node, reason string, open func() (archive io.Reader, taken time.Time, _ error),
) (*catalog.Result, error) {
	if err := identity.Require(ctx, identity.Admin, "restore the Controller's database"); err != nil {
		return nil, err
	}
	if !s.restoring.TryLock() {
		return nil, fault.New(fault.Conflict, "another backup is being restored; try again when that is done")
	}
	defer s.restoring.Unlock()
	d, err := s.ownDatabase(ctx, node)
	if err != nil {
		return nil, err
	}
	s.nodes.catchUp(ctx)
	if err := s.nodes.refuseIfBusy(ctx, d); err != nil {
		return nil, err
	}
	archive, taken, err := open()
	if err != nil {
		return nil, err
	}
	digest, err := d.Identity().Volumes(s.Container.dataDir).Stage(archive, checkDatabaseArchive)
	if err != nil {
		return nil, err
	}
	staged := &wire.StagedBackup{Digest: digest, Taken: taken}
	return s.command(ctx, catalog.Options{Node: d.ID, Reason: reason, Backup: staged})
}

var errNoDatabase = fault.New(fault.InvalidArgument, "the backup holds no database of a Controller")

// checkDatabaseArchive lets only plain files in the database's volume pass, since the engine unpacks them as root.
func checkDatabaseArchive(archive *tar.Reader) error {
	found := false
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && found:
			return nil
		case errors.Is(err, io.EOF):
			return errNoDatabase
		case err != nil:
			return err
		}
		top, _, _ := strings.Cut(path.Clean(header.Name), "/")
		isFile := header.Typeflag == tar.TypeReg && header.FileInfo().Mode()&(os.ModeSetuid|os.ModeSetgid) == 0
		if top != deployment.DatabaseVolume || !isFile && header.Typeflag != tar.TypeDir {
			return fault.New(fault.InvalidArgument, "%q is no part of a Controller's database", header.Name)
		}
		found = found || isFile && spec.IsDatabaseFile(header.Name)
	}
}
