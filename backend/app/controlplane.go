package app

import (
	"cmp"
	"os"
	"path/filepath"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/controlplane"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/fog"
	"holdfast/backend/controlplane/images"
)

func (n *Node) wireControlPlane(queue *reconcile.Queue) error {
	client, err := docker.New(cmp.Or(n.DockerHost, os.Getenv("DOCKER_HOST"), docker.DefaultHost))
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
		Engine:  client,
		Catalog: s.Catalog,
		Trail:   s.Audit,
		Agent:   fog.StateIn(n.store),
		Gate:    n.leaseForControlPlane,

		ReadSecret: s.Secrets.ReadValue,
	}, queue)
	if err != nil {
		return err
	}
	s.Images = images.New(images.Config{
		Store:  n.store,
		Client: images.Client{Engine: client, ReadSecret: s.Secrets.ReadValue},
		Trail:  s.Audit,
		UserOf: controlplane.UserOfRegistry,
		Needed: s.ControlPlane.Container.NeededImages,
	}, queue)
	s.Fog = fog.New(n.cluster, n.store, s.ControlPlane, s.Audit, queue, n.Logger)
	n.onClose(func() error {
		s.Fog.Close()
		s.ControlPlane.Close()
		client.Close()
		return nil
	})
	return nil
}
