package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/wire"
)

// An image's command says where its Controller keeps the database, and the volume is mounted there. That is a guess
// until a container has run, so each release is checked once, before any container of it is given up.

// secureServing checks a container that has served and was never checked.
func (rn *runner) secureServing(ctx context.Context) error {
	if !rn.pass.seen.MayHoldData(rn.pass.seen.AnsweredID) {
		return nil
	}
	c, err := rn.engine.Inspect(ctx, rn.pass.seen.AnsweredID)
	if errors.Is(err, docker.ErrNotFound) {
		return nil
	}
	if err == nil {
		_, err = rn.secureData(ctx, &c)
	}
	return err
}

// secureData looks for a database inside a container. If there is one, it removes the container, and sees to it that
// the next has the volume in that place.
func (rn *runner) secureData(ctx context.Context, c *docker.Container) (removed bool, err error) {
	checked := *rn.pass.seen.Release
	if checked.DataChecked && checked.ImageID == c.ImageID {
		return false, nil
	}
	written, err := rn.engine.WrittenFiles(ctx, c.ID)
	if err != nil {
		return false, err
	}
	checked.DataChecked = true
	folder := spec.DataFolderAmong(written)
	if folder == "" {
		rn.pass.seen.Release = &checked
		return false, nil
	}
	if c.ID == rn.pass.seen.AnsweredID && c.State != docker.Exited && !rn.pass.admitted(ctx) {
		return false, nil // the gate stays closed for this pass, so the container stays
	}
	ctx = context.WithoutCancel(ctx)
	if err := rn.rescue(ctx, c, folder); err != nil {
		return false, fmt.Errorf("the container is kept, as it holds the Controller's database in %s: %w", folder, err)
	}
	checked.DataFolder = folder
	rn.pass.seen.Release = &checked
	rn.pass.seen.State = wire.RuntimeStarting
	rn.pass.seen.ContainerID = ""
	rn.pass.noteRepair("the container kept its database in " + folder + ", outside the volume")
	if err := rn.pass.save(ctx); err != nil {
		return false, err
	}
	return true, Discard(ctx, rn.engine, []docker.Container{*c})
}

// rescue stops a container, and makes its database the volume's next content. A container that has not served has
// only an empty one, which must not take the place of the volume's.
func (rn *runner) rescue(ctx context.Context, c *docker.Container, folder string) error {
	volumes := rn.pass.volumes()
	volume := volumes.Path(deployment.DatabaseVolume)
	if err := volumes.Ensure(deployment.DatabaseVolume); err != nil {
		return err
	}
	files, err := os.ReadDir(volume)
	if err != nil {
		return err
	}
	inUse := slices.ContainsFunc(files, func(file os.DirEntry) bool { return spec.IsDatabaseFile(file.Name()) })
	if inUse && c.ID != rn.pass.seen.AnsweredID {
		return nil
	}
	if err := rn.engine.Stop(ctx, c.ID, stopGrace); err != nil {
		return err
	}
	if inUse {
		aside := volume + ".until-" + time.Now().UTC().Format("20060102T150405Z")
		if err := os.Rename(volume, aside); err != nil {
			return err
		}
		rn.pass.logger.Warn("the volume held another database than the one that was serving", "movedTo", aside)
	}
	return rn.engine.CopyToRestored(ctx, c.ID, folder, volumes, deployment.DatabaseVolume)
}

// unpackData puts a database in place that waits to be, from a backup or from a container.
func (rn *runner) unpackData(ctx context.Context) error {
	volumes := rn.pass.volumes()
	if rn.pass.seen.Backup != "" {
		if err := volumes.TakeStaged(rn.pass.seen.Backup); err != nil {
			return err
		}
		rn.pass.seen.Backup = ""
		rn.pass.seen.RestoredAt = rn.pass.seen.Release.Generation
		if err := rn.pass.save(ctx); err != nil {
			return err
		}
	}
	if !volumes.HasRestored() {
		return nil
	}
	found, err := rn.engine.Find(ctx, rn.pass.id.Labels())
	if err == nil {
		err = Discard(ctx, rn.engine, found)
	}
	if err != nil {
		return err
	}
	return rn.engine.UnpackRestored(ctx, volumes, deployment.DatabaseVolume)
}
