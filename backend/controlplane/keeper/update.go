package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"

	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/audit"
	"holdfast/backend/wire"
)

// An update is a trial. The node gets the image while the old container serves, stops that one,
// copies the volumes, and starts the new release. If that answers, the copy goes. If not, the
// volumes and the old release come back, and the node leaves that generation alone.

// trialAttempts is how many containers of a new release may fail before it is given up.
const trialAttempts = 3

// updater moves the node to a newer release, and back if that fails, within one pass.
type updater struct {
	pass   *pass
	engine *docker.Engine
	puller *puller
	trail  *audit.Trail
}

// update takes whichever step of an update is due, other than judging the new container.
func (u *updater) update(ctx context.Context) error {
	if u.pass.seen.OnTrial() {
		u.pass.seen.Stage = wire.StageStarting
		u.pass.seen.Restoring = u.pass.seen.Restoring || u.pass.isBehind() // the next trial must start from the old data too
	}
	if u.pass.seen.Restoring {
		if err := u.restore(ctx); err != nil {
			return err
		}
	}
	if !u.pass.isBehind() {
		return nil
	}
	pin, err := deployment.PinOf(u.pass.store.Reader(ctx), u.pass.d, u.pass.d.Generation)
	if err != nil {
		return err
	}
	if !u.isNewGeneration() {
		pin.Backup = "" // it has had its one try
	}
	next, err := u.gatherNext(ctx, pin)
	if err != nil {
		return u.pass.noteLack(err)
	}
	return u.adopt(ctx, next, pin.Backup)
}

func (u *updater) isNewGeneration() bool {
	return u.pass.seen.Attempted.Generation != u.pass.d.Generation
}

func (u *updater) rebuildIsDue() bool { return u.pass.d.Rebuild && u.isNewGeneration() }

// gatherNext returns the deployment's release once the node has all that it needs, and else what it lacks.
func (u *updater) gatherNext(ctx context.Context, pin deployment.Pin) (*deployment.Release, error) {
	d, current, reader := u.pass.d, u.pass.seen.Release, u.pass.store.Reader(ctx)
	source, err := images.Locate(reader, d.Spec.Controller.Image, d.Spec.Controller.RegistryID())
	if err != nil {
		return nil, err
	}
	w := wantedBy(pin.Image)
	w.Afresh = u.rebuildIsDue()
	if current.HasServed() && current.Generation == d.Generation && !u.pass.seen.Attempted.Renew {
		w.ID = current.ImageID // only a port or a secret has changed
	}
	image, err := u.puller.obtain(ctx, reader, d.Spec.Controller, w)
	if err != nil {
		return nil, err
	}
	if pin.Backup != "" {
		if _, err := os.Stat(u.pass.volumes().StagedFile(pin.Backup)); err != nil {
			return nil, errors.New("the backup is no longer on the node; run holdfast controlplane restore again")
		}
	}
	resolved, findings := Inspect(ctx, d.Spec, image, u.puller.client.ReadSecret)
	if err := findings.Err(); err != nil {
		return nil, err
	}
	next := deployment.NewRelease(u.pass.store.Keyring(), u.pass.ports, d.Generation, resolved, source.Name)
	next.TakenID = image.ID
	next.Pin = pin.Image
	if current != nil && current.ImageID == image.ID {
		next.DataFolder = current.DataFolder
	}
	return next, nil
}

// adopt makes a release the node's own. Backup is the digest of an archive that comes with it, or "".
func (u *updater) adopt(ctx context.Context, next *deployment.Release, backup string) error {
	current := u.pass.seen.Release
	switch {
	case !current.HasServed():
		// There is nothing to go back to.
		u.pass.seen.Stage = wire.StageStarting
		u.pass.seen.Backup = backup
		u.pass.requests = u.pass.requests | Replace
	case backup == "" && u.keepsContainer(current, next):
		next.ImageID = current.ImageID
		next.DataFolder = current.DataFolder
		next.DataChecked = current.DataChecked
		u.pass.seen.NoteServed(next)
	case !u.pass.admitted(ctx):
		return nil // what runs goes on running
	case u.isRefused(ctx, current, next):
		return nil
	default:
		return u.beginTrial(ctx, next, backup)
	}
	u.pass.seen.Release = next
	u.pass.seen.Attempted = u.pass.target()
	u.pass.seen.Setback = deployment.Failure{}
	u.pass.seen.ForgetFailures()
	return nil
}

