package api

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

func exampleManifest(t *testing.T, oldAndNew ...string) string {
	content, err := os.ReadFile(exampleControlPlane)
	require.NoError(t, err)
	return strings.NewReplacer(oldAndNew...).Replace(string(content))
}

const aRegistry = "{apiVersion: edgelet.iofog.org/v1, kind: Registry, spec: {url: '127.0.0.1:1', private: true, " +
	"username: team, password: hidden-word}}"

func TestEdgeletsRoutes(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	text := exampleManifest(t)
	expect := func(route, body string, status int, holds string) string {
		t.Helper()
		method, path, _ := strings.Cut(route, " ")
		got, answer := node.Request(method, "/v1"+path, body)
		assert.Equal(t, status, got, answer)
		assert.Contains(t, answer, holds)
		assert.NotContains(t, answer, "hidden-word")
		return answer
	}
	expect("POST /deploy/controlplane:validate", text, 200, `"valid":true`)
	expect("POST /deploy/controlplane:apply?dryRun=true", text, 200, `"dryRun":true`)
	expect("GET /system/controlplane", "", 404, "NOT_FOUND")
	expect("POST /deploy/controlplane:apply", strings.Replace(text, "spec:", "spec:\n  siteCA: x", 1), 400, "siteCA")
	expect("POST /deploy/controlplane:apply", oneSubnet, 400, "takes kind ControlPlane alone")
	expect("GET /deploy/controlplane:apply/none", "", 404, "no operation")

	outcome := func(document, holds string) {
		t.Helper()
		var answer struct{ Data struct{ OperationID string } }
		require.NoError(t,
			json.Unmarshal([]byte(expect("POST /deploy/controlplane:apply", document, 202, `"status":"running"`)), &answer))
		route := "GET /deploy/controlplane:apply/" + answer.Data.OperationID
		harness.Eventually(t, "it fails", func() bool {
			return strings.Contains(expect(route, "", 200, ""), `"status":"failed"`)
		})
		expect(route, "", 200, holds)
	}
	outcome(text, "no Docker socket")
	outcome(exampleManifest(t, "name: pot", "name: pan"), `"code":"CONFLICT"`)
	expect("GET /ms?source=controlplane", "", 200, `"application":"default"`)
	expect("GET /ms?source=other", "", 400, "source must be")
	expect("POST /ms/default.pot/kill", "", 403, "FORBIDDEN")
	expect("DELETE /ms/default.none", "", 404, "no microservice")

	expect("PATCH /system/config", `{"set": {"controllerUrl": "http://127.0.0.1:1"}}`, 400, "ends in /api/v3")
	expect("PATCH /system/config", `{"set": {"diskLimit": 5}}`, 400, "diskLimit")
	expect("PATCH /system/config", `{"set": {"controllerUrl": "http://127.0.0.1:1/api/v3/"}}`, 200, "ok")
	expect("GET /system/config", "", 200, `"controllerUrl":"http://127.0.0.1:1/api/v3"`)
	expect("POST /system/controller/cert", `{"certificate": "bm90IFBFTQ=="}`, 400, "PEM")
	expect("POST /system/provision", `{"provisioningKey": "hidden-word"}`, 502, "cannot be reached")
	expect("DELETE /system/provision?purgeVolumes=true", "", 200, "was not provisioned")

	for range 2 {
		expect("POST /deploy/registries:apply", aRegistry, 200, `"id":4`)
	}
	expect("POST /deploy/registries:apply", strings.Replace(aRegistry, "url:", "id: 3, url:", 1), 400, "3 is reserved")
	expect("POST /deploy/registries:apply",
		strings.NewReplacer(":1'", ":2', id: 4", "hidden-word", "'***'").Replace(aRegistry), 400, "the same url")
	expect("GET /deploy/registries/2", "", 200, "from_cache")
	assert.Contains(t, node.Apply(node.Run("get", "registries", "-o", "yaml")), "Registry 4 unchanged")
	assertNoFileHolds(t, node.DataDir, "hidden-word")
	expect("DELETE /deploy/registries/1", "", 400, "built in")
	expect("DELETE /deploy/registries/4", "", 200, "ok")
	expect("POST /images:pull", `{"image": "a", "registryId": 2}`, 400, "never pulls")
	expect("POST /images:load", `{"path": "image.tar"}`, 400, "absolute path")
	expect("POST /images:remove", `{"selector": ""}`, 400, "name or id")
	expect("POST /images:prune?mode=all", "", 400, "dangling")

	models := "{apiVersion: edgelet.iofog.org/v1, kind: Registry, " +
		"spec: {id: 7, type: hf, url: 'https://127.0.0.1:1', private: true, password: hidden-word}}\n---\n"
	node.Try(models+text, "apply", "-f", "-", "--no-wait").Expect(t, 0, "pulls nothing from it")
	expect("GET /deploy/registries/7", "", 200, `"type":"hf"`)
	expect("POST /deploy/controlplane:validate", exampleManifest(t, "registry: 2", "registry: 7"), 400, "holds models")

	expect("GET /system/controller", "", 200, `"name":"pot"`)
	assert.Regexp(t, `^\{"connectionToController":"not provisioned","edgeletDaemon":"running"`,
		expect("GET /system/status", "", 200, ""))
	expect("GET /system/info", "", 200, `"iofogUuid":"not provisioned"`)
	expect("GET /system/version", "", 200, `"version":`)
	expect("DELETE /system/controlplane?reason=moved+away", "", 200, "ok")
	assert.Contains(t, node.Run("audit", "export"), "moved away")
}

