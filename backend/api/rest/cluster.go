package rest

import (
	"cmp"
	"context"
	"time"

	"github.com/gin-gonic/gin"

	"holdfast/backend/wire"
)

func (s *server) addCluster(a routes) {
	handle(a, operation("cluster-status", "GET /cluster", "Read the cluster as this node sees it"),
		func(ctx context.Context, _ *struct{}) (*wire.ClusterStatus, error) { return s.Cluster.Status(ctx) })
	handle(a, operation("invite-node", "POST /cluster/invites", "Make an invite, with which one node can join"),
		func(ctx context.Context, in *with[*wire.InviteTerms]) (*wire.Invite, error) {
			return s.Cluster.Invite(ctx, cmp.Or(time.Duration(orZero(in.Body).ExpiresInSeconds)*time.Second, time.Hour))
		})
	handle(a, operation("remove-node", "DELETE /cluster/nodes/{name}", "Take a node out of the cluster for good"),
		func(ctx context.Context, in *byName) (wire.Removal, error) {
			return wire.Removal{Removed: in.Name}, s.Cluster.Remove(ctx, in.Name)
		})
}

// markStale says why a node's answer may lack the latest writes.
func (s *server) markStale(c *gin.Context) {
	if !s.Cluster.HasQuorum() {
		c.Header("Holdfast-Stale", s.Cluster.Trouble())
	}
}
