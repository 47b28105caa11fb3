package graph

import (
	"context"

	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/fog"
	"holdfast/backend/wire"
)

func (q query) Fog(ctx context.Context, node string) (*wire.FogStatus, error) {
	return q.services.Fog.Status(ctx, node)
}

func (q query) Microservices(ctx context.Context) ([]*wire.Microservice, error) {
	return q.services.Fog.Microservices(ctx, "")
}

func (m mutation) ProvisionSystemFog(ctx context.Context, node string, wanted fog.SystemFog) (*wire.FogOutcome, error) {
	return m.services.Fog.ProvisionAsSystemFog(ctx, node, wanted)
}

func (m mutation) Provision(ctx context.Context, key string) (*wire.FogOutcome, error) {
	return m.services.Fog.Provision(ctx, secret.New(key))
}

func (m mutation) Deprovision(ctx context.Context, node string) (*wire.FogOutcome, error) {
	return m.services.Fog.Deprovision(ctx, node)
}

func (m mutation) ConfigureFog(ctx context.Context, set wire.FogPatch) (*wire.FogSettings, error) {
	settings, err := m.services.Fog.Configure(ctx, set)
	return &settings, err
}
