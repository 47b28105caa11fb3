package api

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

const examplePassword = "Change-me-before-use-1"

var exampleControlPlane = harness.Root("examples", "controlplane.yaml")

func TestControlPlaneWithoutAnEngine(t *testing.T) {
	node := harness.StartNode(t)
	assert.Equal(t, 4, node.Try("", "controlplane", "get").Code)
	assert.JSONEq(t, `{"controlPlane": null, "containerEngine": {"available": false}}`,
		node.GraphQL(`{ controlPlane { name } containerEngine { available } }`, nil))

	applied := node.Try("", "apply", "-f", exampleControlPlane)
	assert.Equal(t, 8, applied.Code)
	assert.Contains(t, applied.Stdout, "ControlPlane default/pot created")
	assert.Contains(t, applied.Stdout, "there is no Docker socket")

	status := node.Run("controlplane", "get")
	masked := node.Run("controlplane", "get", "--manifest")
	assert.Contains(t, status, "runtimeState: failed\n")
	assert.Contains(t, status, "--docker-host")
	assert.Contains(t, masked, `password: '***'`)
	assert.Contains(t, node.Apply(masked, "--no-wait"), "unchanged")

	_, v1Status := node.Request(http.MethodGet, "/v1/system/controlplane", "")
	assert.JSONEq(t, `{"success": true, "data": `+node.Run("controlplane", "get", "-o", "json")+`}`, v1Status)
	_, v1Manifest := node.Request(http.MethodGet, "/v1/system/controlplane/manifest", "")
	assert.JSONEq(t, `{"success": true, "data": `+node.Run("controlplane", "get", "--manifest", "-o", "json")+`}`,
		v1Manifest)
	graph := node.GraphQL(`{ controlPlanes { runtimeState lastError manifestYaml } containerEngine { problem } }`, nil)
	assert.Contains(t, graph, `"runtimeState":"FAILED"`)
	assert.Equal(t, 2, strings.Count(graph, "there is no Docker socket"))

	for _, answer := range []string{
		applied.Stdout, applied.Stderr, status, masked, v1Status, v1Manifest, graph, node.Stderr(),
		node.Run("get", "controlplanes", "-o", "yaml"), node.Run("get", "events", "-o", "json"),
	} {
		assert.NotContains(t, answer, examplePassword)
	}
	assertNoFileHolds(t, node.DataDir, examplePassword)

	assert.Contains(t, node.Run("controlplane", "delete"), "deleted")
	assert.Equal(t, 4, node.Try("", "controlplane", "delete").Code)
}

func assertNoFileHolds(t *testing.T, dir, text string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		assert.False(t, strings.Contains(string(content), text), "%s holds the secret", path)
		return err
	}))
}

func TestEdgeletsErrorsComeInItsEnvelope(t *testing.T) {
	node := harness.StartNode(t)
	expect := func(path string, status int, code string) {
		t.Helper()
		got, body := node.Request(http.MethodGet, path, "")
		assert.Equal(t, status, got)
		assert.Regexp(t, `^\{"error":\{"code":"`+code+`","message":".+","details":\{\}\},"success":false\}$`, body)
	}
	expect("/v1/system/controlplane", http.StatusNotFound, "NOT_FOUND")
	expect("/v1/no-such-route", http.StatusNotFound, "NOT_FOUND")
	node.Token = ""
	expect("/v1/system/controlplane", http.StatusUnauthorized, "UNAUTHORIZED")
	expect("/v1/no-such-route", http.StatusUnauthorized, "UNAUTHORIZED")
}
