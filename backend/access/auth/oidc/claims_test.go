package oidc

import (
	"encoding/json"
	"testing"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/identity"
)

func TestAnyClaimCanGiveTheRole(t *testing.T) {
	for _, c := range []struct{ claim, values, name, role string }{
		{"groups", `{"groups": ["see", "run"], "email": "a@example.com"}`, "a@example.com", "operator"},
		{"groups", `{"groups": "see", "preferred_username": "admin"}`, "oidc:admin", "viewer"},
		{"groups", `{"groups": ["See", "run ", "running"], "email": "admin"}`, "oidc:42", ""},
		{"groups", `{"roles": ["run"]}`, "oidc:42", ""},
		{"realm_access.roles", `{"realm_access": {"roles": ["run"]}}`, "oidc:42", "operator"},
		{"https://example.com/a.b", `{"https://example.com/a": {"b": {"run": {}, "true": false}}}`, "oidc:42", "operator"},
		{"is_root", `{"is_root": true}`, "oidc:42", "admin"},
		{"scope", `{"scope": "openid see"}`, "oidc:42", "viewer"},
		{"email", `{"email": "root@example.com", "email_verified": true}`, "root@example.com", "admin"},
		{"email", `{"email": "root@example.com", "email_verified": false}`, "oidc:42", ""},
	} {
		var values map[string]any
		require.NoError(t, json.Unmarshal([]byte(c.values), &values))
		roles := map[identity.Role][]string{
			identity.Viewer:   {"see"},
			identity.Operator: {"run"},
			identity.Admin:    {"true", "root@example.com"},
		}
		claims := New(Config{RoleClaim: c.claim, Roles: roles}).claimsOf(&gooidc.IDToken{Subject: "42"}, values)
		assert.Equal(t, []string{c.name, c.role}, []string{claims.Name, string(claims.Role)}, c.values)
	}
}
