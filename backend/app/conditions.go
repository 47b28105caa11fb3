package app

import (
	"context"
	"slices"
	"strings"

	"holdfast/backend/access/webhook"
	"holdfast/backend/api"
	"holdfast/backend/core/approval"
	"holdfast/backend/wire"
)

// conditions says, for each sort of alert that has an end, whether the trouble lasts.
func conditions(s *api.Services) []webhook.Condition {
	return []webhook.Condition{
		{Kind: "AvailabilityPlan", Lasts: func(ctx context.Context, id string) (bool, error) {
			plan, err := s.Failover.Plans.Get(ctx, id)
			return err == nil && plan.IsUnsettled(), err
		}},
		{Kind: "Controller", Lasts: func(ctx context.Context, id string) (bool, error) {
			controller, err := s.Failover.Controllers.Get(ctx, id)
			return err == nil && controller.State == wire.ControllerFailing, err
		}},
		{Kind: "Node", Actions: []string{"load-config"}, Lasts: func(ctx context.Context, name string) (bool, error) {
			concerns, err := s.Failover.Attention.List(ctx)
			return slices.ContainsFunc(concerns, func(c *wire.Concern) bool { return c.Kind == "Node" && c.Name == name }), err
		}},
		{Kind: "IpamHost", Actions: []string{"revert-netplan"}, Lasts: func(ctx context.Context, id string) (bool, error) {
			namespace, name, _ := strings.Cut(id, "/")
			host, err := s.IPAM.Hosts.Get(ctx, namespace, name)
			return err == nil && host.Agent != nil && host.Agent.Reverted != "", err
		}},
		{Kind: "Rollout", Lasts: func(ctx context.Context, id string) (bool, error) {
			rollout, err := s.IPAM.Rollouts.Get(ctx, id)
			return err == nil && rollout.State == wire.RolloutStopped, err
		}},
		{Kind: "Approval", Lasts: func(ctx context.Context, id string) (bool, error) {
			request, err := s.Approvals.Get(ctx, id)
			return err == nil && request.State == approval.Pending, err
		}},
	}
}
