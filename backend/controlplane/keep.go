package controlplane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane/engine"
	"holdfast/backend/controlplane/images"
)

const (
	stopGrace = 10 * time.Second
	// logLines is how much of a failed container's log the status shows.
	logLines = 20
)

// keep sees to it that exactly one container of the release runs.
func (p *pass) keep(ctx context.Context) (reconcile.Result, error) {
	// A node that shuts down must not stop between two containers, and leave no Controller behind.
	found, err := p.engine.Find(context.WithoutCancel(ctx), p.id.labels())
	if err != nil {
		return reconcile.Done, err
	}
	current, others := p.pick(found)
	if p.requests&bounce != 0 && p.admitted(ctx) {
		p.seen.Stage, current = StageStarting, nil
	}
	if current == nil {
		// Someone removed it, or it is the first of its release. Neither is a crash.
		p.seen.ContainerID = ""
		p.seen.forgetFailures()
		return p.launch(ctx, found)
	}
	if err := p.discard(ctx, others); err != nil {
		return reconcile.Done, err
	}
	p.seen.ContainerID = current.ID

	switch {
	case current.State == engine.Running:
		return p.examine(ctx, current)
	case current.State == engine.Paused:
		p.seen.State, p.seen.Stage = Stopped, AtRest
		p.seen.Obstacle = "someone has paused the container; resume it with docker unpause " + current.Name
		return reconcile.Done, nil
	case !p.seen.RetryAt.IsZero():
	case current.State == engine.Created: // the node was stopped between two calls
		return p.start(ctx)
	default:
		p.seen.recordFailure(time.Now().UTC(), p.troubleOf(ctx, current, describeEnd(current)))
	}
	if result, waits := p.backOff(); waits {
		return result, nil
	}
	return p.launch(ctx, []engine.Container{*current})
}

// pick finds the release's container. Of several it takes the one it knows, else the newest.
func (p *pass) pick(found []engine.Container) (current *engine.Container, others []engine.Container) {
	for _, c := range found {
		if c.Labels[digestLabel] == p.seen.Release.Digest && c.State != engine.Removing && (current == nil || c.ID == p.seen.ContainerID) {
			current = &c
		}
	}
	return current, slices.DeleteFunc(slices.Clone(found), func(c engine.Container) bool { return current != nil && c.ID == current.ID })
}

// backOff follows a failure, and reports whether the next container must wait.
func (p *pass) backOff() (result reconcile.Result, waits bool) {
	if p.seen.onTrial() && p.seen.Failures >= trialAttempts {
		p.giveUp(p.seen.Failure)
		return reconcile.Done, true
	}
	wait := min(time.Until(p.seen.RetryAt), slices.Max(retryDelays)) // the clock may have been set back
	if wait > 0 {
		p.seen.enter(Failed)
		p.seen.endStage()
	}
	return reconcile.After(wait), wait > 0
}

// launch replaces the old containers with a new one. All that can fail beforehand comes before
// they are touched. A dead container is never started again, so every start takes this one path.
func (p *pass) launch(ctx context.Context, old []engine.Container) (reconcile.Result, error) {
	lasting := context.WithoutCancel(ctx)
	spec, err := p.containerSpec(ctx)
	if err != nil {
		if p.seen.onTrial() && !errors.Is(err, errPulling) {
			return reconcile.Done, err
		}
		err = p.noteLack(err)
		return p.await(), err
	}
	if !p.admitted(lasting) {
		return p.hold(lasting, old)
	}
	if err := errors.Join(p.volumes().Ensure(databaseVolume, logVolume), p.engine.EnsureNetwork(lasting, network)); err != nil {
		return reconcile.Done, err
	}
	if err := p.discard(lasting, old); err != nil {
		return reconcile.Done, err
	}
	p.seen.RetryAt = time.Time{}
	p.seen.ContainerID, err = p.engine.Create(lasting, spec)
	if errors.Is(err, engine.ErrConflict) {
		return p.nameTaken(lasting)
	}
	if err != nil {
		return reconcile.Done, err
	}
	return p.start(lasting)
}

