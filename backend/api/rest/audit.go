package rest

import (
	"context"
	"io"

	"holdfast/backend/core/audit"
	"holdfast/backend/wire"
)

type verifyInput struct {
	Expect string `query:"expect" doc:"The head of an earlier check, as SEQ:HASH."`
}

var exportTypes = map[audit.Format]string{audit.JSONLines: "application/jsonl", audit.CSV: "text/csv; charset=utf-8"}

func (s *server) addAudit(a routes) {
	handleStream(a, operation("export-audit", "GET /audit/export", "Export the audit trail, oldest first"),
		func(ctx context.Context, in *wire.AuditQuery) (download, func(io.Writer) error, error) {
			filter := audit.Filter{
				Actor:   in.Actor,
				Action:  in.Action,
				Object:  in.Object,
				Outcome: audit.Outcome(in.Outcome),
				Text:    in.Text,
				Since:   in.Since,
				Until:   in.Until,
			}
			write, err := s.Audit.Export(ctx, filter, audit.Format(in.Format))
			return download{exportTypes[audit.Format(in.Format)], "audit." + in.Format}, write, err
		})
	handle(a, operation("verify-audit", "GET /audit/verify", "Check the audit trail's chain of hashes"),
		func(ctx context.Context, in *verifyInput) (*wire.AuditVerdict, error) {
			return s.Audit.Verify(ctx, in.Expect)
		})
}
