package controlplane

import (
	"context"
	"errors"
	"sync"
	"time"

	"holdfast/backend/controlplane/engine"
	"holdfast/backend/reconcile"
	"holdfast/backend/store"
)

// obstaclePoll is how often to look for what sends no event, such as an image that someone loads.
const obstaclePoll = 2 * time.Second

// reconciler keeps this node's deployment true. A node has one, so passes never
// overlap, and only they touch pulls and stopWatching.
type reconciler struct {
	*Service
	engine       *engine.Engine
	background   sync.WaitGroup
	pulls        map[string]*pull
	stopWatching context.CancelFunc // nil while Docker's events are not followed
}

// pass makes no replicated write, except to finish a delete.
func (r *reconciler) pass(ctx context.Context, _ string) (reconcile.Result, error) {
	defer r.passes.begin()()
	d, err := store.Get[deployment](r.store.Reader(ctx), r.node)
	if d == nil || err != nil {
		return reconcile.Done, err
	}
	before, err := r.observed(ctx, d)
	if err != nil {
		return reconcile.Done, err
	}
	r.watch(ctx, d)

	seen := before
	seen.Obstacle, seen.Pulling = "", ""
	if seen.ObservedGeneration != d.Generation {
		seen.ObservedGeneration = d.Generation
		seen.forgetFailures()
		r.abandonPulls()
	}
	result := reconcile.Done
	if d.DesiredState == DesiredDeleted {
		if err = r.remove(ctx, d); err == nil {
			return reconcile.Done, nil
		}
	} else {
		result, err = r.run(ctx, d, &seen)
	}
	if ctx.Err() != nil {
		return reconcile.Done, ctx.Err()
	}
	if err != nil {
		seen.State, seen.Obstacle = Failed, err.Error()
		if engineIsAway(err) && seen.ContainerID != "" {
			seen.State = Unknown
		}
	}
	return result, errors.Join(err, r.publish(ctx, before, seen))
}

// run moves to the newest spec if the node can run it, and either way keeps the last release running.
func (r *reconciler) run(ctx context.Context, d *deployment, seen *observation) (reconcile.Result, error) {
	if seen.ReleaseGeneration != d.Generation {
		if err := r.advance(ctx, d, seen); err != nil {
			return reconcile.Done, err
		}
	}
	if seen.Release == "" {
		return seen.await(), nil
	}
	current, err := openRelease(r.store.Keyring(), d.UUID, seen.Release)
	if err != nil {
		return reconcile.Done, err
	}
	result, err := keeper{r, d.id(), current, seen}.keep(ctx)
	if seen.ReleaseGeneration != d.Generation {
		result = reconcile.After(obstaclePoll)
	}
	return result, err
}

// advance makes the deployment's spec the release, once the node has all that it needs.
func (r *reconciler) advance(ctx context.Context, d *deployment, seen *observation) error {
	if _, ready, err := r.gather(ctx, d.Spec, seen); !ready {
		return err
	}
	next, err := newRelease(r.store.Keyring(), d.Spec)
	if err != nil {
		return err
	}
	sealed, err := next.seal(r.store.Keyring(), d.UUID)
	if err != nil {
		return err
	}
	seen.Release, seen.ReleaseGeneration, seen.ReleaseImage = sealed, d.Generation, d.Spec.Controller.Image
	seen.forgetFailures()
	return nil
}

// gather reports whether the node has the image and the files that a spec needs, and notes what it lacks.
func (r *reconciler) gather(ctx context.Context, spec Spec, seen *observation) (hasCA, ready bool, err error) {
	if hasCA, err = spec.TLS.inspectFolder(); err == nil {
		err = r.ensureImage(ctx, spec.Controller)
	}
	switch {
	case engineIsAway(err):
		return false, false, err
	case errors.Is(err, errPulling):
		seen.Pulling = spec.Controller.Image
	case err != nil:
		seen.Obstacle = err.Error()
	}
	return hasCA, err == nil, nil
}

// await ends a pass in which no container runs, for want of something that gather has noted.
func (o *observation) await() reconcile.Result {
	o.State = Failed
	if o.Obstacle == "" {
		o.State = Starting
	}
	return reconcile.After(obstaclePoll)
}

// watch follows Docker's events. It starts with the deployment: a node without one leaves Docker alone.
func (r *reconciler) watch(ctx context.Context, d *deployment) {
	if r.stopWatching == nil {
		ctx, r.stopWatching = context.WithCancel(ctx)
		r.background.Go(func() { r.engine.Watch(ctx, d.id().labels(), func(engine.Event) { r.wake() }) })
	}
}

// rest ends the work that runs beside the passes.
func (r *reconciler) rest() {
	r.abandonPulls()
	if r.stopWatching != nil {
		r.stopWatching()
		r.stopWatching = nil
	}
}

func engineIsAway(err error) bool {
	_, away := errors.AsType[*engine.UnavailableError](err)
	return away
}
