package controlplane

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/store"
)

// pullRetryDelay keeps a failing pull from wearing out a registry's rate limit.
const pullRetryDelay = time.Minute

var errPulling = errors.New("the image is being pulled")

func (c Controller) registry() int { return valueOr(c.Registry, images.FromCache) }

// pull is one attempt to fetch an image. It runs beside the passes, so that a slow
// registry holds up no repair, no newer manifest and no delete.
type pull struct {
	cancel context.CancelFunc
	done   chan struct{}
	// These are set before done is closed.
	err   error
	ended time.Time
}

// outcome returns errPulling, the error of a pull that has lately failed, or nil.
func (p *pull) outcome() error {
	select {
	case <-p.done:
		return p.err
	default:
		return errPulling
	}
}

// ensureImage returns nil if the engine holds the image, and errPulling while it is on its way.
// With afresh, only one that has been pulled for this generation will do.
func (r *reconciler) ensureImage(ctx context.Context, source images.Source, afresh bool) error {
	last := r.pulls[source.Name]
	var outcome error
	if last != nil {
		outcome = last.outcome() // before asking the engine, or a pull that ends between the two would seem to have brought nothing
	}
	id, err := r.engine.ImageID(ctx, source.Name)
	switch {
	case err != nil:
		return err
	case id != "" && (!afresh || !source.CanPull() || last != nil && outcome == nil):
		return nil
	case !source.CanPull():
		return fmt.Errorf("the image %s is not in Docker, and registry 2 (from_cache, the default) never pulls; "+
			"fetch it with holdfast image pull or holdfast image load, or set spec.controller.registry", source.Name)
	case errors.Is(outcome, errPulling), outcome != nil && time.Since(last.ended) < pullRetryDelay:
		return outcome
	}
	r.startPull(ctx, source)
	return errPulling
}

func (r *reconciler) startPull(ctx context.Context, source images.Source) {
	ctx, cancel := context.WithCancel(ctx)
	p := &pull{cancel: cancel, done: make(chan struct{})}
	r.pulls[source.Name] = p
	r.pullPercent.Store(0)
	r.background.Go(func() {
		defer r.wake()
		defer close(p.done)
		defer cancel()
		p.err = source.Pull(ctx, r.engine, "", func(percent int) {
			if r.pullPercent.Swap(int32(percent)) != int32(percent) {
				r.store.Notify(store.Change{Table: PullTopic})
			}
		})
		p.ended = time.Now()
	})
}

// PullTopic is no table. Its watchers hear of each percent of a pull.
const PullTopic = "control_plane_pull"

func (r *reconciler) forgetFailedPulls() {
	maps.DeleteFunc(r.pulls, func(_ string, p *pull) bool {
		outcome := p.outcome()
		return outcome != nil && !errors.Is(outcome, errPulling)
	})
}

func (r *reconciler) abandonPulls() {
	for _, p := range r.pulls {
		p.cancel()
	}
	clear(r.pulls)
}
