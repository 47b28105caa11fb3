package images

import (
	"context"
	"errors"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Remove removes an image by a name or its id, and returns the id.
func (s *Service) Remove(ctx context.Context, name string) (string, error) {
	if err := identity.RequireOn(ctx, "remove an image", identity.ControlPlane); err != nil {
		return "", err
	}
	name = strings.TrimSpace(name)
	if !IsName(name) {
		return "", fault.New(fault.InvalidArgument, "give the image's name or id, as holdfast image ls lists them")
	}
	id, err := s.client.Engine.ImageID(ctx, name)
	if err != nil {
		return "", Explain(err)
	}
	needed, err := s.config.Needed(ctx)
	switch {
	case err != nil:
		return "", Explain(err)
	case id == "":
		return "", fault.New(fault.NotFound, "there is no image %q; holdfast image ls lists them", name)
	case slices.Contains(needed, id):
		return "", fault.New(fault.Conflict, "this node's ControlPlane needs the image %s; give it another one first", name)
	}
	err = s.remove(ctx, name, id)
	if errors.Is(err, docker.ErrConflict) {
		return "", fault.New(fault.Conflict, "%v", err)
	}
	return id, Explain(err)
}

func (s *Service) remove(ctx context.Context, name, id string) error {
	if err := s.client.Engine.RemoveImage(ctx, name); err != nil {
		return err
	}
	s.trail.Spool(ctx, audit.Done, audit.Event{Action: "remove", Object: "Image " + name, Detail: id})
	s.store.Notify(store.Change{Table: JobsTable})
	return nil
}

// Prune removes the images that have no tag, unless a container or the node's ControlPlane needs them.
func (s *Service) Prune(ctx context.Context) (*wire.PrunedImages, error) {
	if err := identity.RequireOn(ctx, "remove images", identity.ControlPlane); err != nil {
		return nil, err
	}
	held, err := s.client.Engine.Images(ctx)
	if err != nil {
		return nil, Explain(err)
	}
	needed, err := s.config.Needed(ctx)
	if err != nil {
		return nil, Explain(err)
	}
	pruned := &wire.PrunedImages{Deleted: []string{}}
	for _, image := range held {
		tagged := slices.ContainsFunc(image.Tags, func(tag string) bool { return tag != "<none>:<none>" })
		if tagged || slices.Contains(needed, image.ID) {
			continue
		}
		err := s.remove(ctx, image.ID, image.ID)
		if err == nil {
			pruned.Deleted = append(pruned.Deleted, image.ID)
		} else if !errors.Is(err, docker.ErrConflict) && !errors.Is(err, docker.ErrNotFound) {
			return nil, Explain(err)
		}
	}
	return pruned, nil
}
