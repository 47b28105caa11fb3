package client

import (
	"context"
	"io"
	"net/http"
	"time"

	"holdfast/backend/wire"
)

// ExportAudit writes the audit records that a query selects, oldest first.
func (c *Client) ExportAudit(ctx context.Context, query wire.AuditQuery, w io.Writer) error {
	parameters := map[string]string{
		"format": query.Format, "actor": query.Actor, "action": query.Action, "object": query.Object,
		"outcome": query.Outcome, "text": query.Text, "since": timeOrEmpty(query.Since), "until": timeOrEmpty(query.Until),
	}
	return c.download(ctx, apiPath(parameters, "audit", "export"), w)
}

func timeOrEmpty(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Format(time.RFC3339Nano)
}

// VerifyAudit checks the trail's chain of hashes. Expect, if set, is the head that an earlier check gave.
func (c *Client) VerifyAudit(ctx context.Context, expect string) (*wire.AuditVerdict, error) {
	route := apiPath(map[string]string{"expect": expect}, "audit", "verify")
	return call[*wire.AuditVerdict](ctx, c, http.MethodGet, route, nil)
}
