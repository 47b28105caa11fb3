package controlplane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"holdfast/backend/controlplane/engine"
	"holdfast/backend/reconcile"
)

const (
	// A container is running once it has lasted settleTime, and its
	// forerunners' failures are forgotten once it has lasted steadyTime.
	settleTime = 2 * time.Second
	steadyTime = time.Minute
	stopGrace  = 10 * time.Second
	logLines   = 20
)

// keeper is the part of one pass that keeps exactly one container of a release running.
type keeper struct {
	*reconciler
	id      deploymentID
	release *release
	seen    *observation
}

func (k keeper) keep(ctx context.Context) (reconcile.Result, error) {
	found, err := k.engine.Find(ctx, k.id.labels())
	if err != nil {
		return reconcile.Done, err
	}
	current, others := k.pick(found)
	if current == nil {
		// Someone removed it, or it is the first of its release. Neither is a crash.
		k.seen.ContainerID = ""
		k.seen.forgetFailures()
		return k.launch(ctx, found)
	}
	k.seen.ContainerID = current.ID

	switch current.State {
	case engine.Running:
		return k.noteRunning(time.Since(current.StartedAt)), k.discard(ctx, others)
	case engine.Paused:
		k.seen.State = Stopped
		k.seen.Obstacle = "someone has paused the container; resume it with docker unpause " + current.Name
		return reconcile.Done, nil
	}
	if k.seen.RetryAt == nil {
		// The failure counts even if its log cannot be had.
		log, _ := k.engine.LastLines(ctx, current.ID, logLines)
		k.seen.recordFailure(time.Now().UTC(), describeEnd(current), k.release.redact(log))
	}
	if time.Now().Before(*k.seen.RetryAt) {
		return k.backOff(), nil
	}
	return k.launch(ctx, found)
}

// pick finds the release's container. Of several it takes the one it knows, else the newest.
func (k keeper) pick(found []engine.Container) (current *engine.Container, others []engine.Container) {
	for _, c := range found {
		if c.Labels[digestLabel] == k.release.digest && c.State != engine.Removing && (current == nil || c.ID == k.seen.ContainerID) {
			current = &c
		}
	}
	return current, slices.DeleteFunc(slices.Clone(found), func(c engine.Container) bool { return current != nil && c.ID == current.ID })
}

func (k keeper) noteRunning(lasted time.Duration) reconcile.Result {
	k.seen.RetryAt, k.seen.StartedDigest = nil, k.release.digest
	if lasted.Abs() < settleTime { // Abs, since the clock may have been set back
		k.seen.State = Starting
		return reconcile.After(settleTime - lasted)
	}
	k.seen.State, k.seen.Failure, k.seen.LastLog = Running, "", nil
	if k.seen.Failures > 0 && lasted < steadyTime {
		return reconcile.After(steadyTime - lasted)
	}
	k.seen.forgetFailures()
	return reconcile.Done
}

func (k keeper) backOff() reconcile.Result {
	k.seen.State = k.seen.failedState()
	return reconcile.After(time.Until(*k.seen.RetryAt))
}

// launch replaces the old containers with a new one. All that can fail beforehand comes before
// they are touched. A dead container is never started again, so every start takes this one path.
func (k keeper) launch(ctx context.Context, old []engine.Container) (reconcile.Result, error) {
	hasCA, ready, err := k.gather(ctx, k.release.Spec, k.seen)
	if !ready {
		return k.seen.await(), err
	}
	volumes := k.id.volumes(k.dataDir)
	if err := errors.Join(volumes.Ensure(databaseVolume, logVolume), k.engine.EnsureNetwork(ctx, network)); err != nil {
		return reconcile.Done, err
	}

	// A node that shuts down must not stop halfway, and leave no Controller behind.
	ctx = context.WithoutCancel(ctx)
	if err := k.discard(ctx, old); err != nil {
		return reconcile.Done, err
	}
	k.seen.RetryAt = nil
	k.seen.ContainerID, err = k.engine.Create(ctx, containerOf(k.id, k.release, volumes, hasCA))
	if errors.Is(err, engine.ErrConflict) {
		err = fmt.Errorf("a container that Holdfast did not make has the name %s; remove or rename it", k.id.containerName())
	}
	if err != nil {
		return reconcile.Done, err
	}
	return k.start(ctx)
}

// start leaves a container that will not start in place until the next try. Removing it now would
// send an event, and that would bring the next try at once.
func (k keeper) start(ctx context.Context) (reconcile.Result, error) {
	switch err := k.engine.Start(ctx, k.seen.ContainerID); {
	case engineIsAway(err):
		return reconcile.Done, err
	case err != nil:
		k.seen.recordFailure(time.Now().UTC(), k.release.redact([]string{err.Error()})[0], nil)
		return k.backOff(), nil
	}
	if k.seen.StartedDigest == k.release.digest {
		k.seen.Restarts++
	}
	return k.noteRunning(0), nil
}

// discard stops containers gracefully, since they hold a database open, and removes them.
func (r *reconciler) discard(ctx context.Context, containers []engine.Container) error {
	for _, c := range containers {
		if c.State == engine.Running || c.State == engine.Paused {
			// Remove kills a container that could not be stopped, and meets any other error again.
			_ = r.engine.Stop(ctx, c.ID, stopGrace)
		}
		if err := r.engine.Remove(ctx, c.ID); err != nil {
			return err
		}
	}
	return nil
}

func describeEnd(c *engine.Container) string {
	switch {
	case c.StartedAt.IsZero():
		return "the container never started"
	case c.OOMKilled:
		return "the container ran out of memory"
	default:
		return fmt.Sprintf("the container exited with code %d", c.ExitCode)
	}
}
