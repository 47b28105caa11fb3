package cluster

import (
	"context"

	"holdfast/backend/identity"
	"holdfast/backend/store"
)

// Member is a node as the API shows it.
type Member struct {
	Name    string `json:"name"`
	Site    string `json:"site"`
	Version string `json:"version"`
	Leader  bool   `json:"leader"`
	// Self marks the node that answered.
	Self bool `json:"self"`
}

// Members lists the cluster's nodes, by name.
func (c *Cluster) Members(ctx context.Context) ([]*Member, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the cluster's nodes"); err != nil {
		return nil, err
	}
	nodes, err := store.Select[Node](c.store.Reader(ctx), nil)
	members := make([]*Member, len(nodes))
	for i, node := range nodes {
		members[i] = &Member{
			Name: node.ID, Site: node.Site, Version: node.Build,
			Leader: node.ID == c.Leader(), Self: node.ID == c.Name(),
		}
	}
	return members, err
}

// Ready reports whether this node can take writes.
func (c *Cluster) Ready() bool { return c.Leader() != "" && c.store.Err() == nil }
