package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"github.com/docker/docker/client"
)

// ErrNoVolume means that a volume has never been made.
var ErrNoVolume = errors.New("there is no such volume")

// ExportVolume writes a volume to a file as a tar archive, while its container runs. It reads until two
// readings in a row agree, so that the archive is of one moment, as what a power cut leaves would be.
// If the container writes too often for that, it is paused meanwhile.
func (e *Engine) ExportVolume(ctx context.Context, volumes Volumes, name string, to *os.File) error {
	err := e.readUntilStill(ctx, volumes, name, to)
	if errors.Is(err, errRestless) {
		err = e.whilePaused(ctx, volumes.Labels, func() error { return e.readUntilStill(ctx, volumes, name, to) })
	}
	return err
}

var errRestless = errors.New("it never stood still for long enough")

// IsPausing reports whether ExportVolume has paused a container.
func (e *Engine) IsPausing() bool { return e.pausing.Load() > 0 }

func (e *Engine) whilePaused(ctx context.Context, labels map[string]string, do func() error) (err error) {
	found, err := e.Find(ctx, labels)
	at := slices.IndexFunc(found, func(c Container) bool { return c.State == Running })
	if err != nil || at < 0 {
		return cmp.Or(err, do())
	}
	e.pausing.Add(1)
	defer e.pausing.Add(-1)
	lasting := context.WithoutCancel(ctx)
	if err := e.call(lasting, "pausing the container", func(ctx context.Context, api *client.Client) error {
		return api.ContainerPause(ctx, found[at].ID)
	}); err != nil {
		return err
	}
	resume := func(ctx context.Context, api *client.Client) error { return api.ContainerUnpause(ctx, found[at].ID) }
	return errors.Join(do(), e.call(lasting, "resuming the container", resume))
}

func (e *Engine) readUntilStill(ctx context.Context, volumes Volumes, name string, to *os.File) error {
	const mostReadings = 4
	var previous []byte
	for reading := range mostReadings {
		sum := sha256.New()
		var errEmptying error
		restart := func() io.Writer {
			sum.Reset()
			errEmptying = cmp.Or(errEmptying, to.Truncate(0))
			return io.MultiWriter(io.NewOffsetWriter(to, 0), sum)
		}
		err := volumes.readDirectly(name, restart())
		if errors.Is(err, fs.ErrPermission) {
			err = e.readThroughEngine(ctx, volumes, name, restart())
		}
		switch {
		case errEmptying != nil:
			return errEmptying
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, tar.ErrWriteTooLong): // a file has gone or grown
			previous = nil
		case err != nil:
			return err
		case bytes.Equal(previous, sum.Sum(nil)):
			return nil
		default:
			previous = sum.Sum(nil)
		}
		time.Sleep(time.Duration(reading) * 20 * time.Millisecond)
	}
	return errRestless
}

func (v Volumes) readDirectly(name string, to io.Writer) error {
	if waiting, err := os.Open(v.RestoredFile()); err == nil {
		defer waiting.Close()
		_, err = io.Copy(to, waiting)
		return err
	}
	if _, err := os.Stat(v.Path(name)); errors.Is(err, fs.ErrNotExist) {
		return ErrNoVolume
	}
	root, err := os.OpenRoot(v.Folder) // a link that the container made must not lead out
	if err != nil {
		return err
	}
	defer root.Close()
	archive := tar.NewWriter(to)
	if err := archive.AddFS(only{root.FS(), name}); err != nil {
		return err
	}
	return archive.Close()
}

// only hides all but one entry of a folder.
type only struct {
	fs.FS
	name string
}

func (o only) ReadDir(dir string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(o.FS, dir)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return dir == "." && entry.Name() != o.name }), err
}

func (e *Engine) readThroughEngine(ctx context.Context, volumes Volumes, name string, to io.Writer) error {
	volumes.Labels = nil // or the reconciler would remove the container as a leftover
	return e.withVolumes(ctx, "reading a volume", volumes, func(m mounted) error {
		archive, _, err := m.api.CopyFromContainer(ctx, m.container, path.Join(mountPoint, name))
		if err != nil {
			return err
		}
		defer archive.Close()
		_, err = io.Copy(to, archive)
		return err
	})
}
