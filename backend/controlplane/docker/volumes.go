package docker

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

// Volumes are one container's private volumes.
//
// The container may run as any user, and Holdfast cannot chown unless it is root. So each volume
// is open to all, and the folder around them to its owner alone. The container enters below that
// folder, through a mount; other local users stop at it.
type Volumes struct {
	// Folder is the absolute path of the folder that holds them.
	Folder string
	// Labels go on any container that is made to reach them, so that their owner finds a leftover.
	Labels map[string]string
}

const volumeMode = 0o777

// Path returns the folder of one volume, to be the source of a Mount.
func (v Volumes) Path(name string) string { return filepath.Join(v.Folder, name) }

// Ensure makes the named volumes, and keeps what they hold.
func (v Volumes) Ensure(names ...string) error {
	if err := ensureFolder(v.Folder, 0o700); err != nil {
		return err
	}
	for _, name := range names {
		if err := ensureFolder(v.Path(name), volumeMode); err != nil {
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
	if err := os.Chmod(path, mode); err != nil && (mode != volumeMode || !errors.Is(err, fs.ErrPermission)) {
		return fmt.Errorf("setting a volume's permissions: %w", err)
	}
	return nil
}

// RemoveVolumes deletes the volumes and all that they hold. No container may be using them.
func (e *Engine) RemoveVolumes(ctx context.Context, volumes Volumes) error {
	err := os.RemoveAll(volumes.Folder)
	if errors.Is(err, fs.ErrPermission) {
		err = e.withVolumes(ctx, "deleting the volumes", volumes, func(m mounted) error { return m.empty(ctx) })
		if err != nil {
			return err
		}
		err = os.Remove(volumes.Folder)
	}
	if err != nil {
		return fmt.Errorf("deleting the volumes: %w", err)
	}
	return errors.Join(volumes.DropCopy(), volumes.DropStaged())
}

// mounted is a container that has the volumes mounted, has an empty image and is never started.
// Through it the engine reads and writes what Holdfast may not: the files of the container's user.
type mounted struct {
	api       *client.Client
	container string
	volumes   Volumes
}

const (
	emptyImage = "holdfast-empty"
	mountPoint = "/volumes"
)

func (e *Engine) withVolumes(ctx context.Context, doing string, volumes Volumes, use func(mounted) error) error {
	e.mounting.Lock()
	defer e.mounting.Unlock()
	name := "holdfast-volumes-" + filepath.Base(volumes.Folder)
	if err := e.Remove(ctx, name); err != nil { // left by an attempt that was cut short
		return err
	}
	return e.stream(ctx, doing, func(api *client.Client) error {
		if err := ensureEmptyImage(ctx, api); err != nil {
			return err
		}
		spec := Spec{Network: "none", Mounts: []Mount{{Source: volumes.Folder, Target: mountPoint}}}
		config := &container.Config{Image: emptyImage, Cmd: []string{"never-started"}, Labels: volumes.Labels}
		if _, err := api.ContainerCreate(ctx, config, spec.hostConfig(), nil, nil, name); err != nil {
			return err
		}
		err := errors.Join(use(mounted{api, name, volumes}), api.ContainerRemove(ctx, name, container.RemoveOptions{}))
		_, _ = api.ImageRemove(ctx, emptyImage, image.RemoveOptions{}) // one that stays takes no room, and is used again
		return err
	})
}

func ensureEmptyImage(ctx context.Context, api *client.Client) error {
	if _, err := api.ImageInspect(ctx, emptyImage); err == nil {
		return nil
	}
	emptyArchive := bytes.NewReader(make([]byte, 1024)) // a tar archive ends in two blocks of zeros
	progress, err := api.ImageImport(ctx, image.ImportSource{Source: emptyArchive, SourceName: "-"}, emptyImage,
		image.ImportOptions{})
	if err != nil {
		return err
	}
	return readMessages(progress, func(message) {})
}

// empty deletes each volume.
func (m mounted) empty(ctx context.Context) error {
	entries, err := os.ReadDir(m.volumes.Folder)
	if err != nil {
		return err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return m.remove(ctx, names...)
}

// remove deletes some volumes. When the engine copies a file into a container, it first
// deletes any folder of the same name; the empty file that is left is ours to remove.
func (m mounted) remove(ctx context.Context, names ...string) (err error) {
	var files bytes.Buffer
	writer := tar.NewWriter(&files)
	for _, name := range names {
		err = errors.Join(err, writer.WriteHeader(&tar.Header{Name: name, Mode: 0o600}))
	}
	if err := errors.Join(err, writer.Close()); err != nil {
		return err
	}
	err = m.api.CopyToContainer(ctx, m.container, mountPoint, &files,
		container.CopyToContainerOptions{AllowOverwriteDirWithFile: true})
	if err != nil {
		return err
	}
	for _, name := range names {
		err = errors.Join(err, os.Remove(m.volumes.Path(name)))
	}
	return err
}
