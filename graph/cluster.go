package graph

import (
	"context"
	"time"

	"github.com/99designs/gqlgen/graphql"

	"holdfast/backend/wire"
)

func (q query) Cluster(ctx context.Context) (*wire.ClusterStatus, error) {
	return q.services.Cluster.Status(ctx)
}

func (q query) Nodes(ctx context.Context) ([]*wire.Member, error) {
	status, err := q.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	return status.Nodes, nil
}

func (q query) Doctor(ctx context.Context) (*wire.Checkup, error) {
	return q.services.Monitor.Doctor(ctx)
}

func (m mutation) InviteNode(ctx context.Context, expiresInSeconds int) (*wire.Invite, error) {
	return m.services.Cluster.Invite(ctx, time.Duration(min(expiresInSeconds, 1<<31))*time.Second)
}

func (m mutation) RemoveNode(ctx context.Context, name string) (string, error) {
	return name, m.services.Cluster.Remove(ctx, name)
}

func (m mutation) RotateClusterKey(ctx context.Context) (string, error) {
	rotation, err := m.services.Cluster.RotateKey(ctx)
	return rotation.Key, err
}

// markStale says why a node's answer may lack the latest writes.
func (c Config) markStale(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
	if !c.Cluster.HasQuorum() {
		graphql.RegisterExtension(ctx, "stale", c.Cluster.Trouble())
	}
	return next(ctx)
}
