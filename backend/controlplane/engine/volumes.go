package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"
)

// Volumes is the absolute path of a folder that holds one container's private volumes.
//
// The container may run as any user, and Holdfast cannot chown unless it is root. So each volume
// is open to all, and the folder around them to its owner alone. The container enters below that
// folder, through a mount; other local users stop at it.
type Volumes string

// Path returns the folder of one volume, to be the source of a Mount.
func (v Volumes) Path(name string) string { return filepath.Join(string(v), name) }

// Ensure makes the named volumes, and keeps what they hold.
func (v Volumes) Ensure(names ...string) error {
	if err := ensureFolder(string(v), 0o700); err != nil {
		return err
	}
	for _, name := range names {
		if err := ensureFolder(v.Path(name), 0o777); err != nil {
			return err
		}
	}
	return nil
}

func ensureFolder(path string, mode fs.FileMode) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return fmt.Errorf("making a volume: %w", err)
	}
	// A volume that the container has made its own is not ours to change, and needs no opening.
	if err := os.Chmod(path, mode); err != nil && (mode != 0o777 || !errors.Is(err, fs.ErrPermission)) {
		return fmt.Errorf("setting a volume's permissions: %w", err)
	}
	return nil
}

// RemoveVolumes deletes the volumes and all that they hold. No container may be using them.
func (e *Engine) RemoveVolumes(ctx context.Context, volumes Volumes) error {
	err := os.RemoveAll(string(volumes))
	if errors.Is(err, fs.ErrPermission) {
		if err := e.empty(ctx, volumes); err != nil {
			return err
		}
		err = os.RemoveAll(string(volumes))
	}
	if err != nil {
		return fmt.Errorf("deleting the volumes: %w", err)
	}
	return nil
}

// empty has the engine delete what Holdfast may not: folders that the container's user made.
//
// When the engine copies a file into a container, it first deletes any folder of the same name.
// That needs no program to run, so it works through a container that has an empty image and is
// never started.
func (e *Engine) empty(ctx context.Context, volumes Volumes) error {
	files, err := emptyFilesNamedAfter(volumes)
	if err != nil {
		return fmt.Errorf("listing the volumes: %w", err)
	}
	name := "holdfast-cleanup-" + filepath.Base(string(volumes))
	if err := e.Remove(ctx, name); err != nil { // left by an attempt that was cut short
		return err
	}
	return e.call(ctx, "emptying the volumes", func(ctx context.Context, api *client.Client) (err error) {
		if err := importEmptyImage(ctx, api, name); err != nil {
			return err
		}
		defer func() {
			_, removeErr := api.ImageRemove(ctx, name, image.RemoveOptions{})
			err = errors.Join(err, removeErr)
		}()

		const inside = "/volumes"
		spec := Spec{Network: "none", Mounts: []Mount{{Source: string(volumes), Target: inside}}}
		config := &container.Config{Image: name, Cmd: []string{"never-started"}}
		if _, err := api.ContainerCreate(ctx, config, spec.hostConfig(), nil, nil, name); err != nil {
			return err
		}
		err = api.CopyToContainer(ctx, name, inside, files, container.CopyToContainerOptions{AllowOverwriteDirWithFile: true})
		return errors.Join(err, api.ContainerRemove(ctx, name, container.RemoveOptions{}))
	})
}

func importEmptyImage(ctx context.Context, api *client.Client, name string) error {
	emptyArchive := bytes.NewReader(make([]byte, 1024)) // a tar archive ends in two blocks of zeros
	progress, err := api.ImageImport(ctx, image.ImportSource{Source: emptyArchive, SourceName: "-"}, name, image.ImportOptions{})
	if err != nil {
		return err
	}
	return finish(progress)
}

// emptyFilesNamedAfter returns a tar archive with one empty file for each volume.
func emptyFilesNamedAfter(volumes Volumes) (*bytes.Buffer, error) {
	entries, err := os.ReadDir(string(volumes))
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, entry := range entries {
		if err := writer.WriteHeader(&tar.Header{Name: entry.Name(), Mode: 0o600}); err != nil {
			return nil, err
		}
	}
	return &archive, writer.Close()
}
