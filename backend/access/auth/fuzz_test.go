package auth

import (
	"testing"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"

	"github.com/stretchr/testify/require"
)

// FuzzIdentify splices text into a real token and a real cookie. Only one that is whole names anybody.
func FuzzIdentify(f *testing.F) {
	s, ctx, token := startService(f)
	session, err := s.SignInWithToken(ctx, token)
	require.NoError(f, err)
	forLinks := sessionPrefix + s.sign("link", proofOf(identity.From(ctx)))
	for which := range uint8(3) {
		f.Add(which, uint16(0), uint16(0), "")
		f.Add(which, uint16(9), uint16(0), "\n")
		f.Add(which, uint16(4), uint16(999), "e30.")
		f.Add(which, uint16(999), uint16(0), ".a.b")
	}
	f.Fuzz(func(t *testing.T, which uint8, at, cut uint16, spliced string) {
		whole := []string{token, session.Token, forLinks}[which%3]
		text := whole[:min(int(at), len(whole))] + spliced + whole[min(int(at)+int(cut), len(whole)):]
		who, err := s.Identify(t.Context(), text)
		if text == token || text == session.Token {
			require.NoError(t, err)
			require.Equal(t, adminAccount, who.Name)
		} else {
			require.True(t, fault.Is(err, fault.Unauthorized), err)
			require.Zero(t, who)
		}
	})
}
