package graph

import (
	"context"

	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/fog"
)

func (q query) Fog(ctx context.Context, node string) (*fog.Status, error) {
	return q.services.Fog.Status(ctx, node)
}

func (q query) Microservices(ctx context.Context) ([]*fog.Microservice, error) {
	return q.services.Fog.Microservices(ctx, "")
}

func (m mutation) ProvisionSystemFog(ctx context.Context, node string, wanted fog.SystemFog) (*fog.Outcome, error) {
	return m.services.Fog.ProvisionAsSystemFog(ctx, node, wanted)
}

func (m mutation) Provision(ctx context.Context, key string) (*fog.Outcome, error) {
	return m.services.Fog.Provision(ctx, secret.New(key))
}

func (m mutation) Deprovision(ctx context.Context, node string) (*fog.Outcome, error) {
	return m.services.Fog.Deprovision(ctx, node)
}

func (m mutation) ConfigureFog(ctx context.Context, set fog.Patch) (*fog.Settings, error) {
	settings, err := m.services.Fog.Configure(ctx, set)
	return &settings, err
}