// containerSpec describes the release's container, if the node still has what that needs.
func (p *pass) containerSpec(ctx context.Context) (engine.Spec, error) {
	r := p.seen.Release
	hasCA, err := r.Spec.TLS.inspectFolder()
	if err != nil {
		return engine.Spec{}, err
	}
	spec := containerOf(p.id, r, p.volumes(), hasCA)
	named, err := p.engine.ImageID(context.WithoutCancel(ctx), r.Image)
	if err == nil && r.hasServed() && named != r.ImageID {
		var served string
		if served, err = p.engine.ImageID(context.WithoutCancel(ctx), r.ImageID); served != "" {
			spec.Image = served
			return spec, nil
		}
	}
	if named != "" || err != nil {
		return spec, err
	}
	source, err := images.Locate(p.store.Reader(ctx), r.Spec.Controller.Image, r.Spec.Controller.registry())
	if err != nil {
		return spec, err
	}
	spec.Image = source.Name
	return spec, p.ensureImage(ctx, source, false)
}

// nameTaken tells a stranger's container from one that the engine is still making or removing for this node.
func (p *pass) nameTaken(ctx context.Context) (reconcile.Result, error) {
	holder, err := p.engine.Inspect(ctx, p.id.containerName())
	if errors.Is(err, engine.ErrNotFound) || err == nil && p.id.owns(holder) {
		p.seen.State = Starting
		return reconcile.After(probeInterval), nil
	}
	if err == nil {
		err = fmt.Errorf("the container %.12s, which Holdfast did not make, has the name %s; remove or rename it", holder.ID, holder.Name)
	}
	return reconcile.Done, err
}

// start leaves a container that will not start in place until the next try. Removing it now would
// send an event, and that would bring the next try at once.
func (p *pass) start(ctx context.Context) (reconcile.Result, error) {
	if !p.admitted(ctx) { // stopping the old container may have taken a while
		return p.hold(ctx, []engine.Container{{ID: p.seen.ContainerID}})
	}
	r := p.seen.Release
	err := p.engine.Start(ctx, p.seen.ContainerID)
	if engine.IsAway(err) {
		return reconcile.Done, err
	}
	p.seen.enter(Starting)
	if err != nil {
		p.seen.recordFailure(time.Now().UTC(), trouble{Reason: r.redact(r.Ports.explain(err))})
		result, _ := p.backOff()
		return result, nil
	}
	if p.seen.StartedDigest == r.Digest {
		p.seen.Restarts++
	}
	p.seen.StartedDigest = r.Digest
	return reconcile.After(probeInterval), nil
}

// discard stops containers gracefully, since they hold a database open, and removes them.
func (s *Service) discard(ctx context.Context, containers []engine.Container) error {
	for _, c := range containers {
		if c.State == engine.Running || c.State == engine.Paused {
			// Remove kills a container that could not be stopped, and meets any other error again.
			_ = s.engine.Stop(ctx, c.ID, stopGrace)
		}
		if err := s.engine.Remove(ctx, c.ID); err != nil {
			return err
		}
	}
	return nil
}

// troubleOf adds the end of a container's log to a reason. The trouble counts even if the log cannot be had.
func (p *pass) troubleOf(ctx context.Context, c *engine.Container, reason string) trouble {
	found, mask := trouble{Reason: reason}, p.seen.Release.masker()
	_ = p.engine.Logs(ctx, c.ID, engine.LogQuery{Tail: logLines}, func(line engine.LogLine) error {
		found.Log = append(found.Log, forStatus(mask.Replace(line.Text)))
		return nil
	})
	return found
}

func describeEnd(c *engine.Container) string {
	if c.OOMKilled {
		return "the container ran out of memory"
	}
	return fmt.Sprintf("the container exited with code %d", c.ExitCode)
}
