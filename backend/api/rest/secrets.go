package rest

import (
	"context"

	"holdfast/backend/access/credential"
	"holdfast/backend/base/secret"
)

// SecretValue is a secret on its way in. No route gives one out.
type SecretValue struct {
	Value secret.Value `json:"value"`
}

// Delivery is the answer to a webhook's test.
type Delivery struct {
	Delivered bool `json:"delivered"`
}

func (s *server) addSecrets(a routes) {
	handle(a, operation("set-secret", "PUT /secrets/{name}", "Store a secret on the node that answers, or with NAME#KEY one of its keys"),
		func(ctx context.Context, in *about[SecretValue]) (*credential.Secret, error) {
			return s.Secrets.Set(ctx, in.Name, in.Body.Value)
		})
	handle(a, operation("delete-secret", "DELETE /secrets/{name}", "Remove a secret from the node that answers"),
		func(ctx context.Context, in *byName) (*credential.Secret, error) {
			return s.Secrets.Delete(ctx, in.Name)
		})
	handle(a, operation("rotate-key", "POST /keys/rotate", "Encrypt all stored secrets under a new key"),
		func(ctx context.Context, _ *struct{}) (credential.Rotation, error) { return s.Secrets.RotateKey(ctx) })
	handle(a, operation("test-webhook", "POST /webhooks/{name}/test", "Send a webhook a test message"),
		func(ctx context.Context, in *byName) (Delivery, error) {
			return Delivery{true}, s.Webhooks.Test(ctx, in.Name)
		})
}
