package keeper

import (
	"cmp"
	"context"
	"fmt"

	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/core/store"
)

// wanted narrows down the image that a manifest names. Its zero value takes whichever has that name.
type wanted struct {
	// ID is the only image that will do.
	ID string
	// Name, which has a digest, takes the place of the manifest's.
	Name string
	// Afresh takes only an image that has been pulled for this generation.
	Afresh bool
}

func wantedBy(pin string) wanted {
	if images.IsID(pin) {
		return wanted{ID: pin}
	}
	return wanted{Name: pin}
}

// obtain returns an image once the engine holds it, and errPulling while it is on its way.
func (pl *puller) obtain(
	ctx context.Context, r store.Reader, c spec.Controller, w wanted,
) (docker.ImageDetails, error) {
	var none docker.ImageDetails
	if w.Name == deployment.NoImage {
		return none, fmt.Errorf("no image is approved, as the node could not tell then what %s stood for; "+
			"once it has the image or can reach its registry, apply the manifest again with --force", c.Image)
	}
	if w.ID != "" {
		if held, err := pl.client.Engine.InspectImage(ctx, w.ID); held.ID != "" || err != nil {
			return held, err
		}
	}
	source, err := images.Locate(r, cmp.Or(w.Name, c.Image), c.RegistryID())
	if err != nil {
		return none, err
	}
	// Anyone who may load an image could have given one the tag that stands in for a digest.
	afresh := w.Afresh || w.Name != "" && source.HasTagForDigest()
	if err := pl.ensureImage(ctx, source, afresh); err != nil {
		return none, err
	}
	held, err := pl.client.Engine.InspectImage(ctx, source.Name)
	if err == nil && w.ID != "" && held.ID != w.ID {
		return none, fmt.Errorf("the image %s is no longer in Docker, and %s now stands for another; "+
			"load it again, or take the other with holdfast controlplane restart --pull", w.ID, source.Name)
	}
	return held, err
}

// image returns the image for the release's next container, and what to call it. That is the one that has served,
// wherever its tag has gone since. If that is gone, another of its name will do, unless two people must agree to that.
func (rn *runner) image(ctx context.Context) (image docker.ImageDetails, name string, err error) {
	r, reader := rn.pass.seen.Release, rn.pass.store.Reader(ctx)
	takesTwo, err := images.TakesTwo(reader)
	if err != nil {
		return image, "", err
	}
	if takesTwo || r.Pin != "" {
		w := wantedBy(r.Pin)
		w.ID = cmp.Or(r.ImageID, r.TakenID)
		image, err = rn.puller.obtain(ctx, reader, r.Spec.Controller, w)
		return image, image.ID, err
	}
	lasting := context.WithoutCancel(ctx)
	named, err := rn.engine.InspectImage(lasting, r.Image)
	if err == nil && r.HasServed() && named.ID != r.ImageID {
		image, err = rn.engine.InspectImage(lasting, r.ImageID)
		if image.ID != "" {
			return image, image.ID, nil
		}
	}
	if named.ID != "" || err != nil {
		return named, r.Image, err
	}
	image, err = rn.puller.obtain(ctx, reader, r.Spec.Controller, wanted{})
	return image, image.ID, err
}
