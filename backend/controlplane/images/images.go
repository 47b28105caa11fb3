// Package images gets container images onto a node's engine: from registries, which the cluster
// stores with their credentials, and from archives.
package images

import (
	"context"
	"strings"
	"sync"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Config is what the service stands on.
type Config struct {
	Store  *store.Store
	Client Client
	Trail  *audit.Trail
	// UserOf names what needs a registry, which then cannot be deleted, or returns "".
	UserOf func(tx *store.Tx, registry int) (string, error)
	// Needed returns the ids of the images that must stay on this node.
	Needed func(context.Context) ([]string, error)
}

// Service holds the rules for registries, and runs this node's pulls and loads.
type Service struct {
	config Config
	store  *store.Store
	client Client
	trail  *audit.Trail

	jobs     *reconcile.Loop
	percents sync.Map // of the running jobs, by id
}

// New puts the jobs on the queue.
func New(config Config, queue *reconcile.Queue) *Service {
	s := &Service{config: config, store: config.Store, client: config.Client, trail: config.Trail}
	s.jobs = queue.Register(reconcile.Reconciler{Name: "images", Pass: s.runJob, Keys: s.unfinishedJobs, Workers: 4})
	return s
}

// List returns the images on this node's engine, newest first.
func (s *Service) List(ctx context.Context) ([]wire.Image, error) {
	if err := identity.Require(ctx, identity.Viewer, "list images"); err != nil {
		return nil, err
	}
	held, err := s.client.Engine.Images(ctx)
	listed := []wire.Image{}
	for _, one := range held {
		_, hex, _ := strings.Cut(one.ID, ":")
		image := wire.Image{ID: one.ID, ShortID: hex[:min(len(hex), 12)], CreatedAt: one.Created, Size: one.Size}
		if len(one.Digests) > 0 {
			image.Repository, image.Digest, _ = strings.Cut(one.Digests[0], "@")
		}
		if len(one.Tags) == 0 {
			listed = append(listed, image)
		}
		for _, name := range one.Tags {
			if colon := strings.LastIndex(name, ":"); colon >= 0 {
				image.Repository = name[:colon]
				image.Tag = name[colon+1:]
			}
			listed = append(listed, image)
		}
	}
	return listed, Explain(err)
}

// Explain makes an error of the engine or of a registry one that a user may see.
func Explain(err error) error {
	switch {
	case !fault.Is(err, fault.Internal):
		return err
	case docker.IsAway(err):
		return fault.New(fault.Unavailable, "%v", err)
	default:
		return fault.New(fault.Failed, "%v", err)
	}
}
