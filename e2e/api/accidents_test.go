package api

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

func TestARevertedMachineLeavesNoNodeWithAStateOfItsOwn(t *testing.T) {
	t.Parallel()
	nodes := harness.StartClusterWith(t, func(_ int, n *harness.Node) {
		n.Flags = append(n.Flags, "--cluster-listen", harness.FreeAddress(t), "--listen", harness.FreeAddress(t))
	})
	write := func(node *harness.Node, number int) {
		harness.Eventually(t, "a write is acknowledged", func() bool { return node.Acknowledges(harness.Subnet(number)) })
	}
	nodes.W.Feed("hidden", "secret", "set", "own")
	nodes.A.Stop()
	copied := filepath.Join(t.TempDir(), "copy")
	require.NoError(t, os.CopyFS(copied, os.DirFS(nodes.A.DataDir)))
	nodes.A.Start()
	nodes.B.Stop()
	write(nodes.W, 99)
	nodes.W.Kill()
	nodes.A.Kill()
	nodes.A.DataDir = copied
	nodes.A.Start()
	nodes.B.Start()
	for number := range 6 {
		write(nodes.B, number)
	}

	nodes.W.Start()
	harness.Eventually(t, "the old leader alerts", func() bool {
		return strings.Contains(nodes.B.Run("audit", "export"), "Node w was rebuilt")
	})
	write(nodes.W, 6)
	write(nodes.B, 6)
	assert.Equal(t, nodes.B.Run("get", "subnets"), nodes.W.Run("get", "subnets"))
	assert.NotContains(t, nodes.W.Run("get", "subnets"), "net-99")
	assert.Contains(t, nodes.W.Run("get", "secrets"), "own")
	_, findings := examine(t, nodes.W)
	assert.Contains(t, findings, "warned state This node was rebuilt")
	assert.EqualValues(t, 1, nodes.W.Metric("holdfast_cluster_diverged"))
	assert.Zero(t, nodes.B.Metric("holdfast_cluster_diverged"))
}

func TestWhoeverRemovesANodeIsToldToRotateTheKey(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t)
	guarded := harness.StartGuardedController(t, "hidden-token")
	nodes.A.Feed("hidden-token", "secret", "set", "bmc")
	nodes.A.Apply(harness.BearerController(guarded, "local:bmc"))
	hooks := startReceiver(t)
	nodes.A.Apply("{apiVersion: holdfast/v1, kind: Webhook, metadata: {name: pager}, spec: {url: '" + hooks.URL +
		"', secret: '" + signingSecret + "'}}")
	person := nodes.A.AddUser("on-call", "operator")
	stolen, err := os.ReadFile(filepath.Join(nodes.B.DataDir, "cluster.key"))
	require.NoError(t, err)
	assert.Contains(t, nodes.A.Run("cluster", "remove", "b"), "holdfast cluster rotate-key")
	_, findings := examine(t, nodes.A)
	assert.Contains(t, findings, "warned keys")

	nodes.A.Run("cluster", "rotate-key")
	person.Fails(3, "sign in again", "whoami")
	nodes.A.SignIn("on-call", harness.Password).Run("whoami")
	_, findings = examine(t, nodes.A)
	assert.Contains(t, findings, "passed keys")
	nodes.A.Kill()
	nodes.A.Start()
	assert.NotContains(t, nodes.A.Run("controller", "check", "bmc"), "failed")
	nodes.A.Run("webhook", "test", "pager")

	file := filepath.Join(t.TempDir(), "backup")
	nodes.A.Run("backup", "-f", file, "--passphrase-file", passphraseFile(t, passphrase))
	fresh := harness.NewNode(t, "--node", "a")
	fresh.Run("restore", "-f", file, "--data-dir", fresh.DataDir, "--passphrase-file", passphraseFile(t, passphrase))
	harness.WriteFile(t, fresh.DataDir, "cluster.key", string(stolen))
	harness.Run(t, fresh.Serve()).Expect(t, 1, "does not open the stored keys")
}

func TestANodeTakesVerifiesAndTrimsItsOwnBackups(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "backups")
	words := passphraseFile(t, passphrase+"\r\n")
	harness.Run(t, harness.NewNode(t, "--backup-keep", "2").Serve()).Expect(t, 2, "--backup-dir is missing")
	harness.Run(t, harness.NewNode(t, "--backup-dir", folder, "--backup-passphrase-file", passphraseFile(t, "short")).
		Serve()).Expect(t, 2, "12 characters")
	node := harness.StartNode(t, "--backup-dir", folder, "--backup-passphrase-file", words, "--backup-keep", "2")
	awaitFinding := func(text string) {
		harness.Eventually(t, "the doctor says "+text, func() bool {
			_, answer := node.Request(http.MethodGet, "/api/v1/doctor", "")
			return strings.Contains(answer, text)
		})
	}
	awaitFinding("The scheduled backup has failed")
	harness.Eventually(t, "it alerts", func() bool {
		return strings.Contains(node.Run("audit", "export"), "backup-failed")
	})
	node.Apply(harness.Subnet(1))
	node.Stop()

	names := []string{"node-1-20200101T000000Z.backup", "node-1-20200102T000000Z.backup", "w-20100101T000000Z.backup"}
	for _, name := range names {
		harness.WriteFile(t, folder, name, "")
	}
	node.Start()
	harness.Eventually(t, "the oldest goes", func() bool {
		_, err := os.Stat(filepath.Join(folder, names[0]))
		return err != nil
	})
	awaitFinding("that backup verified")
	node.Stop()
	files, err := filepath.Glob(filepath.Join(folder, "*"))
	require.NoError(t, err)
	require.Len(t, files, 3)
	assert.Equal(t, names[1:], []string{filepath.Base(files[0]), filepath.Base(files[2])})

	fresh := harness.NewNode(t)
	fresh.Run("restore", "-f", files[1], "--data-dir", fresh.DataDir, "--passphrase-file", words)
	fresh.Start()
	assert.Contains(t, fresh.Run("get", "subnets"), "net-1")
}
