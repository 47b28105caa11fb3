package cluster

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/secret"
)

func TestCertificatesRenewThemselves(t *testing.T) {
	key := secret.NewKey()
	now := time.Now()
	own, err := newAuthority(key, membership{Cluster: "one"}, "node-1")
	require.NoError(t, err)
	own.now = func() time.Time { return now }
	trustedBy := func(key []byte, cluster string) bool {
		other, errOther := newAuthority(key, membership{Cluster: cluster}, "node-2")
		shown, errShown := own.certificate()
		require.NoError(t, errOther)
		require.NoError(t, errShown)
		_, err := shown.Leaf.Verify(x509.VerifyOptions{
			Roots:       other.settings().RootCAs,
			DNSName:     serverName,
			CurrentTime: now.Add(-2 * time.Hour),
		})
		return err == nil
	}
	for _, years := range []int{0, 1, -5} {
		now = now.AddDate(years, 0, 0)
		assert.True(t, trustedBy(key, "one"), "after %d years", years)
	}
	assert.False(t, trustedBy(key, "recovered"))
	assert.False(t, trustedBy(secret.NewKey(), "one"))
}
