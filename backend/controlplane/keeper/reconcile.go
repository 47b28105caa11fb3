package keeper

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// obstaclePoll is how often to look for what sends no event, such as an image that someone loads.
const obstaclePoll = 2 * time.Second

func (k *Keeper) begin(ctx context.Context, p *pass) {
	p.seen = p.saved
	p.seen.Obstacle = ""
	p.seen.Held = ""
	if p.seen.Stage == wire.StagePulling || p.seen.Stage == wire.StageCreating {
		p.seen.Stage = wire.StageNone // set again below if it still holds
	}
	if p.seen.ObservedGeneration < p.d.Generation {
		p.seen.ObservedGeneration = p.d.Generation
		p.seen.Delayed = false
		p.seen.Setback = deployment.Failure{}
		k.puller.abandonPulls()
	}
	if p.requests&RetryPulls != 0 {
		k.puller.forgetFailedPulls()
	}
	if p.requests&Renew != 0 {
		p.seen.Attempted.Renew = true
	}
	if p.requests&Reread != 0 {
		p.seen.Attempted.Reread = true
	}
	// Events are followed only from here on: a node without a deployment leaves Docker alone.
	if k.stopWatching == nil {
		ctx, k.stopWatching = context.WithCancel(ctx)
		k.background.Go(func() { k.config.Engine.Watch(ctx, deployment.ControllerLabels(), func(docker.Event) { k.Wake() }) })
		k.background.Go(func() { k.config.Engine.WatchNetwork(ctx, deployment.Network, k.Wake) })
	}
}

// run moves to the newest spec if the node can run it, and either way keeps the release running.
func (k *Keeper) run(ctx context.Context, p *pass) (reconcile.Result, error) {
	if err := k.runWatchdog(ctx, p); err != nil {
		return reconcile.Done, err
	}
	rn := &runner{pass: p, engine: k.config.Engine, puller: k.puller, startTimeout: k.config.StartTimeout, pulse: &k.pulse}
	if err := rn.secureServing(ctx); err != nil {
		return reconcile.Done, err
	}
	u := &updater{pass: p, engine: k.config.Engine, puller: k.puller, trail: k.config.Trail}
	if err := u.update(ctx); err != nil {
		return reconcile.Done, err
	}
	if p.seen.Release == nil {
		return p.await(), nil
	}
	result, err := rn.keep(ctx)
	switch {
	case err != nil && p.seen.OnTrial() && !docker.IsAway(err) && ctx.Err() == nil:
		p.giveUp(deployment.Failure{Reason: p.seen.Release.Redact(err.Error())})
		return reconcile.After(0), nil
	case p.seen.Restoring:
		return reconcile.After(0), err
	case (p.isBehind() || p.seen.Held != "") && p.seen.State != wire.RuntimeStarting:
		return reconcile.After(obstaclePoll), err
	}
	return result, err
}

// rest ends the work that runs beside the passes.
func (k *Keeper) rest() {
	k.puller.abandonPulls()
	if k.stopWatching != nil {
		k.stopWatching()
		k.stopWatching = nil
	}
}

// remove is the node's half of a delete. The stored deployment goes last, so a delete that is cut short resumes.
func (k *Keeper) remove(ctx context.Context, p *pass) error {
	// The node may have been out of reach, and so not asked, when the delete was stored.
	agent, err := k.config.Agent(ctx)
	if err != nil || agent.Provisioned {
		return cmp.Or(err, deployment.ErrProvisioned(p.d.ID))
	}
	volumes := p.volumes()
	found, err := k.config.Engine.Find(ctx, p.id.Labels())
	// Volumes are made before any container. Without them there is none, and no need for an engine.
	_, absent := os.Stat(volumes.Folder)
	if docker.IsAway(err) && errors.Is(absent, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return err
	}
	if err := Discard(ctx, k.config.Engine, found); err != nil {
		return err
	}
	if err := k.config.Engine.RemoveVolumes(ctx, volumes); err != nil {
		return err
	}
	k.rest()
	if err := new(deployment.Observation).Save(ctx, p.store); err != nil {
		return err
	}
	return p.store.Update(ctx, func(tx *store.Tx) error { return deployment.Forget(tx, p.d) })
}

func (k *Keeper) reconcile(ctx context.Context, _ string) (reconcile.Result, error) {
	requests, end := k.inbox.take()
	defer end()
	d, err := store.Get[deployment.Deployment](k.config.Store.Reader(ctx), k.config.Node)
	if d == nil || err != nil {
		return reconcile.Done, err
	}
	saved, err := deployment.Observed(ctx, k.config.Store, d)
	if err != nil {
		return reconcile.Done, err
	}
	p := &pass{
		store: k.config.Store, logger: k.config.Logger, gate: k.config.Gate, dataDir: k.config.DataDir, ports: k.config.Ports,
		d: d, id: d.Identity(), requests: requests, saved: saved,
	}
	k.begin(ctx, p)
	result := reconcile.Done
	if d.DesiredState == wire.DesiredRunning {
		result, err = k.run(ctx, p)
	} else {
		errAfter := k.config.AfterPass(ctx, d, k.Report(p.seen))
		err = errors.Join(errAfter, k.remove(ctx, p))
		if err == nil {
			return reconcile.Done, nil
		}
	}
	if ctx.Err() != nil {
		return reconcile.Done, ctx.Err()
	}
	if err != nil {
		p.noteError(err)
	}
	errSave := p.save(ctx)
	errAfter := k.config.AfterPass(ctx, d, k.Report(p.seen))
	return result, errors.Join(err, errSave, errAfter)
}
