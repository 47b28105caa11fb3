package controlplane

import (
	"context"
	"time"

	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/core/cluster"
)

// Only its own node sees a container. The others ask it.
const (
	reportMethod    = "controlplane-report"
	lookMethod      = "controlplane-look"
	logMethod       = "controlplane-log"
	restartMethod   = "controlplane-restart"
	preflightMethod = "controlplane-preflight"

	reportTimeout = 2 * time.Second
)

func (s *Service) answerPeers() {
	peers := s.nodes.cluster
	cluster.HandleForwarded(peers, logMethod, s.Container.logLines)
	cluster.HandleForwarded(peers, restartMethod, s.restart)
	cluster.Handle(peers, preflightMethod, s.answerPreflight)
	cluster.Handle(peers, reportMethod, func(ctx context.Context, _ string, uuid string) (deployment.Report, error) {
		return s.nodes.reportHere(ctx, &deployment.Deployment{UUID: uuid, Created: time.Now()})
	})
	cluster.Handle(peers, lookMethod, func(ctx context.Context, _ string, _ any) (any, error) {
		err := peers.CatchUp(ctx)
		s.nodes.keeper.LookAgain(ctx)
		return nil, err
	})
}
