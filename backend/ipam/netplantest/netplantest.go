// Package netplantest lets tests ask the real netplan about a file.
package netplantest

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

const generator = "/usr/libexec/netplan/generate"

// Generate gives content to the real netplan, which touches no interface.
func Generate(t *testing.T, content string) error {
	require.FileExists(t, generator, "install the package netplan.io")
	root := t.TempDir()
	require.NoError(t, os.MkdirAll(root+"/etc/netplan", 0o700))
	require.NoError(t, os.WriteFile(root+"/etc/netplan/60-test.yaml", []byte(content), 0o600))
	if output, err := exec.CommandContext(t.Context(), generator, "--root-dir", root).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s\n%s", err, output, content)
	}
	return nil
}
