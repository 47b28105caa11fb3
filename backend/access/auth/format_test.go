package auth

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/access/auth/oidc"
	"holdfast/backend/access/team"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// loneLog applies each entry at once. Unlike a cluster, it leaves the format as it is.
type loneLog struct{ *store.Store }

func (l loneLog) Commit(_ context.Context, entry []byte) error { return l.Apply(l.Applied()+1, entry) }
func (loneLog) CatchUp(context.Context) error                  { return nil }

func TestAtFormat1TeamsAreRefusedAndAllElseWorks(t *testing.T) {
	logger, dir := slog.New(slog.DiscardHandler), t.TempDir()
	st, err := store.Open(t.Context(), dir, logger)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, st.Close()) })
	st.Attach(loneLog{st})
	require.NoError(t, st.SetClusterKey(secret.NewKey()))
	require.NoError(t, st.RaiseFormat(t.Context(), 1))
	require.NoError(t, st.EnsureKeys(t.Context()))
	queue := reconcile.NewQueue(logger)
	s := NewService(Config{Store: st, Trail: audit.NewTrail(st, queue, logger), Queue: queue})
	admin, err := s.ReadAdminToken(t.Context(), filepath.Join(dir, "admin.token"), "node-1")
	require.NoError(t, err)
	require.NoError(t, s.RegisterAdminToken(t.Context(), admin))
	as := func(text string) context.Context {
		who, err := s.Identify(t.Context(), text)
		require.NoError(t, err)
		return identity.With(t.Context(), who)
	}
	ctx := as(admin.text)
	objects := catalog.New(st, approval.NewService(approval.Config{Store: st}))
	objects.Register(team.NewService(st).Kinds())
	bind := func() error {
		const binding = "{apiVersion: holdfast/v1, kind: RoleBinding, metadata: {name: a}, " +
			"spec: {role: operator, groups: [storage], namespaces: [storage]}}"
		_, err := objects.Apply(ctx, []manifest.File{{Name: "a.yaml", Content: []byte(binding)}}, catalog.Options{})
		return err
	}
	narrowed := NewToken{Namespaces: []string{"storage"}}

	require.ErrorContains(t, bind(), "finish the upgrade first")
	_, err = s.CreateToken(ctx, narrowed)
	require.ErrorContains(t, err, "finish the upgrade first")
	bindings, err := objects.List(ctx, catalog.Query{Ref: catalog.Ref{Kind: "RoleBinding"}})
	require.NoError(t, err)
	assert.Empty(t, bindings)
	_, err = NarrowedNamespaces(st.Reader(ctx), time.Now())
	require.NoError(t, err)

	claims := &oidc.Claims{
		Subject: "a", Name: "a@example.com", Role: identity.Viewer, Groups: []string{"storage"}, Refresh: secret.New("r"),
	}
	signIn := func() context.Context {
		p, err := s.admit(t.Context(), claims, true)
		require.NoError(t, err)
		session, err := s.signIn(t.Context(), p, "at the provider")
		require.NoError(t, err)
		return as(session.Token)
	}
	person := signIn()
	now, err := Current(st.Reader(ctx), identity.From(person))
	require.NoError(t, err)
	assert.Equal(t, identity.Viewer, now.Role)
	own, err := s.CreateToken(person, NewToken{})
	require.NoError(t, err)
	scoped, err := s.CreateScopedToken(ctx, identity.Everything, "leases", NewToken{})
	require.NoError(t, err)
	for text, revoker := range map[string]context.Context{own.Text: as(own.Text), scoped.Text: ctx} {
		_, err = s.RevokeToken(revoker, text)
		require.NoError(t, err)
	}

	require.NoError(t, st.RaiseFormat(ctx, team.Format))
	require.NoError(t, bind())
	_, err = s.CreateToken(ctx, narrowed)
	require.NoError(t, err)
	assert.True(t, identity.From(signIn()).Operates(identity.Namespace("storage")))
}
