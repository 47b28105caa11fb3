package agent

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAllThreeFoldersOfNetplanAreReadReplacedAndPutBack(t *testing.T) {
	root := t.TempDir()
	for name, content := range map[string]string{
		"lib/netplan/10-vendor.yaml": "vendor", "lib/netplan/50-a.yaml": "hidden", "etc/netplan/50-a.yaml": "hidden too",
		"run/netplan/50-a.yaml": "from the initramfs", "etc/netplan/20-b.yaml": "by hand",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
	}
	read := func() folder {
		found, err := readHost(root)
		require.NoError(t, err)
		return found
	}
	before := read()
	assert.Equal(t, []string{"vendor", "by hand", "from the initramfs"}, before.texts())

	after := before.replacedBy("ours")
	require.NoError(t, after.installOnHost(root, before))
	assert.Equal(t, []string{"ours"}, read().texts())
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256([]byte("ours"))), read().digest())
	assert.Equal(t, before.in(inLib), read().in(inLib), "a package's files stay")

	require.NoError(t, before.installOnHost(root, after))
	assert.Equal(t, before, read())

	// A journal of the first release has only /etc/netplan.
	require.NoError(t, before.in("").installOnHost(root, after))
	assert.Equal(t, before, read())
}