func (u *updater) keepsContainer(current, next *deployment.Release) bool {
	renewing := u.pass.seen.Attempted.Renew || u.rebuildIsDue()
	otherImage := next.Pin != "" && next.TakenID != current.ImageID
	return current.Digest == next.Digest && !renewing && !otherImage
}

// isRefused gives a release up before anything stops, if its database refuses it.
func (u *updater) isRefused(ctx context.Context, current, next *deployment.Release) bool {
	if u.pass.seen.RefusedDigest == next.Digest || manifest.Equal(&current.Spec.Database, &next.Spec.Database) {
		return false
	}
	err := refusedSignIn(ctx, next.Spec.Database)
	if err == nil {
		return false
	}
	u.pass.seen.RefusedDigest = next.Digest
	u.pass.seen.Attempted = u.pass.target()
	u.pass.seen.Setback = deployment.Failure{Reason: fmt.Sprintf(
		"generation %d was not started, as %v; correct that, or try it all the same with holdfast apply --force",
		next.Generation, err)}
	return true
}

// beginTrial may be cut short anywhere before its last save: the next pass then begins it again.
func (u *updater) beginTrial(ctx context.Context, next *deployment.Release, backup string) error {
	old, err := u.engine.Find(ctx, u.pass.id.Labels())
	if err != nil {
		return err
	}
	u.pass.seen.Stage = wire.StageCreating
	u.pass.seen.State = wire.RuntimeStarting
	u.pass.seen.Setback = deployment.Failure{}
	err = errors.Join(u.pass.volumes().Ensure(deployment.DatabaseVolume, deployment.LogVolume), u.pass.save(ctx))
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // a node that shuts down must not leave the Controller stopped
	if err := Discard(ctx, u.engine, old); err != nil {
		return err
	}
	u.pass.seen.ContainerID = ""
	u.pass.seen.ForgetFailures()
	err = u.engine.SaveVolumes(ctx, u.pass.volumes())
	switch {
	case docker.IsAway(err):
		return err
	case err != nil:
		u.pass.seen.Setback.Reason = fmt.Sprintf(
			"generation %d was not started, for lack of a copy of the volumes to go back to: %v", next.Generation, err)
		// What there is of the copy takes room that may be short.
		if err := u.pass.volumes().DropCopy(); err != nil {
			u.pass.logger.Warn("cannot remove an incomplete copy of the volumes", "error", err)
		}
	default:
		u.pass.seen.Fallback = u.pass.seen.Release
		u.pass.seen.Release = next
		u.pass.seen.Backup = backup
	}
	u.pass.seen.Attempted = u.pass.target()
	u.pass.seen.Stage = wire.StageStarting
	return u.pass.save(ctx)
}

// restore may be cut short and called again, since the copy stays until the old release answers.
func (u *updater) restore(ctx context.Context) error {
	found, err := u.engine.Find(ctx, u.pass.id.Labels())
	if err != nil {
		return err
	}
	u.pass.seen.State = wire.RuntimeStarting
	if err := u.pass.save(ctx); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if err := Discard(ctx, u.engine, found); err != nil {
		return err
	}
	if err := u.engine.RestoreVolumes(ctx, u.pass.volumes()); err != nil {
		return err
	}
	u.trail.Spool(ctx, audit.Done, audit.Event{
		Action: "restore", Object: u.pass.d.Ref().String(),
		Detail: fmt.Sprintf("Generation %d gave way to generation %d, with the volumes as they were.",
			u.pass.seen.Release.Generation, u.pass.seen.Fallback.Generation),
	})
	u.pass.seen.Release = u.pass.seen.Fallback
	u.pass.seen.Fallback = nil
	u.pass.seen.Restoring = false
	u.pass.seen.Backup = ""
	u.pass.seen.ContainerID = ""
	u.pass.seen.ForgetFailures()
	return u.pass.save(ctx)
}
