package graph

import (
	"context"

	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

func (q query) Postgresql(ctx context.Context, id string) (*wire.DatabaseStatus, error) {
	return q.services.Failover.Databases.Servers.Status(ctx, id)
}

func (m mutation) ProtectPostgreSQL(
	ctx context.Context, id string, input wire.ProtectRequest,
) (*wire.Protection, error) {
	return m.services.Failover.Databases.Protector.Protect(ctx, id, input)
}

func (m mutation) RestartPostgreSQL(ctx context.Context, id, requestID string) (*wire.PlanOperation, error) {
	return m.services.Failover.Databases.Servers.Restart(ctx, id, requestID)
}

func (m mutation) RebuildStandby(ctx context.Context, id, site, requestID string) (*wire.PlanOperation, error) {
	return m.services.Failover.Operations.Start(ctx, id, engine.Command{Kind: engine.Rebuild, Site: site}, requestID)
}
