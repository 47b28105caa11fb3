package graph

import (
	"context"

	"holdfast/backend/approval"
	"holdfast/graph/generated/model"
)

func (q query) Approvals(ctx context.Context, states []approval.State, first int, after *string) (*model.ApprovalPage, error) {
	limit, err := pageLimit(first)
	if err != nil {
		return nil, err
	}
	requests, total, err := q.services.Approvals.List(ctx, approval.Filter{States: states, After: orZero(after), Limit: limit})
	nodes, info := pageOf(requests, first, func(r *approval.Request) string { return r.ID })
	return &model.ApprovalPage{Nodes: nodes, TotalCount: int(total), PageInfo: info}, err
}

func (q query) Approval(ctx context.Context, id string) (*approval.Request, error) {
	return orNull(q.services.Approvals.Get(ctx, id))
}

func (m mutation) Approve(ctx context.Context, id string, acceptRisk bool, comment string) (*approval.Request, error) {
	return m.services.Approvals.Approve(ctx, id, approval.Consent{AcceptRisk: acceptRisk, Comment: comment})
}

func (m mutation) Reject(ctx context.Context, id, comment string) (*approval.Request, error) {
	return m.services.Approvals.Reject(ctx, id, comment)
}
