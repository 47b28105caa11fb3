package graph

import (
	"context"
	"time"

	"github.com/99designs/gqlgen/graphql"

	"holdfast/backend/core/cluster"
	"holdfast/backend/ops/monitor"
)

func (q query) Cluster(ctx context.Context) (*cluster.Status, error) {
	return q.services.Cluster.Status(ctx)
}

func (q query) Nodes(ctx context.Context) ([]*cluster.Member, error) {
	status, err := q.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	return status.Nodes, nil
}

func (q query) Doctor(ctx context.Context) (*monitor.Checkup, error) {
	return q.services.Monitor.Doctor(ctx)
}

func (m mutation) InviteNode(ctx context.Context, expiresInSeconds int) (*cluster.Invite, error) {
	return m.services.Cluster.Invite(ctx, time.Duration(min(expiresInSeconds, 1<<31))*time.Second)
}

func (m mutation) RemoveNode(ctx context.Context, name string) (string, error) {
	return name, m.services.Cluster.Remove(ctx, name)
}

// markStale says why a node's answer may lack the latest writes.
func (c Config) markStale(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
	if !c.Cluster.HasQuorum() {
		graphql.RegisterExtension(ctx, "stale", c.Cluster.Trouble())
	}
	return next(ctx)
}
