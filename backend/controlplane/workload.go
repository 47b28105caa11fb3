package controlplane

import (
	"cmp"
	"context"
	"net/url"
	"strings"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/engine"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// Workload is this node's Controller, as the node's agent must know it. It holds secrets.
type Workload struct {
	Status
	// Busy is set while an update or a restart is under way.
	Busy      bool
	StartedAt time.Time

	// The rest is about the active generation, and zero if there is none.
	Container engine.Spec
	Registry  int
	// LocalURL is where the node reaches the API, and PublicHost where the manifest says that others do.
	LocalURL   string
	PublicHost string
	// Certificate is the PEM file that the Controller serves, if the node can read it.
	Certificate []byte
	// Username and Password are the bootstrap account, if the Controller has its own accounts.
	Username string
	Password secret.Value
}

// Workload returns this node's Controller, or nil if it has none.
func (s *Service) Workload(ctx context.Context) (*Workload, error) {
	if err := identity.Require(ctx, identity.Admin, "act for the node as an agent"); err != nil {
		return nil, err
	}
	d, seen, err := s.own(ctx)
	if fault.Is(err, fault.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	w := &Workload{Status: statusOf(d, s.ownReport(seen)), Busy: seen.busy(d), StartedAt: seen.StartedAt}
	r := seen.Release
	if r == nil {
		return w, nil
	}
	hasCA, _ := r.Spec.TLS.inspectFolder() // the status reports a folder that has gone
	w.Container, w.Registry = containerOf(d.id(), r, d.id().volumes(s.config.DataDir), hasCA), r.Spec.Controller.registry()
	w.LocalURL, w.Certificate = r.localURL(), r.Spec.TLS.certificate()
	if public, err := url.Parse(strings.TrimSpace(r.Spec.Controller.PublicURL)); err == nil {
		w.PublicHost = public.Hostname()
	}
	if auth := r.Spec.Auth; strings.TrimSpace(auth.Mode) == "embedded" {
		w.Username, w.Password = strings.TrimSpace(auth.Bootstrap.Username), secret.New(strings.TrimSpace(auth.Bootstrap.Password.Reveal()))
	}
	return w, nil
}

// Order is what the Controller wants of its own container. Its zero fields ask for nothing.
type Order struct {
	UUID     string `json:"uuid"`
	Image    string `json:"image,omitempty"`
	Registry int    `json:"registry,omitempty"`
	Rebuild  bool   `json:"rebuild,omitempty"`
	// Generation is the deployment's when the order was heard. A later one, which may be the order's own doing, makes it void.
	Generation int64 `json:"generation"`
}

// Merge makes an order the next generation of this node's manifest.
func (s *Service) Merge(ctx context.Context, order Order) error {
	if err := identity.Require(ctx, identity.Admin, "act for the node as an agent"); err != nil {
		return err
	}
	if order.Image != "" && !images.IsName(order.Image) {
		return fault.New(fault.InvalidArgument, "%q is not the name of an image", order.Image)
	}
	return s.store.Update(ctx, func(tx *store.Tx) error {
		d, err := store.Get[deployment](tx, s.node)
		if d == nil || d.UUID != order.UUID || d.Generation > order.Generation {
			return err
		}
		wanted := d.manifest()
		controller := &wanted.Spec.Controller
		controller.Image = cmp.Or(order.Image, controller.Image)
		if order.Registry != 0 && order.Registry != controller.registry() {
			controller.Registry = &order.Registry
		}
		change, err := s.stage(ctx, tx, edit{Node: s.node, Cause: ByController, Manifest: wanted, Rebuild: order.Rebuild})
		switch {
		case err != nil || change.Action == catalog.Unchanged:
			return err
		case change.NeedsTwo != "":
			return fault.New(fault.Refused, "it takes two people, as %s; apply the manifest with the image %s, and --force", change.NeedsTwo, controller.Image)
		}
		audit.Write(ctx, tx, audit.Event{Action: "update", Object: change.String(), Detail: "The Controller asked for it.", Diff: change.Diff})
		return nil
	})
}
