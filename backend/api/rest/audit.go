package rest

import (
	"context"
	"io"
	"time"

	"holdfast/backend/core/audit"
)

type exportInput struct {
	Format  string    `query:"format" enum:"jsonl,csv" default:"jsonl"`
	Actor   string    `query:"actor"`
	Action  string    `query:"action"`
	Object  string    `query:"object" doc:"A kind and a name, such as Subnet default/lcm."`
	Outcome string    `query:"outcome" enum:"done,refused"`
	Text    string    `query:"text" doc:"Part of the actor, address, action, object or detail."`
	Since   time.Time `query:"since"`
	Until   time.Time `query:"until"`
}

type verifyInput struct {
	Expect string `query:"expect" doc:"The head of an earlier check, as SEQ:HASH."`
}

var exportTypes = map[audit.Format]string{audit.JSONLines: "application/jsonl", audit.CSV: "text/csv; charset=utf-8"}

func (s *server) addAudit(a routes) {
	handleStream(a, operation("export-audit", "GET /audit/export", "Export the audit trail, oldest first"),
		func(ctx context.Context, in *exportInput) (download, func(io.Writer) error, error) {
			filter := audit.Filter{Actor: in.Actor, Action: in.Action, Object: in.Object, Outcome: audit.Outcome(in.Outcome), Text: in.Text, Since: in.Since, Until: in.Until}
			write, err := s.Audit.Export(ctx, filter, audit.Format(in.Format))
			return download{exportTypes[audit.Format(in.Format)], "audit." + in.Format}, write, err
		})
	handle(a, operation("verify-audit", "GET /audit/verify", "Check the audit trail's chain of hashes"),
		func(ctx context.Context, in *verifyInput) (*audit.Verdict, error) {
			return s.Audit.Verify(ctx, in.Expect)
		})
}
