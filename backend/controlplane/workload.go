package controlplane

import (
	"context"
	"net/url"
	"strings"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/spec"
	"holdfast/backend/wire"
)

// Workload is this node's Controller, as the node's agent must know it. It holds secrets.
type Workload struct {
	wire.ControlPlaneStatus
	// Busy is set while an update or a restart is under way.
	Busy      bool
	StartedAt time.Time
	// RestoredAt is the last generation at which the database came from a backup.
	RestoredAt int64

	// The rest is about the active generation, and zero if there is none.
	Container docker.Spec
	Registry  int
	// LocalURL is where the node reaches the API, and PublicHost where the manifest says that others do.
	LocalURL   string
	PublicHost string
	// Certificate is the PEM file that the Controller serves, if the node can read it.
	Certificate []byte
	// Username and Password are the bootstrap account, if the Controller has its own accounts.
	Username string
	Password secret.Value
	// HasNoAccounts is set if it would have, but for the lack of a public URL.
	HasNoAccounts bool
}

// Workload returns this node's Controller, or nil if it has none.
func (s *Container) Workload(ctx context.Context) (*Workload, error) {
	if err := identity.Require(ctx, identity.Admin, "act for the node as an agent"); err != nil {
		return nil, err
	}
	d, seen, err := s.nodes.own(ctx)
	if fault.Is(err, fault.NotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	w := &Workload{
		ControlPlaneStatus: deployment.StatusOf(d, s.nodes.keeper.Report(seen)),
		Busy:               seen.Busy(d),
		StartedAt:          seen.StartedAt,
		RestoredAt:         seen.RestoredAt,
	}
	r := seen.Release
	if r == nil {
		return w, nil
	}
	hasCA, err := r.Spec.TLS.InspectFolder()
	if err != nil {
		hasCA = false // the status reports a folder that has gone
	}
	w.Container = deployment.ContainerOf(d.Identity(), r, d.Identity().Volumes(s.dataDir),
		spec.Setting{Layout: spec.LayoutOf(nil), HasCA: hasCA}) // only a Controller of 3.8 is told of it
	w.Registry = r.Spec.Controller.RegistryID()
	w.LocalURL = r.LocalURL()
	w.Certificate = r.Spec.TLS.Certificate()
	if public, err := url.Parse(strings.TrimSpace(r.Spec.Controller.PublicURL)); err == nil {
		w.PublicHost = public.Hostname()
	}
	auth := r.Spec.Auth
	if strings.TrimSpace(auth.Mode) == "embedded" {
		w.HasNoAccounts = w.PublicHost == ""
		w.Username = strings.TrimSpace(auth.Bootstrap.Username)
		w.Password = secret.New(strings.TrimSpace(auth.Bootstrap.Password.Reveal()))
	}
	return w, nil
}
