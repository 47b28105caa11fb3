package audit_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster/clustertest"
)

func TestAFullSpoolSaysWhatItLoses(t *testing.T) {
	const spoolSize = 10_000
	var log strings.Builder
	node := clustertest.Start(t)
	logger := slog.New(slog.NewTextHandler(&log, nil))
	trail := audit.NewTrail(node.Store, reconcile.NewQueue(logger), logger)
	local := node.Store.Local(t.Context())
	require.NoError(t, local.Exec(`WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?)
		INSERT INTO audit_spool (id, body) SELECT n, '{}' FROM numbers`, spoolSize-1).Error)
	trail.Spool(t.Context(), audit.Done, audit.Event{Action: "sign-in"})
	assert.Empty(t, log.String())
	trail.Spool(t.Context(), audit.Done, audit.Event{Action: "sign-out"})
	assert.Contains(t, log.String(), `"an audit record is lost" action=sign-out`)
	var waiting int64
	require.NoError(t, local.Table("audit_spool").Count(&waiting).Error)
	assert.EqualValues(t, spoolSize, waiting)
}
