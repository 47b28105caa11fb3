package auth

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/wire"
)

func TestATokenRevokesNoneThatMayDoMore(t *testing.T) {
	s, _, adminText := startService(t)
	as := func(text string) context.Context {
		who, err := s.Identify(t.Context(), text)
		require.NoError(t, err)
		return identity.With(t.Context(), who)
	}
	create := func(maker string, wanted NewToken) string {
		issued, err := s.CreateToken(as(maker), wanted)
		require.NoError(t, err)
		return issued.Text
	}
	forAgent := func(maker, namespace string) string {
		issued, err := s.CreateScopedToken(as(maker), identity.Namespace(namespace), namespace+"/one", NewToken{})
		require.NoError(t, err)
		return issued.Text
	}
	storage := create(adminText, NewToken{Namespaces: []string{"storage"}})
	reader := create(storage, NewToken{Role: "viewer"})
	wider := []string{
		create(adminText, NewToken{}), forAgent(adminText, "web"),
		create(adminText, NewToken{Namespaces: []string{"storage", "web"}}),
	}
	for _, token := range wider {
		for _, revoker := range []string{storage, reader} {
			_, err := s.RevokeToken(as(revoker), token)
			assert.True(t, fault.Is(err, fault.Forbidden), "%v", err)
		}
	}
	_, err := s.RevokeToken(as(reader), storage)
	assert.True(t, fault.Is(err, fault.Forbidden), "%v", err)
	for _, token := range []string{reader, forAgent(storage, "storage"), create(storage, NewToken{}), storage} {
		_, err := s.RevokeToken(as(storage), token)
		assert.NoError(t, err)
	}

	_, err = s.AddUser(as(adminText), wire.NewUser{Name: "ci", Role: "viewer", Service: true})
	require.NoError(t, err)
	beforePromotion := create(adminText, NewToken{For: "ci"})
	_, err = s.SetRole(as(adminText), "ci", "operator")
	require.NoError(t, err)
	_, err = s.RevokeToken(as(beforePromotion), create(adminText, NewToken{For: "ci"}))
	assert.True(t, fault.Is(err, fault.Forbidden), "%v", err)

	for after, want := range map[time.Duration][][]string{0: {{"storage", "web"}}, 2 * defaultTokenLifetime: nil} {
		namespaces, err := NarrowedNamespaces(s.store.Reader(t.Context()), time.Now().Add(after))
		require.NoError(t, err)
		assert.Equal(t, want, namespaces)
	}
}
