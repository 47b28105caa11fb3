package docker

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"holdfast/backend/base/secret"
)

// RestoredFile is where the next content of a volume waits for UnpackRestored, as a tar archive.
func (v Volumes) RestoredFile() string { return filepath.Join(v.Folder, "restored.tar") }

// HasRestored reports whether the RestoredFile is waiting.
func (v Volumes) HasRestored() bool {
	_, err := os.Stat(v.RestoredFile())
	return err == nil
}

// UnpackRestored puts the RestoredFile in the place of all that a volume holds, with its files' owners.
// No container may be running on the volume.
func (e *Engine) UnpackRestored(ctx context.Context, volumes Volumes, name string) error {
	file, err := os.Open(volumes.RestoredFile())
	if err != nil {
		return err
	}
	defer file.Close()
	if err := e.withVolumes(ctx, "restoring a volume", volumes, func(m mounted) error {
		if err := m.remove(ctx, name); err != nil { // or an old journal would be played into the new database
			return err
		}
		return m.api.CopyToContainer(ctx, m.container, mountPoint, file, container.CopyToContainerOptions{})
	}); err != nil {
		return err
	}
	return errors.Join(flush(volumes.Folder), os.Remove(file.Name()), flush(volumes.Folder))
}

// StagedFile is where an archive waits until it may become the RestoredFile. It lies beside the volumes' folder, and
// so is in no copy of them.
func (v Volumes) StagedFile(digest string) string { return v.Folder + stagedInfix + digest }

const stagedInfix = ".staged-"

// Stage stores an archive under its digest, if check accepts it, in the place of any earlier one.
func (v Volumes) Stage(archive io.Reader, check func(*tar.Reader) error) (digest string, err error) {
	if err := v.Ensure(); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(filepath.Dir(v.Folder), "upload-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(file.Name()) }() // it is gone if all went well
	sum := sha256.New()
	copied := io.TeeReader(archive, io.MultiWriter(file, sum))
	err = check(tar.NewReader(copied))
	if err == nil {
		_, err = io.Copy(io.Discard, copied)
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", err
	}
	digest = hex.EncodeToString(sum.Sum(nil))
	return digest, errors.Join(v.DropStaged(), os.Rename(file.Name(), v.StagedFile(digest)), flush(v.Folder))
}

// TakeStaged makes a staged archive the RestoredFile, unless an earlier call has.
func (v Volumes) TakeStaged(digest string) error {
	if err := v.Ensure(); err != nil {
		return err
	}
	if err := os.Rename(v.StagedFile(digest), v.RestoredFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return flush(v.Folder)
}

// DropStaged deletes what Stage has stored, if anything.
func (v Volumes) DropStaged() error {
	parent, name := filepath.Split(v.Folder)
	entries, err := os.ReadDir(parent)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name+stagedInfix) {
			err = errors.Join(err, os.Remove(filepath.Join(parent, entry.Name())))
		}
	}
	return err
}

// WrittenFiles lists what a container has added or changed outside its mounts, which is lost with it.
func (e *Engine) WrittenFiles(ctx context.Context, id string) (paths []string, err error) {
	err = e.call(ctx, "listing the container's own files", func(ctx context.Context, api *client.Client) error {
		changes, err := api.ContainerDiff(ctx, id)
		for _, change := range changes {
			if change.Kind != container.ChangeDelete {
				paths = append(paths, change.Path)
			}
		}
		return err
	})
	return paths, err
}

// CopyToRestored makes a folder of a stopped container the RestoredFile, as the content of a volume.
func (e *Engine) CopyToRestored(ctx context.Context, id, folder string, volumes Volumes, name string) error {
	return e.stream(ctx, "copying "+folder+" out of the container", func(api *client.Client) error {
		archive, _, err := api.CopyFromContainer(ctx, id, strings.TrimSuffix(folder, "/"))
		if err != nil {
			return err
		}
		defer archive.Close()
		return secret.WriteFileWith(volumes.RestoredFile(), func(to io.Writer) error {
			return renameTop(tar.NewReader(archive), tar.NewWriter(to), name)
		})
	})
}

// renameTop copies the archive of one folder, and makes that folder a volume.
func renameTop(from *tar.Reader, to *tar.Writer, name string) error {
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return to.Close()
		}
		if err != nil {
			return err
		}
		_, below, _ := strings.Cut(header.Name, "/")
		header.Name = name + "/" + below
		if below == "" {
			header.Mode = volumeMode
		}
		if err := to.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(to, from); err != nil {
			return err
		}
	}
}
