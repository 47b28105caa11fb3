package client

import (
	"context"
	"io"
	"net/http"

	"holdfast/backend/wire"
)

// Cluster returns the cluster as the node sees it.
func (c *Client) Cluster(ctx context.Context) (wire.ClusterStatus, error) {
	return call[wire.ClusterStatus](ctx, c, http.MethodGet, apiPath(nil, "cluster"), nil)
}

// InviteNode makes an invite, with which one node can join.
func (c *Client) InviteNode(ctx context.Context, terms wire.InviteTerms) (wire.Invite, error) {
	return call[wire.Invite](ctx, c, http.MethodPost, apiPath(nil, "cluster", "invites"), terms)
}

// RemoveNode takes a node out of the cluster for good.
func (c *Client) RemoveNode(ctx context.Context, name string) (wire.Removal, error) {
	return call[wire.Removal](ctx, c, http.MethodDelete, apiPath(nil, "cluster", "nodes", name), nil)
}

// RotateClusterKey changes the cluster key and the data key, and drops the old ones.
func (c *Client) RotateClusterKey(ctx context.Context) (wire.KeyRotation, error) {
	return call[wire.KeyRotation](ctx, c, http.MethodPost, apiPath(nil, "cluster", "rotate-key"), nil)
}

// Doctor checks the node that answers.
func (c *Client) Doctor(ctx context.Context) (wire.Checkup, error) {
	return call[wire.Checkup](ctx, c, http.MethodGet, apiPath(nil, "doctor"), nil)
}

// Backup writes an encrypted backup of the node that answers.
func (c *Client) Backup(ctx context.Context, terms wire.BackupTerms, w io.Writer) error {
	body := map[string]any{"passphrase": terms.Passphrase.Reveal(), "withoutVolumes": terms.WithoutVolumes}
	return c.downloadAnswer(ctx, apiPath(nil, "backup"), body, w)
}
