package api

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/ops/monitor"
	"holdfast/backend/wire"
	"holdfast/e2e/harness"
)

// examine returns the doctor's exit code, and its findings as lines.
func examine(t *testing.T, node *harness.Node) (code int, lines string) {
	result := node.Try("", "doctor", "-o", "json")
	var checkup wire.Checkup
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &checkup), result.Stderr)
	for _, f := range checkup.Findings {
		assert.Equal(t, f.Result != monitor.Passed, f.Remedy != "", f.Detail)
		lines += strings.Join([]string{f.Result, f.Check, f.Detail, f.Remedy}, " ") + "\n"
	}
	return result.Code, lines
}

func TestTheDoctorFindsWhatIsWrongAndSaysWhatToDo(t *testing.T) {
	nodes, _ := startClusterWithPlan(t, "fencing: {"+quickFences+"}")
	code, lines := examine(t, nodes.A)
	assert.Zero(t, code, lines)
	for _, want := range []string{
		"passed engine", "passed disk state.db", " clock ", "passed certificates", "leads 3 voters, with 1 to spare",
		"passed controllers 1 of 1", "never been backed up",
	} {
		assert.Contains(t, lines, want)
	}

	certificate := harness.NewCertificate(t, t.TempDir(), "controller")
	withTLS := "tls: {path: " + filepath.Dir(certificate.CertFile) + "}, controller: {publicUrl: 'https://pot.example', "
	nodes.A.Apply(strings.Replace(frozenPlane, "controller: {", withTLS, 1), "--node", "a", "--no-wait")
	nodes.A.Feed("hidden-token", "secret", "set", "bmc")
	nodes.A.Apply(harness.BearerController(harness.StartGuardedController(t, "hidden-token"), "local:bmc"))
	nodes.A.Feed("hidden-wrong", "secret", "set", "bmc")
	nodes.B.Kill()
	nodes.W.Kill()
	harness.Eventually(t, "quorum is lost", func() bool {
		return nodes.A.Metric(`holdfast_cluster_peer_reachable{peer="w"}`)+nodes.A.Metric("holdfast_cluster_has_quorum") == 0
	})
	code, lines = examine(t, nodes.A)
	assert.Equal(t, 1, code)
	assert.Regexp(t, "failed engine .*no Docker socket.* Install and start Docker", lines)
	assert.Regexp(t, "certificates The Controller's (lasts|expires)", lines)
	assert.Regexp(t, "failed quorum .*b and w cannot be reached.* Bring a missing node back", lines)
	assert.Regexp(t, "failed controllers Controller bmc, from node a: .*401.*holdfast controller check bmc", lines)
	assert.NotContains(t, lines, "hidden")

	nodes.A.Stop()
	nodes.A.Fails(10, "holdfast serve", "doctor")
}

func TestEveryLineOfAJSONLogIsARecord(t *testing.T) {
	t.Parallel()
	sites := harness.StartController(t)
	node := harness.StartNode(t, "--log-format", "json", "--log-level", "debug")
	node.Apply(sites.Plan())
	node.Run("plan", "adopt", "db", "--site", "a")
	refused := harness.Run(t, node.Serve())
	node.Stop()
	fields := ""
	for line := range strings.Lines(node.Stderr() + refused.Stderr) {
		var record struct{ Time, Level, Msg, Plan, Route, Code any }
		require.NoError(t, json.Unmarshal([]byte(line), &record), line)
		require.NotNil(t, record.Msg, line)
		fields += fmt.Sprintln(record.Msg, record.Plan, record.Route, record.Code)
	}
	for _, want := range []string{
		"the node serves",
		" db <nil>",
		"POST /api/v1/plans/:name/adopt 200",
		"the command has failed <nil> <nil> CONFLICT",
		"the node is stopping",
	} {
		assert.Contains(t, fields, want)
	}
	assert.NotContains(t, node.Stderr(), node.Token)
}
