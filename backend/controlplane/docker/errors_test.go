package docker

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnEngineThatCannotBeUsedSaysWhy(t *testing.T) {
	listen := func(t *testing.T, socket string) *net.UnixListener {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
		require.NoError(t, err)
		return listener
	}
	tests := map[string]struct {
		prepare func(t *testing.T, socket string)
		cause   Cause
		remedy  string
	}{
		"missing": {func(*testing.T, string) {}, NoSocket, "--docker-host"},
		"dead": {func(t *testing.T, socket string) {
			listener := listen(t, socket)
			listener.SetUnlinkOnClose(false)
			require.NoError(t, listener.Close())
		}, NotRunning, "systemctl start docker"},
		"broken": {func(t *testing.T, socket string) {
			server := &http.Server{
				Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
			}
			listener := listen(t, socket)
			go func() { _ = server.Serve(listener) }()
			t.Cleanup(func() { _ = server.Close() })
		}, NotAnswering, "read its log"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			dir, err := os.MkdirTemp("", "engine") // t.TempDir can be too long for a socket
			require.NoError(t, err)
			t.Cleanup(func() { _ = os.RemoveAll(dir) })
			socket := filepath.Join(dir, "docker.sock")
			test.prepare(t, socket)
			docker, err := New("unix://" + socket)
			require.NoError(t, err)

			_, err = docker.ImageID(t.Context(), "controller")

			var unavailable *UnavailableError
			require.ErrorAs(t, err, &unavailable)
			assert.Equal(t, test.cause, unavailable.Cause)
			assert.ErrorContains(t, err, socket)
			assert.ErrorContains(t, err, test.remedy)
		})
	}
}

func TestNewRefusesWhatIsNoAddress(t *testing.T) {
	for _, host := range []string{"", "docker.sock", "unix://", "ssh://host"} {
		_, err := New(host)
		assert.ErrorContains(t, err, "write it like unix://", host)
	}
}

func TestTakenPort(t *testing.T) {
	for message, want := range map[string]int{
		"Bind for 0.0.0.0:80 failed: port is already allocated":                                  80,
		"Bind for :::51121 failed: port is already allocated":                                    51121,
		"Error starting userland proxy: listen tcp4 0.0.0.0:80: bind: address already in use":    80,
		"Error starting userland proxy: listen tcp6 [::]:80: bind: address already in use":       80,
		"failed to bind host port for 0.0.0.0:80:172.18.0.2:8008/tcp: address already in use":    80,
		"failed to bind host port 0.0.0.0:51121/tcp: address already in use":                     51121,
		"Error starting userland proxy: listen tcp4 0.0.0.0:80: bind: cannot assign the address": 0,
	} {
		port, taken := takenPort(message)
		assert.Equal(t, want, port, message)
		assert.Equal(t, want != 0, taken, message)
	}
}

func TestAProgressStreamCountsOnlyWhenItEndsWell(t *testing.T) {
	read := func(stream string) error {
		return readMessages(io.NopCloser(strings.NewReader(stream)), func(message) {})
	}
	assert.NoError(t, read(`{"status":"Pulling"} {"status":"Done"}`))
	assert.EqualError(t, read(`{"status":"Pulling"} {"errorDetail":{"message":"no space left"}}`), "no space left")
	assert.ErrorContains(t, read(`{"status":"Pulling"} {"sta`), "broke off")
}
