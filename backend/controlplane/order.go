package controlplane

import (
	"cmp"
	"context"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// Order is what the Controller wants of its own container. Its zero fields ask for nothing.
type Order struct {
	UUID     string `json:"uuid"`
	Image    string `json:"image,omitempty"`
	Registry int    `json:"registry,omitempty"`
	Rebuild  bool   `json:"rebuild,omitempty"`
	// Generation is the deployment's when the order was heard. A later one, which may be the order's own doing, makes
	// it void.
	Generation int64 `json:"generation"`
}

// Merge makes an order the next generation of this node's manifest.
func (s *Manifests) Merge(ctx context.Context, order Order) error {
	if err := identity.Require(ctx, identity.Admin, "act for the node as an agent"); err != nil {
		return err
	}
	if order.Image != "" && !images.IsName(order.Image) {
		return fault.New(fault.InvalidArgument, "%q is not the name of an image", order.Image)
	}
	return s.store.Update(ctx, func(tx *store.Tx) error {
		d, err := store.Get[deployment.Deployment](tx, s.nodes.node)
		if d == nil || d.UUID != order.UUID || d.Generation > order.Generation {
			return err
		}
		wanted := d.Manifest()
		controller := &wanted.Spec.Controller
		controller.Image = cmp.Or(order.Image, controller.Image)
		if order.Registry != 0 && order.Registry != controller.RegistryID() {
			controller.Registry = &order.Registry
		}
		change, err := s.stage(ctx, tx,
			edit{Node: s.nodes.node, Cause: wire.CausedByController, Manifest: wanted, Rebuild: order.Rebuild})
		switch {
		case err != nil || change.Action == catalog.Unchanged:
			return err
		case change.NeedsTwo != "":
			return fault.New(fault.Refused, "it takes two people, as %s; apply the manifest with the image %s, and --force",
				change.NeedsTwo, controller.Image)
		}
		audit.Write(ctx, tx,
			audit.Event{Action: "update", Object: change.String(), Detail: "The Controller asked for it.", Diff: change.Diff})
		return nil
	})
}
