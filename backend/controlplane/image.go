package controlplane

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The built-in registries.
const (
	registryDockerHub = 1
	registryFromCache = 2
)

// pullRetryDelay keeps a failing pull from wearing out a registry's rate limit.
const pullRetryDelay = time.Minute

var errPulling = errors.New("the image is being pulled")

func (c Controller) registry() int { return valueOr(c.Registry, registryFromCache) }

// pull is one attempt to fetch an image. It runs beside the passes, so that a slow
// registry holds up no repair, no newer manifest and no delete.
type pull struct {
	cancel context.CancelFunc
	done   chan struct{}
	// These are set before done is closed.
	err   error
	ended time.Time
}

// ensureImage returns nil if the engine holds the image, and errPulling while it is on its way.
func (r *reconciler) ensureImage(ctx context.Context, controller Controller) error {
	image := controller.Image
	failure := r.pullOutcome(image) // before asking the engine, or a pull that ends between the two would seem to have failed
	switch has, err := r.engine.HasImage(ctx, image); {
	case has || err != nil:
		return err
	case controller.registry() == registryFromCache:
		return fmt.Errorf("the image %s is not in Docker, and registry 2 (from_cache, the default) never pulls; "+
			"fetch it with docker pull or docker load, or set spec.controller.registry to 1", image)
	case failure != nil:
		return failure
	}
	r.startPull(ctx, image)
	return errPulling
}

// pullOutcome returns errPulling, or the error of a pull that has lately failed, or nil.
func (r *reconciler) pullOutcome(image string) error {
	p := r.pulls[image]
	if p == nil {
		return nil
	}
	select {
	case <-p.done:
		if time.Since(p.ended) < pullRetryDelay {
			return p.err
		}
		return nil
	default:
		return errPulling
	}
}

func (r *reconciler) startPull(ctx context.Context, image string) {
	ctx, cancel := context.WithCancel(ctx)
	p := &pull{cancel: cancel, done: make(chan struct{})}
	r.pulls[image] = p
	r.background.Go(func() {
		defer r.wake()
		defer close(p.done)
		defer cancel()
		p.err = r.engine.Pull(ctx, image)
		p.ended = time.Now()
	})
}

func (r *reconciler) abandonPulls() {
	for _, p := range r.pulls {
		p.cancel()
	}
	clear(r.pulls)
}
