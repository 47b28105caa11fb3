package client

import (
	"context"
	"net/http"

	"holdfast/backend/base/secret"
	"holdfast/backend/wire"
)

// SetSecret stores a secret, or with NAME#KEY one of its keys, on the node that answers.
func (c *Client) SetSecret(ctx context.Context, name string, value secret.Value) (wire.Secret, error) {
	body := map[string]string{"value": value.Reveal()}
	return call[wire.Secret](ctx, c, http.MethodPut, apiPath(nil, "secrets", name), body)
}

// DeleteSecret removes a secret, or one of its keys, from the node that answers.
func (c *Client) DeleteSecret(ctx context.Context, name string) (wire.Secret, error) {
	return call[wire.Secret](ctx, c, http.MethodDelete, apiPath(nil, "secrets", name), nil)
}

// RotateKey encrypts all stored secrets under a new key.
func (c *Client) RotateKey(ctx context.Context) (wire.KeyRotation, error) {
	return call[wire.KeyRotation](ctx, c, http.MethodPost, apiPath(nil, "keys", "rotate"), nil)
}

// TestWebhook sends a webhook a test message.
func (c *Client) TestWebhook(ctx context.Context, name string) (wire.Delivery, error) {
	return call[wire.Delivery](ctx, c, http.MethodPost, apiPath(nil, "webhooks", name, "test"), nil)
}
