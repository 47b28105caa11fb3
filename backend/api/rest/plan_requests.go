package rest

import (
	"context"

	"holdfast/backend/wire"
)

// addPlanRequests has the routes that answer with an approval request. It has taken effect if it is approved.
func (s *server) addPlanRequests(a routes) {
	handle(a, operation("plan-attest", "POST /plans/{name}/attest", "Attest that a fence's target is off"),
		func(ctx context.Context, in *about[wire.Attestation]) (*wire.Approval, error) {
			request, err := s.Failover.Requests.Attest(ctx, in.Name, in.Body)
			return request.Wire(), err
		})
	handle(a, operation("plan-override", "POST /plans/{name}/override",
		"Accept a loss of data for the failover that waits"),
		func(ctx context.Context, in *about[wire.Override]) (*wire.Approval, error) {
			request, err := s.Failover.Requests.Override(ctx, in.Name, in.Body)
			return request.Wire(), err
		})
	handle(a, operation("plan-retire", "POST /plans/{name}/retire", "Write off a site that is gone for good"),
		func(ctx context.Context, in *about[wire.Retirement]) (*wire.Approval, error) {
			request, err := s.Failover.Requests.Retire(ctx, in.Name, in.Body)
			return request.Wire(), err
		})
}
