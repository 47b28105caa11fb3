package keeper

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/events"
)

// pullRetryDelay keeps a failing pull from wearing out a registry's rate limit.
const pullRetryDelay = time.Minute

var errPulling = errors.New("the image is being pulled")

// puller fetches images in the background. Only passes call it, and those never overlap.
type puller struct {
	client     images.Client
	background *sync.WaitGroup
	// wake asks for a pass.
	wake func()

	pulls    map[string]*pull // by image
	percent  atomic.Int32
	progress events.Topic[PullProgress]
}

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
func (pl *puller) ensureImage(ctx context.Context, source images.Source, afresh bool) error {
	last := pl.pulls[source.Name]
	var outcome error
	if last != nil {
		// Before asking the engine, or a pull that ends between the two would seem to have brought nothing.
		outcome = last.outcome()
	}
	id, err := pl.client.Engine.ImageID(ctx, source.Name)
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
	pl.startPull(ctx, source)
	return errPulling
}

func (pl *puller) startPull(ctx context.Context, source images.Source) {
	ctx, cancel := context.WithCancel(ctx)
	p := &pull{cancel: cancel, done: make(chan struct{})}
	pl.pulls[source.Name] = p
	pl.percent.Store(0)
	pl.background.Go(func() {
		defer pl.wake()
		defer close(p.done)
		defer cancel()
		p.err = pl.client.Pull(ctx, source, "", func(percent int) {
			if pl.percent.Swap(int32(percent)) != int32(percent) {
				pl.progress.Publish(PullProgress{})
			}
		})
		p.ended = time.Now()
	})
}

// PullProgress is the event that a pull has come one percent further.
type PullProgress struct{}

// WatchPulls calls notify as pulls advance, until stop is called. Notify must only take note, and not wait.
func (k *Keeper) WatchPulls(notify func(PullProgress)) (stop func()) {
	return k.puller.progress.Subscribe(notify)
}

func (pl *puller) forgetFailedPulls() {
	maps.DeleteFunc(pl.pulls, func(_ string, p *pull) bool {
		outcome := p.outcome()
		return outcome != nil && !errors.Is(outcome, errPulling)
	})
}

func (pl *puller) abandonPulls() {
	for _, p := range pl.pulls {
		p.cancel()
	}
	clear(pl.pulls)
}
