package app

import (
	"cmp"
	"os"
	"path/filepath"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane"
	"holdfast/backend/controlplane/engine"
	"holdfast/backend/controlplane/fog"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/catalog"
)

func (n *Node) wireControlPlane(queue *reconcile.Queue) error {
	docker, err := engine.New(cmp.Or(n.DockerHost, os.Getenv("DOCKER_HOST"), engine.DefaultHost))
	if err != nil {
		return fault.New(fault.InvalidArgument, "--docker-host or DOCKER_HOST: %v", err)
	}
	dataDir, err := filepath.Abs(n.DataDir)
	if err != nil {
		return err
	}
	s := &n.services
	s.ControlPlane, err = controlplane.New(controlplane.Config{
		Options: n.ControlPlane,
		DataDir: dataDir,
		Logger:  n.Logger,
		Store:   n.store,
		Cluster: n.cluster,
		Engine:  docker,
		Catalog: s.Catalog,
		Trail:   s.Audit,
		Agent:   fog.StateIn(n.store),
		Gate:    n.leaseForControlPlane,
	}, queue)
	if err != nil {
		return err
	}
	s.Images = images.New(n.store, docker, s.Audit, queue, controlplane.UserOfRegistry)
	s.Fog = fog.New(n.cluster, n.store, s.ControlPlane, s.Audit, queue, n.Logger)
	n.onClose(func() error {
		s.Fog.Close()
		s.ControlPlane.Close()
		docker.Close()
		return nil
	})
	// Registries come first, so that a ControlPlane finds one that is applied with it.
	s.Catalog.AddApplier(s.Images)
	s.Catalog.AddApplier(s.ControlPlane)
	s.Catalog.AddKinds(s.ControlPlane.CatalogKind(), s.Images.CatalogKind())
	s.Catalog.AddFinder(catalog.NameFinder(s.ControlPlane.CatalogKind()))
	return nil
}
