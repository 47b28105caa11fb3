//go:build lab

package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// The first node is not root, and reads the volume through the engine. The second is, and reads it directly.
func TestLabAControllersDatabaseMovesWithABackup(t *testing.T) {
	t.Parallel()
	passphrase := harness.WriteFile(t, labenv.Dir(t), "passphrase", "a long passphrase")
	require.NoError(t, os.Chmod(passphrase, 0o644))
	site := startPlaneSite(t)
	site.Apply(planeManifest(standinImage))
	uuid := site.status().ControllerUUID

	for earlier := 1; earlier <= 2; earlier++ {
		container := site.status().ContainerID
		backup := site.Run("backup", "-f", "-", "--passphrase-file", passphrase)
		assert.Equal(t, container, site.awaitSuccessor("").ContainerID, "a backup leaves the Controller running")
		site.Kill()

		site = startPlaneSite(t)
		site.Stop()
		require.NoError(t, os.RemoveAll(site.DataDir))
		site.Prefix = site.ns.PrefixAs((earlier - 1) * labenv.User)
		site.Feed(backup, "restore", "-f", "-", "--data-dir", site.DataDir, "--passphrase-file", passphrase)
		site.Start()
		site.awaitSuccessor(container)

		starts, err := filepath.Glob(site.volume(uuid, "iofog-controller-db/starts/*"))
		require.NoError(t, err)
		require.Len(t, starts, earlier+1)
		first, err := os.Stat(starts[0])
		require.NoError(t, err)
		assert.EqualValues(t, labenv.ImageUser, first.Sys().(*syscall.Stat_t).Uid)
		assert.Contains(t, site.inspect(site.status().ContainerID, "{{.Config.Env}}"), bootstrapPassword)
	}
}

func TestLabABackupOpensWithAgeAndTar(t *testing.T) {
	t.Parallel()
	labenv.Need(t, "age", "age")
	node := harness.StartNode(t)
	dir := t.TempDir()
	node.Run("backup", "-f", filepath.Join(dir, "backup"), "--passphrase-file",
		harness.WriteFile(t, dir, "passphrase", "a long passphrase\n"))
	// age asks on a terminal, which script gives it.
	open := exec.Command("sh", "-ec",
		"script -qec 'age -d -o backup.tar.gz backup' /dev/null <passphrase >&2; tar -tzf backup.tar.gz")
	open.Dir = dir
	assert.Equal(t, "backup.json\ncluster.key\nlocal.db\nstate.db", labenv.Output(t, open))
}
