package auth

import (
	"context"
	"log/slog"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster/clustertest"
	"holdfast/backend/core/store"
)

// startService returns a service whose queue does not run, with the admin's context and token.
func startService(t testing.TB) (*Service, context.Context, string) {
	node := clustertest.Start(t)
	logger := slog.New(slog.DiscardHandler)
	queue := reconcile.NewQueue(logger)
	s := NewService(Config{Store: node.Store, Trail: audit.NewTrail(node.Store, queue, logger), Queue: queue})
	admin, err := s.ReadAdminToken(t.Context(), filepath.Join(node.Dir, "admin.token"), "node-1")
	require.NoError(t, err)
	require.NoError(t, s.RegisterAdminToken(t.Context(), admin))
	return s, identity.With(t.Context(), admin.Identity()), admin.text
}

func (s *Service) countLocal(t *testing.T, table string) (rows int64) {
	require.NoError(t, s.store.Local(t.Context()).Table(table).Count(&rows).Error)
	return rows
}

const numbers = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?) "

func TestAScopesExpiredTokensMakeRoomUntilItIsFull(t *testing.T) {
	s, ctx, _ := startService(t)
	require.NoError(t, s.store.Update(ctx, func(tx *store.Tx) error {
		for n := range mostTokens {
			token := newToken(strconv.Itoa(n), "old", tx.Now)
			token.Scope = "leases"
			if n == 0 {
				token.Expires = new(tx.Now.Add(-time.Hour))
			}
			tx.Put(token)
		}
		return nil
	}))
	_, err := s.CreateScopedToken(ctx, identity.Everything, "leases", NewToken{})
	require.NoError(t, err)
	_, err = s.CreateScopedToken(ctx, identity.Everything, "leases", NewToken{})
	require.ErrorContains(t, err, "200 tokens for leases, which is the most")
	_, err = s.CreateScopedToken(ctx, identity.Everything, "another", NewToken{})
	assert.NoError(t, err)
}

func TestANewSignInLinkTakesThePlaceOfTheOldest(t *testing.T) {
	s, ctx, _ := startService(t)
	require.NoError(t, s.store.Local(ctx).Exec(numbers+"INSERT INTO sign_in_links SELECT n, '', ? FROM numbers", mostLinks,
		time.Now().UTC().Add(time.Minute)).Error)
	earlier, errEarlier := s.NewLinkCode(ctx)
	_, err := s.NewLinkCode(ctx)
	require.NoError(t, errEarlier)
	require.NoError(t, err)
	assert.EqualValues(t, mostLinks, s.countLocal(t, "sign_in_links"))
	_, err = s.SignInWithLink(ctx, earlier)
	assert.NoError(t, err)
}

func TestSignOutsThatWaitedGoInSmallEntriesUnlessTheyHaveLapsed(t *testing.T) {
	s, ctx, _ := startService(t)
	for name, left := range map[string]time.Duration{"lapsed": -time.Hour, "live": time.Hour} {
		require.NoError(t, s.store.Local(ctx).Exec(numbers+"INSERT INTO sign_outs SELECT ? || n, ? FROM numbers",
			signOutsPerEntry+1, name, time.Now().UTC().Add(left)).Error)
	}
	for _, waiting := range []int64{1, 0} {
		_, err := s.flushSignOuts(ctx)
		require.NoError(t, err)
		assert.Equal(t, waiting, s.countLocal(t, "sign_outs"))
	}
	revoked, err := store.Select[revokedSession](s.store.Reader(ctx), nil)
	require.NoError(t, err)
	assert.Len(t, revoked, signOutsPerEntry+1)
}
