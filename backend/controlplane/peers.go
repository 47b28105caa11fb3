package controlplane

import (
	"context"
	"fmt"
	"time"

	"holdfast/backend/core/cluster"
)

// Only its own node sees a container. The others ask it.
const (
	reportMethod  = "controlplane-report"
	lookMethod    = "controlplane-look"
	logMethod     = "controlplane-log"
	restartMethod = "controlplane-restart"

	reportTimeout = 2 * time.Second
)

// report is what a node says of its deployment. Its JSON holds no secret.
type report struct {
	Seen        observation
	Ports       HostPorts
	PullPercent int
	Provisioned bool
	// Silence is set, and the rest blank, if the node does not answer.
	Silence string `json:"-"`
}

func (s *Service) answerPeers() {
	nodes := s.config.Cluster
	cluster.HandleForwarded(nodes, logMethod, s.logLines)
	cluster.HandleForwarded(nodes, restartMethod, s.restart)
	cluster.Handle(nodes, reportMethod, func(ctx context.Context, _ string, uuid string) (report, error) {
		return s.reportHere(ctx, &deployment{UUID: uuid, Created: time.Now()})
	})
	cluster.Handle(nodes, lookMethod, func(ctx context.Context, _ string, _ any) (any, error) {
		err := nodes.CatchUp(ctx)
		s.lookAgain(ctx)
		return nil, err
	})
}

func (s *Service) ownReport(seen observation) report {
	return report{Seen: seen, Ports: s.config.Ports, PullPercent: int(s.reconciler.pullPercent.Load())}
}

func (s *Service) reportHere(ctx context.Context, d *deployment) (report, error) {
	seen, err := s.observed(ctx, d)
	if err != nil {
		return report{}, err
	}
	agent, err := s.config.Agent(ctx)
	told := s.ownReport(seen)
	told.Provisioned = agent.Provisioned
	return told, err
}

func (s *Service) reportOn(ctx context.Context, d *deployment) (report, error) {
	if d.ID == s.node {
		return s.reportHere(ctx, d)
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	told, err := cluster.Ask[report](ctx, s.config.Cluster, d.ID, reportMethod, d.UUID)
	if err != nil {
		told = report{Seen: observation{StateSince: d.Created}, Silence: fmt.Sprintf("node %s does not answer", d.ID)}
	}
	return told, nil
}

// awaitPass is lookAgain for any node, after which this one has heard what that one wrote. It is only a courtesy, and so cannot fail.
func (s *Service) awaitPass(ctx context.Context, node string) {
	if node == s.node {
		s.lookAgain(ctx)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, longestLook+reportTimeout)
	defer cancel()
	if _, err := cluster.Ask[any](ctx, s.config.Cluster, node, lookMethod, nil); err == nil {
		_ = s.config.Cluster.CatchUp(ctx)
	}
}
