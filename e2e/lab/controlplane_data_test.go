//go:build lab

package lab

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

func (s *planeSite) passphraseFile() string {
	return harness.WriteFile(s.t, labenv.Dir(s.t), "passphrase", "a long passphrase, café")
}

// starts counts the containers that have written to the database's volume.
func (s *planeSite) starts() int {
	starts, err := filepath.Glob(s.volume(s.status().ControllerUUID, "iofog-controller-db/starts/*"))
	require.NoError(s.t, err)
	return len(starts)
}

func TestLabTheDatabaseIsOnTheVolumeWhereverAnImageKeepsIt(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t)
	site.docker.Import(t, "lab/odd", site.standin, "keep", "/home/runner/odd/sqlite_files")
	site.docker.Import(t, "lab/3.7", site.standin,
		"/home/runner/.npm-global/lib/node_modules/@datasance/iofogcontroller/src/server.js")

	site.Apply(planeManifest("lab/odd"))
	assert.Equal(t, 2, site.starts(), "the first container's data is moved to the volume")
	assert.Contains(t, site.status().LastRepair.Reason, "/home/runner/odd/sqlite_files/, outside the volume")
	site.order(`{"Registrations": 7}`)

	folder := labenv.Dir(t)
	harness.NewCertificate(t, folder, "by path")
	site.Try(planeManifest("lab/3.7", "tls: {path: "+folder+"}"), "apply", "-f", "-").Expect(t, 0, "nobody can sign in")
	assert.Equal(t, 3, site.starts(), "an image of 3.7 finds the volume at once")

	site.Apply(planeManifest("lab/odd"))
	assert.Equal(t, 7, site.controller().Registrations, "a new container's empty database does not replace the volume's")
	assert.Equal(t, 4, site.starts())
}

func TestLabTheControllersDatabaseIsBackedUpAndRestored(t *testing.T) {
	t.Parallel()
	site := startPlaneSite(t)
	withPassphrase := []string{"-f", "-", "--passphrase-file", site.passphraseFile()}
	run := func(stdin string, command ...string) harness.Result {
		return site.Try(stdin, append(command, withPassphrase...)...)
	}
	site.Apply(planeManifest(standinImage))
	site.Run("config", "--change-frequency-seconds", "1")
	site.Run("controlplane", "provision")
	harness.Eventually(t, "it registers", func() bool { return site.fog().Registered })
	site.settle()
	site.order(`{"Own": {"imageId": "lab/controller:1"}, "Heard": {"kept": "yes"}}`)

	first := site.status()
	site.call(http.MethodPost, controllerURL+"/lab/churn", "", "", "", new(any))
	var backup harness.Result
	// On a busy machine, even this Controller stands still now and then.
	harness.Eventually(t, "one that keeps writing is paused for a backup", func() bool {
		backup = run("", "controlplane", "backup")
		require.Zero(t, backup.Code, backup.Stderr)
		return site.docker.Run(t, "events", "--since", "1", "--until", "0s", "--filter", "event=unpause") != ""
	})
	assert.Equal(t, first.ContainerID, site.awaitSuccessor("").ContainerID)

	site.docker.Run(t, "tag", standinImage, "lab/controller:2")
	site.Apply(planeManifest("lab/controller:2"))
	harness.Eventually(t, "the new image is registered", func() bool {
		return site.controller().Own["imageId"] == "lab/controller:2"
	})
	site.order(`{"Heard": {"kept": "no", "later": "yes"}}`)
	second := site.status()

	run(backup.Stdout[:len(backup.Stdout)-100], "controlplane", "restore").Expect(t, 2, "damaged or cut short")
	run(backup.Stdout, "restore", "--data-dir", filepath.Join(filepath.Dir(site.DataDir), "other")).
		Expect(t, 2, "give it to holdfast controlplane restore")
	assert.Equal(t, second, site.status())

	// It takes two people where any change does.
	approver := site.AddUser("second", "operator")
	site.Apply(harness.Policy("controlPlane: 2"))
	assert.Contains(t, run(backup.Stdout, "controlplane", "restore", "--reason", "a bad import").Stdout, "awaits approval")
	request := site.Pending()
	assert.Equal(t, "a bad import", request.Reason)
	assert.Contains(t, request.Diff, "goes back to the backup of")
	approver.Run("approval", "approve", request.ID)
	site.awaitSuccessor(second.ContainerID)
	assert.Equal(t, map[string]string{"kept": "yes"}, site.controller().Heard)
	harness.Eventually(t, "the restored row is brought up to date, and is no order to go back", func() bool {
		return site.controller().Own["imageId"] == "lab/controller:2"
	})
	site.settle()
	assert.Empty(t, site.fog().Problems)
	assert.Regexp(t, `3 +active .* restore +lab/controller:2`, site.Run("controlplane", "history"))
	left, err := os.ReadDir(filepath.Join(site.DataDir, "volumes", "data"))
	require.NoError(t, err)
	assert.Len(t, left, 1, "neither the upload nor the copy stays")
	assert.False(t, strings.Contains(site.Stderr()+site.Run("audit", "export"), "long passphrase"))
}
