package rest

import (
	"context"

	"holdfast/backend/core/approval"
	"holdfast/backend/wire"
)

func (s *server) addApprovals(a routes) {
	handle(a, operation("approve", "POST /approvals/{name}/approve", "Approve a request"),
		func(ctx context.Context, in *about[*wire.Consent]) (*wire.Approval, error) {
			request, err := s.Approvals.Approve(ctx, in.Name, orZero(in.Body))
			return request.Wire(), err
		})
	remark := func(verb, summary string, say func(ctx context.Context, id, comment string) (*approval.Request, error)) {
		handle(a, operation(verb, "POST /approvals/{name}/"+verb, summary),
			func(ctx context.Context, in *about[*wire.Remark]) (*wire.Approval, error) {
				request, err := say(ctx, in.Name, orZero(in.Body).Comment)
				return request.Wire(), err
			})
	}
	remark("reject", "Reject a request", s.Approvals.Reject)
	remark("withdraw", "Withdraw your own request", s.Approvals.Withdraw)
	remark("comment", "Comment on a pending request", s.Approvals.Comment)
}
