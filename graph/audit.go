package graph

import (
	"context"
	"strconv"

	"holdfast/backend/audit"
	"holdfast/backend/fault"
	"holdfast/graph/generated/model"
)

func (q query) AuditRecords(ctx context.Context, input *model.AuditFilter, first int, after *string) (*model.AuditRecordPage, error) {
	in := orZero(input)
	filter := audit.Filter{Actor: orZero(in.Actor), Action: orZero(in.Action), Object: orZero(in.Object), Outcome: orZero(in.Outcome)}
	var err error
	if filter.Limit, err = pageLimit(first); err != nil {
		return nil, err
	}
	if after != nil {
		if filter.Before, err = strconv.ParseUint(*after, 10, 63); err != nil {
			return nil, fault.New(fault.InvalidArgument, "after must be the endCursor of an earlier page")
		}
	}
	records, err := q.services.Audit.List(ctx, filter)
	nodes, info := pageOf(records, first, func(r *audit.Record) string { return strconv.FormatUint(r.Seq, 10) })
	return &model.AuditRecordPage{Nodes: nodes, PageInfo: info}, err
}
