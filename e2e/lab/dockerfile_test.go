//go:build lab

package lab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// The Dockerfile's first stage needs a registry, so this test makes that stage's files itself.
func TestLabTheImageServesAndIsNotRoot(t *testing.T) {
	t.Parallel()
	ns, context := labenv.NewNamespace(t), t.TempDir()
	docker := labenv.StartDocker(t, ns)
	dockerfile, err := os.ReadFile(harness.Root("Dockerfile"))
	require.NoError(t, err)
	program, err := os.ReadFile(harness.Binary())
	require.NoError(t, err)
	lastStage := string(dockerfile[strings.LastIndex(string(dockerfile), "FROM "):])
	require.NoError(t, os.MkdirAll(filepath.Join(context, "out", "data"), 0o755))
	for name, content := range map[string][]byte{
		"Dockerfile": []byte("FROM scratch AS build\nCOPY out /out\n" + lastStage), "out/holdfast": program, "out/ca-certificates.crt": nil,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(context, name), content, 0o755))
	}
	build := docker.Command("build", "--tag", "holdfast", context)
	build.Env = append(os.Environ(), "DOCKER_BUILDKIT=0")
	labenv.Output(t, build)

	assert.Contains(t, harness.Run(t, docker.Command("run", "--pull", "never", "holdfast")).Stderr, "--allow-plain-http")
	docker.Run(t, "run", "--detach", "--pull", "never", "--env", "HOLDFAST_ALLOW_PLAIN_HTTP=true", "--read-only", "--name", "node", "--publish", "127.0.0.1:7470:7470", "holdfast")
	awaitPage(t, ns.HTTPClient(), "http://127.0.0.1:7470/health/ready", "ready")
	assert.Contains(t, docker.Run(t, "exec", "node", "holdfast", "console"), "http://127.0.0.1:7470/auth/link?code=")
	assert.Regexp(t, `\n *65532 `, docker.Run(t, "top", "node", "-o", "uid,pid"))
}
