package client

import (
	"context"
	"net/http"

	"holdfast/backend/wire"
)

// Approval returns one request for approval.
func (c *Client) Approval(ctx context.Context, id string) (wire.Approval, error) {
	return call[wire.Approval](ctx, c, http.MethodGet, apiPath(nil, "approvals", id), nil)
}

// Approve gives the caller's approval.
func (c *Client) Approve(ctx context.Context, id string, consent wire.Consent) (wire.Approval, error) {
	return call[wire.Approval](ctx, c, http.MethodPost, apiPath(nil, "approvals", id, "approve"), consent)
}

// Reject closes a request without taking its step.
func (c *Client) Reject(ctx context.Context, id, comment string) (wire.Approval, error) {
	route := apiPath(nil, "approvals", id, "reject")
	return call[wire.Approval](ctx, c, http.MethodPost, route, wire.Remark{Comment: comment})
}

// Withdraw closes the caller's own request.
func (c *Client) Withdraw(ctx context.Context, id, comment string) (wire.Approval, error) {
	route := apiPath(nil, "approvals", id, "withdraw")
	return call[wire.Approval](ctx, c, http.MethodPost, route, wire.Remark{Comment: comment})
}

// Comment adds a comment to a pending request.
func (c *Client) Comment(ctx context.Context, id, comment string) (wire.Approval, error) {
	route := apiPath(nil, "approvals", id, "comment")
	return call[wire.Approval](ctx, c, http.MethodPost, route, wire.Remark{Comment: comment})
}
