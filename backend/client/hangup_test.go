package client

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACallerThatHangsUpResumesItsSessionOnANewConnection(t *testing.T) {
	node := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `[%q, "%s resumed=%t"]`, r.RemoteAddr, r.Proto, r.TLS.DidResume)
	}))
	node.EnableHTTP2 = true
	node.StartTLS()
	defer node.Close()
	authority := filepath.Join(t.TempDir(), "ca.crt")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: node.Certificate().Raw})
	require.NoError(t, os.WriteFile(authority, certificate, 0o600))
	client, err := Target{URL: node.URL, CAFile: authority}.Client()
	require.NoError(t, err)

	client.ExpectHangups()
	first, err := call[[]string](t.Context(), client, http.MethodGet, "/", nil)
	require.NoError(t, err)
	client.Hangup()
	second, err := call[[]string](t.Context(), client, http.MethodGet, "/", nil)
	require.NoError(t, err)
	assert.NotEqual(t, first[0], second[0])
	assert.Equal(t, []string{"HTTP/1.1 resumed=false", "HTTP/1.1 resumed=true"}, []string{first[1], second[1]})
}
