package rest

import (
	"context"

	"holdfast/backend/approval"
)

type approveInput struct {
	Name string `path:"name"`
	Body *approval.Consent
}

// Remark is a decision's optional comment.
type Remark struct {
	Comment string `json:"comment,omitempty"`
}

type rejectInput struct {
	Name string `path:"name"`
	Body *Remark
}

func (s *server) addApprovals(a api) {
	handle(a, operation("approve", "POST /approvals/{name}/approve", "Approve a request"),
		func(ctx context.Context, in *approveInput) (*approval.Request, error) {
			return s.Approvals.Approve(ctx, in.Name, orZero(in.Body))
		})
	handle(a, operation("reject", "POST /approvals/{name}/reject", "Reject a request"),
		func(ctx context.Context, in *rejectInput) (*approval.Request, error) {
			return s.Approvals.Reject(ctx, in.Name, orZero(in.Body).Comment)
		})
}
