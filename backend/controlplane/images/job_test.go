package images

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster/clustertest"
	"holdfast/backend/wire"
)

func TestJobsAreBoundedWhetherOrNotTheyEnd(t *testing.T) {
	node := clustertest.Start(t)
	logger := slog.New(slog.DiscardHandler)
	ctx := identity.With(t.Context(), identity.System)
	idle := reconcile.NewQueue(logger)
	s := New(Config{Store: node.Store, Trail: audit.NewTrail(node.Store, idle, logger)}, idle)
	for range 2 {
		for range jobsKept {
			_, err := s.StartPull(ctx, "controller", 0, "")
			require.NoError(t, err)
		}
		_, err := s.StartPull(ctx, "controller", 0, "")
		require.ErrorContains(t, err, "let some end first")
		ended := node.Store.Local(ctx).Exec("UPDATE image_jobs SET status = ?", wire.JobFailed)
		require.NoError(t, ended.Error)
		assert.EqualValues(t, jobsKept, ended.RowsAffected)
	}
}
