package api

import (
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/migrations"
)

// Each folder in testdata/formats holds a data folder and a backup that a release wrote, and what it answered then.
// None may ever change.

var freeze = flag.String("freeze", "", "write a new folder of this name in testdata/formats")

// frozenAddress is that of the stored controller and webhook. No other test listens there.
const frozenAddress = "127.0.0.77:7477"

const frozenPlane = `{apiVersion: edgelet.iofog.org/v1, kind: ControlPlane, metadata: {name: pot},
  spec: {controller: {image: "controller:1"},
  auth: {mode: embedded, insecureAllowHttp: true, bootstrap: {username: admin, password: Hidden-password-1}}}}`

func TestWhatEveryReleaseStoredStillOpens(t *testing.T) {
	t.Parallel()
	formats := harness.Root("e2e", "api", "testdata", "formats")
	if *freeze != "" {
		freezeFormat(t, filepath.Join(formats, *freeze))
	}
	require.DirExists(t, filepath.Join(formats, fmt.Sprint(migrations.Format())),
		"a new format needs its fixtures; run this test with -freeze")
	folders, err := filepath.Glob(filepath.Join(formats, "*"))
	require.NoError(t, err)
	for _, folder := range folders {
		t.Run(filepath.Base(folder)+"/data folder", func(t *testing.T) {
			node := harness.NewNode(t)
			require.NoError(t, os.Mkdir(node.DataDir, 0o700))
			require.Zero(t,
				harness.Run(t, exec.Command("tar", "-xzf", filepath.Join(folder, "data.tar.gz"), "-C", node.DataDir)).Code)
			node.Start()
			assert.Equal(t, "ACTIVE at b, epoch 2", node.Standing())
			checkThawed(t, node, folder)

			node.Stop()
			require.NoError(t, os.Remove(filepath.Join(node.DataDir, "state.db")))
			node.Start()
			assert.Equal(t, "ACTIVE at b, epoch 2", node.Standing(), "the old entries apply again")
			checkThawed(t, node, folder)
		})
		t.Run(filepath.Base(folder)+"/backup", func(t *testing.T) {
			node := harness.NewNode(t)
			node.Run("restore", "-f", filepath.Join(folder, "holdfast.backup"), "--data-dir", node.DataDir, "--passphrase-file",
				passphraseFile(t, passphrase))
			node.Start()
			assert.EqualValues(t, "INITIALIZING", node.PlanStatus("db").State)
			checkThawed(t, node, folder)
		})
	}
}

func checkThawed(t *testing.T, node *harness.Node, folder string) {
	var answers map[string]any
	content, err := os.ReadFile(filepath.Join(folder, "answers.json"))
	require.NoError(t, err)
	// cloudInit is not stored, but made from the file for each answer, and now spells the default route out.
	defaultRoute := regexp.MustCompile(`("cloudInit": ?"(?:[^"\\]|\\.)*?to: )default`)
	content = defaultRoute.ReplaceAll(content, []byte("${1}0.0.0.0/0"))
	require.NoError(t, json.Unmarshal(content, &answers))
	require.NotEmpty(t, answers)
	for path, then := range answers {
		assert.Equal(t, then, asFarAs(then, answerOf(t, node, path)), path)
	}
	node.Run("audit", "verify")
	node.SignIn("on-call", harness.Password).Run("get", "hosts")
	node.Apply(harness.BearerController(harness.StartGuardedController(t, "hidden-token"), "local:bmc"), "--dry-run")
	assert.Contains(t, node.Apply(frozenPlane, "--dry-run"), "unchanged", "its password is as it was")
}

func answerOf(t *testing.T, node *harness.Node, path string) (answer any) {
	status, body := node.Request(http.MethodGet, "/api/v1/"+path, "")
	require.Equal(t, http.StatusOK, status, "%s: %s", path, body)
	require.NoError(t, json.Unmarshal([]byte(body), &answer))
	return answer
}

// asFarAs leaves out of an answer what a later version may add: more keys, and more items at the end of a list.
func asFarAs(then, now any) any {
	switch now := now.(type) {
	case map[string]any:
		before, _ := then.(map[string]any)
		for key := range now {
			if _, known := before[key]; known {
				now[key] = asFarAs(before[key], now[key])
			} else {
				delete(now, key)
			}
		}
	case []any:
		before, _ := then.([]any)
		now = now[:min(len(now), len(before))]
		for i := range now {
			now[i] = asFarAs(before[i], now[i])
		}
		return now
	}
	return now
}

func freezeFormat(t *testing.T, folder string) {
	require.NoError(t, os.Mkdir(folder, 0o755))
	listener, err := net.Listen("tcp", frozenAddress)
	require.NoError(t, err)
	sites := harness.StartControllerOn(t, listener)
	node := harness.StartNode(t)
	node.Apply("{apiVersion: holdfast/v1, kind: Policy, metadata: {name: default}, spec: {audit: {retention: 36500d}}}")
	node.AddUser("on-call", "operator")
	node.Feed("hidden-token", "secret", "set", "bmc")
	node.Apply(sites.Plan())
	node.Run("plan", "adopt", "db", "--site", "a")
	node.Run("plan", "failover", "db", "--site", "b")
	node.Apply(frozenPlane, "--no-wait")
	node.Apply("{apiVersion: edgelet.iofog.org/v1, kind: Registry, spec: {url: '" + frozenAddress +
		"', private: true, username: deploy, password: hidden}}")
	node.Run("secret", "rotate-key")
	node.Run("apply", "-f", harness.Root("examples", "rack"))
	node.Run("apply", "-f", harness.Root("examples", "rack-change.yaml"))
	node.Feed("y\n", "host", "approve", "host-07", "--accept-risk")
	node.Apply("{apiVersion: holdfast/v1, kind: Webhook, metadata: {name: pager}, spec: {url: 'http://" + frozenAddress +
		"/page', secret: hidden-signing-secret}}")

	node.Run("backup", "-f", filepath.Join(folder, "holdfast.backup"), "--passphrase-file", passphraseFile(t, passphrase))
	answers := map[string]any{}
	for path := range strings.FieldsSeq(
		`ipamhosts/host-01 ipamhosts/host-07 ipamhosts/host-07/history subnets l2templates plans/db/config
		plans/db/operations/2 controllers/lab/config
		controlplane/revisions registries approvals secrets policies events/1 events/9`) {
		answers[path] = answerOf(t, node, path)
	}
	content, err := json.MarshalIndent(answers, "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "answers.json"), append(content, '\n'), 0o644))
	node.Stop()
	require.Zero(t, harness.Run(t, exec.Command("tar", "-czf", filepath.Join(folder, "data.tar.gz"), "-C", node.DataDir,
		"raft", "state.db", "local.db", "cluster.key")).Code)
}
