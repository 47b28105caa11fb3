package keeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/wire"
)

const (
	stopGrace = 10 * time.Second
	// logLines is how much of a failed container's log the status shows.
	logLines = 20
)

// runner keeps the container of the node's release running, within one pass.
type runner struct {
	pass         *pass
	engine       *docker.Engine
	puller       *puller
	startTimeout time.Duration
	pulse        *pulse
}

// keep sees to it that exactly one container of the release runs.
func (rn *runner) keep(ctx context.Context) (reconcile.Result, error) {
	if err := rn.unpackData(ctx); err != nil {
		return reconcile.Done, err
	}
	// A node that shuts down must not stop between two containers, and leave no Controller behind.
	found, err := rn.engine.Find(context.WithoutCancel(ctx), rn.pass.id.Labels())
	if err != nil {
		return reconcile.Done, err
	}
	current, others := rn.pick(found)
	if rn.pass.requests&Replace != 0 && rn.pass.admitted(ctx) {
		rn.pass.seen.Stage = wire.StageStarting
		current = nil
	}
	if current == nil {
		// Someone removed it, or it is the first of its release. Neither is a crash.
		rn.pass.seen.ContainerID = ""
		rn.pass.seen.ForgetFailures()
		return rn.launch(ctx, found)
	}
	if err := Discard(ctx, rn.engine, others); err != nil {
		return reconcile.Done, err
	}
	rn.pass.seen.ContainerID = current.ID

	switch {
	case current.State == docker.Running:
		return rn.examine(ctx, current)
	case current.State == docker.Paused:
		return rn.paused(ctx, current)
	case !rn.pass.seen.RetryAt.IsZero():
	case current.State == docker.Created: // the node was stopped between two calls
		return rn.start(ctx)
	default:
		rn.pass.recordFailure(ctx, rn.failureOf(ctx, current, describeEnd(current)))
	}
	if result, waits := rn.backOff(); waits {
		return result, nil
	}
	return rn.launch(ctx, []docker.Container{*current})
}

// pick finds the release's container. Of several it takes the one it knows, else the newest.
func (rn *runner) pick(found []docker.Container) (current *docker.Container, others []docker.Container) {
	for _, c := range found {
		usable := c.Labels[deployment.DigestLabel] == rn.pass.seen.Release.Digest && c.State != docker.Removing
		if usable && (current == nil || c.ID == rn.pass.seen.ContainerID) {
			current = &c
		}
	}
	return current, slices.DeleteFunc(slices.Clone(found), func(c docker.Container) bool {
		return current != nil && c.ID == current.ID
	})
}

// backOff follows a failure, and reports whether the next container must wait.
func (rn *runner) backOff() (result reconcile.Result, waits bool) {
	if rn.pass.seen.OnTrial() && rn.pass.seen.Failures >= trialAttempts {
		rn.pass.giveUp(rn.pass.seen.Failure)
		return reconcile.Done, true
	}
	wait := min(time.Until(rn.pass.seen.RetryAt), slices.Max(deployment.RetryDelays)) // the clock may have been set back
	if wait > 0 {
		rn.pass.seen.Enter(wire.RuntimeFailed)
		rn.pass.seen.EndStage()
	}
	return reconcile.After(wait), wait > 0
}

// launch replaces the old containers with a new one. All that can fail beforehand comes before
// they are touched. A dead container is never started again, so every start takes this one path.
func (rn *runner) launch(ctx context.Context, old []docker.Container) (reconcile.Result, error) {
	lasting := context.WithoutCancel(ctx)
	container, err := rn.containerSpec(ctx)
	if err != nil {
		if rn.pass.seen.OnTrial() && !errors.Is(err, errPulling) {
			return reconcile.Done, err
		}
		err = rn.pass.noteLack(err)
		return rn.pass.await(), err
	}
	if !rn.pass.admitted(lasting) {
		return rn.hold(lasting, old)
	}
	err = errors.Join(rn.pass.volumes().Ensure(deployment.DatabaseVolume, deployment.LogVolume),
		rn.engine.EnsureNetwork(lasting, deployment.Network))
	if err != nil {
		return reconcile.Done, err
	}
	if err := Discard(lasting, rn.engine, old); err != nil {
		return reconcile.Done, err
	}
	rn.pass.seen.RetryAt = time.Time{}
	rn.pass.seen.ContainerID, err = rn.engine.Create(lasting, container)
	if errors.Is(err, docker.ErrConflict) {
		return rn.nameTaken(lasting)
	}
	if err != nil {
		return reconcile.Done, err
	}
	return rn.start(lasting)
}

