package controlplane

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"holdfast/backend/controlplane/engine"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/audit"
)

// An update is a trial. The node gets the image while the old container serves, stops that one,
// copies the volumes, and starts the new release. If that answers, the copy goes. If not, the
// volumes and the old release come back, and the node leaves that generation alone.

// trialAttempts is how many containers of a new release may fail before it is given up.
const trialAttempts = 3

func (p *pass) wish() wish { return wish{Generation: p.d.Generation, Ports: p.config.Ports} }

// isBehind reports whether there is a wish that the node has not acted on. After a power cut
// the replicated state may be the older of the two, until the log is replayed.
func (p *pass) isBehind() bool {
	return p.seen.Attempted != p.wish() && p.seen.Attempted.Generation <= p.d.Generation
}

// update takes whichever step of an update is due, other than judging the new container.
func (p *pass) update(ctx context.Context) error {
	if p.seen.onTrial() {
		p.seen.Stage = StageStarting
		p.seen.Restoring = p.seen.Restoring || p.isBehind() // the next trial must start from the old data too
	}
	if p.seen.Restoring {
		if err := p.restore(ctx); err != nil {
			return err
		}
	}
	if !p.isBehind() {
		return nil
	}
	next, err := p.gatherNext(ctx)
	if next == nil {
		return err
	}
	return p.adopt(ctx, next)
}

// gatherNext returns the deployment's release once the node has all that it needs, and else notes what it lacks.
func (p *pass) gatherNext(ctx context.Context) (*release, error) {
	controller := p.d.Spec.Controller
	source, err := images.Locate(p.store.Reader(ctx), controller.Image, controller.registry())
	if err == nil {
		_, err = p.d.Spec.TLS.inspectFolder()
	}
	if err == nil {
		err = p.ensureImage(ctx, source, p.rebuildIsDue())
	}
	if err != nil {
		return nil, p.noteLack(err)
	}
	return p.newRelease(p.d, source.Name), nil
}

func (p *pass) rebuildIsDue() bool {
	return p.d.Rebuild && p.seen.Attempted.Generation != p.d.Generation
}

// noteLack records what a release lacks. It hands back an error that is not about the release.
func (p *pass) noteLack(err error) error {
	switch {
	case engine.IsAway(err):
		return err
	case errors.Is(err, errPulling):
		p.seen.Stage = StagePulling
	default:
		p.seen.Obstacle, p.seen.Delayed = err.Error(), true
	}
	return nil
}

func (p *pass) adopt(ctx context.Context, next *release) error {
	current, renewing := p.seen.Release, p.seen.Attempted.Renew || p.rebuildIsDue()
	switch {
	case !current.hasServed():
		// There is nothing to go back to.
		p.seen.Stage, p.requests = StageStarting, p.requests|bounce
	case current.Digest == next.Digest && !renewing:
		next.ImageID = current.ImageID
		p.seen.noteServed(next.Generation)
	case !p.admitted(ctx):
		return nil // what runs goes on running
	default:
		return p.beginTrial(ctx, next)
	}
	p.seen.Release, p.seen.Attempted, p.seen.Setback = next, p.wish(), trouble{}
	p.seen.forgetFailures()
	return nil
}

// beginTrial may be cut short anywhere before its last save: the next pass then begins it again.
func (p *pass) beginTrial(ctx context.Context, next *release) error {
	old, err := p.engine.Find(ctx, p.id.labels())
	if err != nil {
		return err
	}
	p.seen.Stage, p.seen.State, p.seen.Setback = StageCreating, Starting, trouble{}
	if err := errors.Join(p.volumes().Ensure(databaseVolume, logVolume), p.save(ctx)); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // a node that shuts down must not leave the Controller stopped
	if err := p.discard(ctx, old); err != nil {
		return err
	}
	p.seen.ContainerID = ""
	p.seen.forgetFailures()
	switch err := p.engine.SaveVolumes(ctx, p.volumes()); {
	case engine.IsAway(err):
		return err
	case err != nil:
		p.seen.Setback.Reason = fmt.Sprintf("generation %d was not started, for lack of a copy of the volumes to go back to: %v", next.Generation, err)
		_ = p.volumes().DropCopy() // what there is of it takes room that may be short
	default:
		p.seen.Fallback, p.seen.Release = p.seen.Release, next
	}
	p.seen.Attempted, p.seen.Stage = p.wish(), StageStarting
	return p.save(ctx)
}

// succeed records that a container of the release has answered, which ends a trial.
func (p *pass) succeed(ctx context.Context, c *engine.Container) error {
	served := *p.seen.Release
	served.ImageID = c.ImageID
	p.seen.Release, p.seen.Fallback, p.seen.AnsweredID = &served, nil, c.ID
	p.seen.noteServed(served.Generation)
	p.seen.State, p.seen.Failure = Running, trouble{}
	p.seen.endStage()
	if err := p.save(ctx); err != nil {
		return err
	}
	return p.volumes().DropCopy()
}

func (o *observation) noteServed(generation int64) {
	if !slices.Contains(o.Served, generation) {
		o.Served = append(slices.Clone(o.Served[max(0, len(o.Served)-revisionsKept):]), generation)
	}
}

// endStage is for when a container has come up, or has failed to. A pull for a newer spec goes on.
func (o *observation) endStage() {
	if o.Stage == StageStarting && !o.onTrial() {
		o.Stage = AtRest
	}
}

// giveUp ends a trial. The next pass restores.
func (p *pass) giveUp(cause trouble) {
	failed, fallback := p.seen.Release, p.seen.Fallback
	cause.Reason = fmt.Sprintf("generation %d never became healthy, so the node went back to generation %d and the volumes as they were: %s",
		failed.Generation, fallback.Generation, cause.Reason)
	if failed.Spec.hasExternalDatabase() {
		cause.Reason += ". " + externalDatabaseNote
	}
	p.seen.Restoring, p.seen.Setback, p.seen.State = true, cause, Starting
}

// restore may be cut short and called again, since the copy stays until the old release answers.
func (p *pass) restore(ctx context.Context) error {
	found, err := p.engine.Find(ctx, p.id.labels())
	if err != nil {
		return err
	}
	p.seen.State = Starting
	if err := p.save(ctx); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if err := p.discard(ctx, found); err != nil {
		return err
	}
	if err := p.engine.RestoreVolumes(ctx, p.volumes()); err != nil {
		return err
	}
	p.config.Trail.Spool(ctx, audit.Done, audit.Event{
		Action: "restore", Object: p.d.ref().String(),
		Detail: fmt.Sprintf("Generation %d gave way to generation %d, with the volumes as they were.", p.seen.Release.Generation, p.seen.Fallback.Generation),
	})
	p.seen.Release, p.seen.Fallback, p.seen.Restoring, p.seen.ContainerID = p.seen.Fallback, nil, false, ""
	p.seen.forgetFailures()
	return p.save(ctx)
}
