package graph

import (
	"cmp"
	"context"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/approval"
	"holdfast/graph/generated"
	"holdfast/graph/generated/model"
)

func (q query) Approvals(
	ctx context.Context, states []approval.State, subject string, first int, after *string,
) (*model.ApprovalPage, error) {
	limit, err := pageLimit(first)
	if err != nil {
		return nil, err
	}
	requests, total, err := q.services.Approvals.List(ctx, approval.Filter{
		States:  states,
		Subject: subject,
		After:   orZero(after),
		Limit:   limit,
	})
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

func (m mutation) Withdraw(ctx context.Context, id, comment string) (*approval.Request, error) {
	return m.services.Approvals.Withdraw(ctx, id, comment)
}

func (m mutation) Comment(ctx context.Context, id, text string) (*approval.Request, error) {
	return m.services.Approvals.Comment(ctx, id, text)
}

type approvalFields resolver

func (r resolver) Approval() generated.ApprovalResolver { return approvalFields(r) }

func (a approvalFields) Objection(ctx context.Context, request *approval.Request) (string, error) {
	objection, err := loadersOf(ctx).objections.Load(ctx, request)
	err = cmp.Or(err, objection)
	if err == nil || fault.Is(err, fault.Internal) {
		return "", err
	}
	return fault.Public(err).Message, nil
}

func (approvalFields) Own(ctx context.Context, request *approval.Request) (bool, error) {
	return request.IsOwn(ctx), nil
}

func (a approvalFields) Decidable(ctx context.Context, request *approval.Request) (bool, error) {
	return a.services.Approvals.MayDecide(ctx, request) == nil, nil
}