// containerSpec describes the release's container, if the node still has what that needs.
func (rn *runner) containerSpec(ctx context.Context) (docker.Spec, error) {
	r := rn.pass.seen.Release
	hasCA, err := r.Spec.TLS.InspectFolder()
	if err != nil {
		return docker.Spec{}, err
	}
	image, name, err := rn.image(ctx)
	if err != nil {
		return docker.Spec{}, err
	}
	setting := spec.Setting{Layout: spec.LayoutOf(image.Command), HasCA: hasCA}
	container := deployment.ContainerOf(rn.pass.id, r, rn.pass.volumes(), setting)
	container.Image = name
	return container, nil
}

// nameTaken tells a stranger's container from one that the engine is still making or removing for this node.
func (rn *runner) nameTaken(ctx context.Context) (reconcile.Result, error) {
	holder, err := rn.engine.Inspect(ctx, rn.pass.id.ContainerName())
	if errors.Is(err, docker.ErrNotFound) || err == nil && rn.pass.id.Owns(holder) {
		rn.pass.seen.State = wire.RuntimeStarting
		return reconcile.After(ProbeInterval), nil
	}
	if err == nil {
		err = fmt.Errorf("the container %.12s, which Holdfast did not make, has the name %s; remove or rename it", holder.ID,
			holder.Name)
	}
	return reconcile.Done, err
}

// start leaves a container that will not start in place until the next try. Removing it now would
// send an event, and that would bring the next try at once.
func (rn *runner) start(ctx context.Context) (reconcile.Result, error) {
	if !rn.pass.admitted(ctx) { // stopping the old container may have taken a while
		return rn.hold(ctx, []docker.Container{{ID: rn.pass.seen.ContainerID}})
	}
	r := rn.pass.seen.Release
	err := rn.engine.Start(ctx, rn.pass.seen.ContainerID)
	if docker.IsAway(err) {
		return reconcile.Done, err
	}
	rn.pass.seen.Enter(wire.RuntimeStarting)
	if err != nil {
		rn.pass.seen.RecordFailure(time.Now().UTC(), deployment.Failure{Reason: r.Redact(r.Ports.Explain(err))})
		result, _ := rn.backOff()
		return result, nil
	}
	if rn.pass.seen.StartedDigest == r.Digest {
		rn.pass.seen.Restarts++
	}
	rn.pass.seen.StartedDigest = r.Digest
	return reconcile.After(ProbeInterval), nil
}

// failureOf adds the end of a container's log to a reason. The failure counts even if the log cannot be had.
func (rn *runner) failureOf(ctx context.Context, c *docker.Container, reason string) deployment.Failure {
	found := deployment.Failure{Reason: reason}
	mask := rn.pass.seen.Release.Masker()
	err := rn.engine.Logs(ctx, c.ID, docker.LogQuery{Tail: logLines}, func(line wire.LogLine) error {
		found.Log = append(found.Log, deployment.ForStatus(mask.Replace(line.Text)))
		return nil
	})
	if err != nil {
		rn.pass.logger.Debug("cannot read the log of a container that failed", "error", err)
	}
	return found
}

func describeEnd(c *docker.Container) string {
	if c.OOMKilled {
		return "the container ran out of memory"
	}
	return fmt.Sprintf("the container exited with code %d", c.ExitCode)
}

// hold ends a pass at a closed gate. It leaves no container that someone could start by hand.
func (rn *runner) hold(ctx context.Context, old []docker.Container) (reconcile.Result, error) {
	rn.pass.seen.State = wire.RuntimeStopped
	rn.pass.seen.ContainerID = ""
	if rn.pass.seen.Stage != wire.StagePulling {
		rn.pass.seen.Stage = wire.StageNone
	}
	return reconcile.After(obstaclePoll), Discard(ctx, rn.engine, old)
}
