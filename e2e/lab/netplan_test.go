//go:build lab

package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/backend/wire"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// requireNetplanTakes gives a file to the real netplan, which touches no interface.
func requireNetplanTakes(t *testing.T, content string) {
	t.Helper()
	root := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(root, "etc/netplan"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(root, wire.HostFilePath), []byte(content), 0o600))
	labenv.Output(t, exec.Command(labenv.Need(t, "/usr/libexec/netplan/generate", "netplan.io"), "--root-dir", root))
	require.DirExists(t, filepath.Join(root, "run/systemd/network"))
}

func TestLabNetplanTakesTheExamplesFiles(t *testing.T) {
	node := harness.StartNode(t)
	node.Run("apply", "-f", harness.Root("examples", "rack"))
	node.Run("apply", "-f", harness.Root("examples", "rack-change.yaml"))

	var hosts struct {
		Items []struct{ Metadata struct{ Name string } }
	}
	node.JSON(&hosts, "get", "hosts")
	require.Len(t, hosts.Items, 24)
	for _, host := range hosts.Items {
		requireNetplanTakes(t, node.Run("host", "file", host.Metadata.Name))
	}
	var candidate struct{ Content string }
	node.JSON(&candidate, "host", "diff", "host-07")
	requireNetplanTakes(t, candidate.Content)
}
