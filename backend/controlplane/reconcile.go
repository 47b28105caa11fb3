package controlplane

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane/engine"
	"holdfast/backend/core/store"
)

// obstaclePoll is how often to look for what sends no event, such as an image that someone loads.
const obstaclePoll = 2 * time.Second

// reconciler keeps this node's deployment true. A node has one, so passes never
// overlap, and only they touch the fields that are not atomic.
type reconciler struct {
	*Service
	background   sync.WaitGroup
	pulls        map[string]*pull
	pullPercent  atomic.Int32
	lastAnswer   time.Time          // of the Controller's API
	stopWatching context.CancelFunc // nil while Docker's events are not followed
}

// pass is one look at the deployment. It makes no replicated write, except to finish a delete.
type pass struct {
	*reconciler
	d        *deployment
	id       deploymentID
	requests request
	// seen is the observation as the pass changes it, and saved as the node's file holds it.
	seen, saved observation
}

func (r *reconciler) reconcile(ctx context.Context, _ string) (reconcile.Result, error) {
	requests, end := r.inbox.take()
	defer end()
	d, err := store.Get[deployment](r.store.Reader(ctx), r.node)
	if d == nil || err != nil {
		return reconcile.Done, err
	}
	p := &pass{reconciler: r, d: d, id: d.id(), requests: requests}
	if p.saved, err = r.observed(ctx, d); err != nil {
		return reconcile.Done, err
	}
	p.begin(ctx)

	result := reconcile.Done
	if d.DesiredState == DesiredRunning {
		result, err = p.run(ctx)
	} else if err = errors.Join(p.settleOperations(ctx), p.remove(ctx)); err == nil {
		return reconcile.Done, nil
	}
	if ctx.Err() != nil {
		return reconcile.Done, ctx.Err()
	}
	if err != nil {
		p.noteError(err)
	}
	return result, errors.Join(err, p.save(ctx), p.settleOperations(ctx))
}

func (p *pass) begin(ctx context.Context) {
	p.seen = p.saved
	p.seen.Obstacle, p.seen.Held = "", ""
	if p.seen.Stage == StagePulling || p.seen.Stage == StageCreating {
		p.seen.Stage = AtRest // set again below if it still holds
	}
	if p.seen.ObservedGeneration < p.d.Generation {
		p.seen.ObservedGeneration, p.seen.Delayed, p.seen.Setback = p.d.Generation, false, trouble{}
		p.abandonPulls()
	}
	if p.requests&retryPulls != 0 {
		p.forgetFailedPulls()
	}
	if p.requests&renew != 0 {
		p.seen.Attempted.Renew = true
	}
	// Events are followed only from here on: a node without a deployment leaves Docker alone.
	if p.stopWatching == nil {
		r := p.reconciler
		ctx, r.stopWatching = context.WithCancel(ctx)
		r.background.Go(func() { r.engine.Watch(ctx, controllerLabels(), func(engine.Event) { r.wake() }) })
	}
}

// run moves to the newest spec if the node can run it, and either way keeps the release running.
func (p *pass) run(ctx context.Context) (reconcile.Result, error) {
	if err := p.guard(ctx); err != nil {
		return reconcile.Done, err
	}
	if err := p.engine.UnpackRestored(ctx, p.volumes()); err != nil {
		return reconcile.Done, err
	}
	if err := p.update(ctx); err != nil {
		return reconcile.Done, err
	}
	if p.seen.Release == nil {
		return p.await(), nil
	}
	result, err := p.keep(ctx)
	switch {
	case err != nil && p.seen.onTrial() && !engine.IsAway(err) && ctx.Err() == nil:
		p.giveUp(trouble{Reason: p.seen.Release.redact(err.Error())})
		return reconcile.After(0), nil
	case p.seen.Restoring:
		return reconcile.After(0), err
	case p.isBehind() && p.seen.State != Starting:
		return reconcile.After(obstaclePoll), err
	}
	return result, err
}

// noteError is the one place where an error becomes a status.
func (p *pass) noteError(err error) {
	p.seen.State, p.seen.Obstacle, p.seen.Stage, p.seen.Delayed = Failed, err.Error(), AtRest, true
	if !engine.IsAway(err) {
		return
	}
	if p.seen.ContainerID != "" {
		p.seen.State = Unknown
	}
	if p.seen.onTrial() {
		p.seen.Stage = StageStarting // the trial goes on when the engine is back
	}
}

// await ends a pass in which no container runs, for want of something that has been noted.
func (p *pass) await() reconcile.Result {
	p.seen.State = Starting
	if p.seen.Obstacle != "" {
		p.seen.State, p.seen.Stage = Failed, AtRest
	}
	return reconcile.After(obstaclePoll)
}

// save writes the observation if it has changed, so an idle node writes nothing.
func (p *pass) save(ctx context.Context) error {
	if reflect.DeepEqual(p.saved, p.seen) {
		return nil
	}
	if p.seen.State != p.saved.State {
		p.seen.StateSince = time.Now().UTC()
		p.config.Logger.Info("the control plane's state changed", "from", p.saved.State, "to", p.seen.State)
	}
	if err := p.store.SaveLocal(ctx, observationRecord, &p.seen); err != nil {
		return err
	}
	p.saved = p.seen
	p.store.Notify(store.Change{Table: Table, ID: p.node})
	return nil
}

func (p *pass) volumes() engine.Volumes { return p.id.volumes(p.config.DataDir) }

// rest ends the work that runs beside the passes.
func (r *reconciler) rest() {
	r.abandonPulls()
	if r.stopWatching != nil {
		r.stopWatching()
		r.stopWatching = nil
	}
}
