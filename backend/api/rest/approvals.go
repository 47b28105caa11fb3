package rest

import (
	"context"

	"holdfast/backend/core/approval"
)

// Remark is a comment. With a decision it is optional.
type Remark struct {
	Comment string `json:"comment,omitempty"`
}

func (s *server) addApprovals(a routes) {
	handle(a, operation("approve", "POST /approvals/{name}/approve", "Approve a request"),
		func(ctx context.Context, in *about[*approval.Consent]) (*approval.Request, error) {
			return s.Approvals.Approve(ctx, in.Name, orZero(in.Body))
		})
	remark := func(verb, summary string, say func(ctx context.Context, id, comment string) (*approval.Request, error)) {
		handle(a, operation(verb, "POST /approvals/{name}/"+verb, summary), func(ctx context.Context, in *about[*Remark]) (*approval.Request, error) {
			return say(ctx, in.Name, orZero(in.Body).Comment)
		})
	}
	remark("reject", "Reject a request", s.Approvals.Reject)
	remark("withdraw", "Withdraw your own request", s.Approvals.Withdraw)
	remark("comment", "Comment on a pending request", s.Approvals.Comment)
}
