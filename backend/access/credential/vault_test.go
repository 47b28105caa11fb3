package credential

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The lab follows the redirect of a real standby.
func TestTheVaultTokenFollowsNoUnsafeOrEndlessRedirect(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the token has left TLS")
	}))
	defer plain.Close()
	standby := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target, code := r.URL.Path, http.StatusTemporaryRedirect
		switch filepath.Base(r.URL.Path) {
		case "plain":
			target = plain.URL
		case "moved":
			code = http.StatusFound
		}
		http.Redirect(w, r, target, code)
	}))
	defer standby.Close()
	vault := &VaultClient{Address: standby.URL, TokenFile: filepath.Join(t.TempDir(), "token"), HTTP: standby.Client()}
	require.NoError(t, os.WriteFile(vault.TokenFile, []byte("hidden"), 0o600))
	for path, problem := range map[string]string{"plain": "without TLS", "loop": "each other", "moved": "302"} {
		_, err := vault.read(t.Context(), path, Fresh)
		assert.ErrorContains(t, err, problem)
	}
}
