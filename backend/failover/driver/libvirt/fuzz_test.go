package libvirt

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzURI checks that a URI which is taken names a host exactly if it is not a socket's.
func FuzzURI(f *testing.F) {
	for _, seed := range []string{"qemu:///system", "qemu+ssh://[::1]:22/system?socket=/run/a", "qemu://u@h/#x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		to, err := parseURI(text)
		if err == nil {
			require.Equal(t, to.transport == overSocket, to.host == "")
			require.NotEmpty(t, to.sockets)
		}
	})
}
