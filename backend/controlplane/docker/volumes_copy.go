package docker

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/docker/docker/api/types/container"
)

// copyFile is a tar archive beside the volumes' folder. It keeps owners and modes.
func (v Volumes) copyFile() string { return v.Folder + ".tar" }

// SaveVolumes makes a copy of the volumes, in place of any earlier one. No container may be running on them.
func (e *Engine) SaveVolumes(ctx context.Context, volumes Volumes) error {
	return e.withVolumes(ctx, "copying the volumes", volumes, func(m mounted) error {
		archive, _, err := m.api.CopyFromContainer(ctx, m.container, mountPoint)
		if err != nil {
			return err
		}
		defer archive.Close()
		file, err := os.OpenFile(volumes.copyFile(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, archive)
		err = errors.Join(err, file.Close())
		if err == nil {
			err = flush(volumes.Folder)
		}
		if err == nil {
			err = volumes.checkCopy()
		}
		return err
	})
}

// checkCopy reads the copy to its end: an engine that fails midway just ends its answer.
func (v Volumes) checkCopy() error {
	file, err := os.Open(v.copyFile())
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for entries := tar.NewReader(file); err == nil; {
		_, err = entries.Next()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("the copy in %s is not whole: %w", v.copyFile(), err)
}

// RestoreVolumes makes the volumes what they were at SaveVolumes. It keeps
// the copy, so it may be called again if it is cut short.
func (e *Engine) RestoreVolumes(ctx context.Context, volumes Volumes) error {
	return e.withVolumes(ctx, "restoring the volumes", volumes, func(m mounted) error {
		if err := volumes.checkCopy(); err != nil {
			return err
		}
		file, err := os.Open(volumes.copyFile())
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		if err := m.empty(ctx); err != nil {
			return err
		}
		if err := m.api.CopyToContainer(ctx, m.container, "/", file, container.CopyToContainerOptions{}); err != nil {
			return err
		}
		return flush(volumes.Folder)
	})
}

// DropCopy deletes what SaveVolumes made, if anything.
func (v Volumes) DropCopy() error { return os.RemoveAll(v.copyFile()) }