func TestEdgeletsFlagsGoBeforeAnyCommand(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	node.Run("--timeout", "1m", "--quiet", "--no-color", "-o", "human", "deploy", "-f", exampleControlPlane, "--no-wait")
	node.Try("", "--verbose", "--timeout=1m", "controlplane", "get").Expect(t, 0, "/api/v1/controlplane: 200 OK")
	assert.Contains(t, node.Run("--timeout", "1m", "system", "status"), "edgeletDaemon: running")
	assert.Contains(t, node.Run("--version"), "holdfast version")
	node.Fails(2, "HOLDFAST_URL", "--socket", "/run/edgelet.sock", "ms", "ls")
	node.Fails(2, "takes no --timeout", "--timeout", "1m", "serve")
	node.Signal(syscall.SIGSTOP)
	defer node.Signal(syscall.SIGCONT)
	node.Fails(8, "not done within 200ms", "--timeout", "200ms", "controlplane", "restart")
}

func TestEveryWayToChangeAControlPlaneTakesTwoIfThePolicySaysSo(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	first := node.AddUser("first", "operator")
	second := node.AddUser("second", "operator")
	node.Apply(exampleManifest(t), "--no-wait")
	node.Apply(exampleManifest(t, examplePassword, "Another-password-2"), "--no-wait")
	node.Apply(harness.Policy("controlPlane: 2"), "--force")
	for route, body := range map[string]string{
		"POST /v1/deploy/controlplane:apply": exampleManifest(t, examplePassword, "A-third-password-3"),
		"POST /v1/deploy/registries:apply":   aRegistry, "DELETE /v1/system/controlplane": "",
	} {
		method, path, _ := strings.Cut(route, " ")
		status, answer := first.Request(method, path, body)
		assert.Equal(t, http.StatusUnprocessableEntity, status, answer)
		first.Run("approval", "withdraw", node.Pending().ID)
	}
	assert.Contains(t, first.Run("controlplane", "rollback", "--to", "1"), "awaits approval")
	assert.Contains(t, node.Run("controlplane", "get"), "generation: 2")
	second.Run("approval", "approve", node.Pending().ID)
	assert.Regexp(t, `3 .* first +rollback`, node.Run("controlplane", "history"))
	assert.Contains(t, node.Apply(exampleManifest(t), "--no-wait"), "unchanged")
}
