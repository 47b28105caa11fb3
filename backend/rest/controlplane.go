package rest

import (
	"context"

	"holdfast/backend/controlplane"
)

// OnNode is the input of a route about one node's ControlPlane.
type OnNode struct {
	Node string `query:"node" doc:"The node that runs it. A cluster of one needs none."`
}

// Deletion is the answer to a delete.
type Deletion struct {
	// Remaining is the ControlPlane, if its node has not removed all of it yet.
	Remaining *controlplane.ControlPlane `json:"remaining,omitempty"`
}

func (s *server) addControlPlane(a api) {
	handle(a, operation("get-controlplane", "GET /controlplane", "Read a node's ControlPlane: its status and its masked manifest"),
		func(ctx context.Context, in *OnNode) (*controlplane.ControlPlane, error) {
			return s.ControlPlane.Get(ctx, in.Node)
		})
	handle(a, operation("delete-controlplane", "DELETE /controlplane", "Delete a node's ControlPlane, with its volumes"),
		func(ctx context.Context, in *OnNode) (Deletion, error) {
			remaining, err := s.ControlPlane.Delete(ctx, in.Node)
			return Deletion{remaining}, err
		})
}
