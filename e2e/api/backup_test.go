package api

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/app"
	"holdfast/e2e/harness"
)

const passphrase = "hidden long passphrase"

func passphraseFile(t *testing.T, text string) string {
	return harness.WriteFile(t, t.TempDir(), "passphrase", text)
}

func TestABackupBringsAllBackAndItsPlansWaitToBeAdopted(t *testing.T) {
	nodes, sites := startClusterWithPlan(t, "fencing: {"+quickFences+", recheck_seconds: 0.05, on_drift: fence}")
	guarded := harness.StartGuardedController(t, "hidden-token")
	nodes.A.Feed("hidden-token", "secret", "set", "bmc")
	nodes.B.Feed("hidden-token", "secret", "set", "bmc-at-b")
	nodes.A.Apply(harness.BearerController(guarded, "local:bmc"))
	nodes.B.Apply(strings.NewReplacer("id: bmc", "id: other", "site: a", "site: b").
		Replace(harness.BearerController(guarded, "local:bmc-at-b")))
	nodes.A.Run("apply", "-f", harness.Root("examples", "rack"))
	nodes.A.AddUser("on-call", "operator")
	hosts := nodes.A.Run("get", "hosts", "-o", "yaml")
	file := filepath.Join(t.TempDir(), "holdfast.backup")

	nodes.A.Fails(2, "12 characters or more", "backup", "-f", file, "--passphrase-file", passphraseFile(t, "short"))
	assert.NoFileExists(t, file)
	nodes.A.Run("backup", "-f", file, "--passphrase-file", passphraseFile(t, "\ufeff"+passphrase+"\r\n"))
	assert.Positive(t, nodes.A.Metric("holdfast_last_backup_timestamp_seconds"))
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.NotRegexp(t, "hidden|host-07|SQLite", string(content))

	// The backup's owner is a, and is out of date.
	nodes.W.Run("plan", "failover", "db", "--site", "b")
	epoch := nodes.W.PlanStatus("db").Epoch
	for _, node := range []*harness.Node{nodes.A, nodes.B, nodes.W} {
		node.Kill()
		assert.NotContains(t, node.Stderr(), passphrase)
	}
	sites.Actions()

	fresh := harness.NewNode(t, "--node", "a", "--automatic-failover")
	restore := func(dir, text string) []string {
		return []string{"restore", "-f", file, "--data-dir", dir, "--passphrase-file", passphraseFile(t, text)}
	}
	fresh.Fails(5, "is not empty", restore(nodes.B.DataDir, passphrase)...)
	fresh.Fails(2, "the passphrase does not open", restore(fresh.DataDir, "another long one")...)
	require.NoError(t, os.WriteFile(file, content[:len(content)-1], 0o600))
	fresh.Fails(2, "cut short", restore(fresh.DataDir, passphrase)...)
	require.NoError(t, os.WriteFile(file, content, 0o600))
	var restored app.Restored
	fresh.JSON(&restored, restore(fresh.DataDir, passphrase)...)
	assert.Equal(t, []string{"bmc-at-b"}, restored.MissingSecrets)
	assert.Equal(t, []string{"db"}, restored.Plans)

	fresh.Start()
	assert.Equal(t, hosts, fresh.SignIn("on-call", harness.Password).Run("get", "hosts", "-o", "yaml"))
	assert.NotContains(t, fresh.Run("controller", "check", "bmc"), "failed", "its secret is back")
	fresh.As(nodes.A.Token).Run("audit", "verify")
	fresh.As(nodes.B.Token).Fails(3, "not valid", "whoami")
	sites.AwaitCalls(100)
	assert.EqualValues(t, "INITIALIZING", fresh.PlanStatus("db").State)
	assert.NotZero(t, fresh.Try("", "plan", "failover", "db", "--site", "a").Code)
	assert.Empty(t, sites.Actions())

	fresh.Run("plan", "adopt", "db", "--site", "b")
	assert.Greater(t, fresh.PlanStatus("db").Epoch, epoch)
	assert.True(t, sites.Look("b").Active)

	fresh.Kill()
	require.NoError(t, os.Remove(filepath.Join(fresh.DataDir, "state.db")))
	require.NoError(t, os.Remove(filepath.Join(fresh.DataDir, "admin.token")))
	fresh.Start()
	fresh.As(nodes.A.Token).Fails(3, "not valid", "whoami")
	assert.Equal(t, "b", fresh.PlanStatus("db").Owner, "the new log is enough to rebuild the state")
}
