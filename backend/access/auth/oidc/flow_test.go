package oidc

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
)

func TestEachProviderIsAskedForARefreshTokenInItsOwnWay(t *testing.T) {
	const scope = "scope=openid+profile+email"
	for issuer, c := range map[string]struct {
		known discovery
		query string
	}{
		"standard":   {discovery{Scopes: []string{"offline_access"}}, "prompt=consent&" + scope + "+offline_access"},
		"entra":      {discovery{Scopes: []string{"offline_access"}, GraphHost: "g"}, scope + "+offline_access"},
		googleIssuer: {discovery{}, "access_type=offline&prompt=consent&" + scope},
		"plain":      {discovery{}, scope},
	} {
		p := New(Config{Issuer: issuer})
		client := oauth2.Config{Scopes: p.scopeSets(&c.known)[0]}
		page, err := url.Parse(client.AuthCodeURL("", p.offlineOptions(&c.known, client.Scopes)...))
		require.NoError(t, err)
		query := page.Query()
		query.Del("client_id")
		query.Del("response_type")
		assert.Equal(t, c.query, query.Encode(), issuer)
	}
}
