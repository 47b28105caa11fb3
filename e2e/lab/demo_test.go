//go:build lab

package lab

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

func TestLabTheDemoRunsAControlPlaneAndRemovesIt(t *testing.T) {
	t.Parallel()
	ns := labenv.NewNamespace(t)
	docker := labenv.StartDocker(t, ns)
	example, err := os.ReadFile(harness.Root("examples", "controlplane.yaml"))
	require.NoError(t, err)
	_, image, _ := strings.Cut(string(example), " image: ")
	docker.Import(t, strings.Fields(image)[0], labenv.Build(t, "holdfast/e2e/lab/standin"))

	cmd := harness.Command(t, ns.PrefixAs(labenv.User), "demo", "--docker", "-o", "json")
	cmd.Env = append(cmd.Env, "DOCKER_HOST="+docker.Host)
	demo := harness.Background(t, cmd)
	awaitPage(t, ns.HTTPClient(), statusURL, "online")
	demo.AwaitOutput("}\n")
	var started struct{ DataDir string }
	require.NoError(t, json.Unmarshal([]byte(demo.Stdout()), &started))

	assert.Zero(t, demo.Stop())
	assert.Empty(t, docker.Run(t, "ps", "--all", "--quiet"))
	assert.NoDirExists(t, started.DataDir)
}
