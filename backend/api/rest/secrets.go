package rest

import (
	"context"

	"holdfast/backend/wire"
)

func (s *server) addSecrets(a routes) {
	handle(a, operation("set-secret", "PUT /secrets/{name}", "Store a secret on the node that answers, or with NAME#KEY one of its keys"),
		func(ctx context.Context, in *about[wire.SecretValue]) (*wire.Secret, error) {
			return s.Secrets.Set(ctx, in.Name, in.Body.Value)
		})
	handle(a, operation("delete-secret", "DELETE /secrets/{name}", "Remove a secret from the node that answers"),
		func(ctx context.Context, in *byName) (*wire.Secret, error) {
			return s.Secrets.Delete(ctx, in.Name)
		})
	handle(a, operation("rotate-key", "POST /keys/rotate", "Encrypt all stored secrets under a new key"),
		func(ctx context.Context, _ *struct{}) (wire.KeyRotation, error) { return s.Secrets.RotateKey(ctx) })
	handle(a, operation("test-webhook", "POST /webhooks/{name}/test", "Send a webhook a test message"),
		func(ctx context.Context, in *byName) (wire.Delivery, error) {
			return wire.Delivery{Delivered: true}, s.Webhooks.Test(ctx, in.Name)
		})
}
