package rest

import (
	"context"

	"holdfast/backend/controlplane"
)

// OnNode is the input of a route about one node's ControlPlane.
type OnNode struct {
	Node string `query:"node" doc:"The node that runs it. A cluster of one needs none."`
}

type deletePlaneInput struct {
	OnNode
	Reason string `query:"reason" doc:"For the audit trail, and for the other person if it takes two."`
}

func (s *server) addControlPlane(a api) {
	handle(a, operation("get-controlplane", "GET /controlplane", "Read a node's ControlPlane: its status and its masked manifest"),
		func(ctx context.Context, in *OnNode) (*controlplane.ControlPlane, error) {
			return s.ControlPlane.Get(ctx, in.Node)
		})
	handle(a, operation("delete-controlplane", "DELETE /controlplane", "Delete a node's ControlPlane, with its volumes"),
		func(ctx context.Context, in *deletePlaneInput) (*controlplane.Deletion, error) {
			return s.ControlPlane.Delete(ctx, in.Node, in.Reason)
		})
}
