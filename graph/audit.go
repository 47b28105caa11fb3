package graph

import (
	"cmp"
	"context"
	"strconv"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/audit"
	"holdfast/backend/wire"
	"holdfast/graph/generated/model"
)

func (q query) AuditRecords(
	ctx context.Context, input *model.AuditFilter, first int, after *string,
) (*model.AuditRecordPage, error) {
	in := orZero(input)
	filter := audit.Filter{
		Actor: orZero(in.Actor), Action: orZero(in.Action), Object: orZero(in.Object), Outcome: orZero(in.Outcome),
		Text: orZero(in.Text), Since: orZero(in.Since), Until: orZero(in.Until),
	}
	limit, err := pageLimit(first)
	if err != nil {
		return nil, err
	}
	before, err := strconv.ParseUint(cmp.Or(orZero(after), "0"), 10, 63)
	if err != nil {
		return nil, fault.New(fault.InvalidArgument, "after must be the endCursor of an earlier page")
	}
	records, err := q.services.Audit.List(ctx, filter, before, limit)
	nodes, info := pageOf(records, first, func(r *audit.Record) string { return strconv.FormatUint(r.Seq, 10) })
	return &model.AuditRecordPage{Nodes: nodes, PageInfo: info}, err
}

func (q query) VerifyAudit(ctx context.Context, expect string) (*wire.AuditVerdict, error) {
	return q.services.Audit.Verify(ctx, expect)
}
