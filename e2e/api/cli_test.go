package api

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

func TestEachFailureHasItsExitCodeAndAStableErrorCode(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	for _, c := range []struct {
		command       string
		exit          int
		code, message string
	}{
		{"gte", 2, "INVALID_ARGUMENT", "did you mean `holdfast get`?"},
		{"get subnts", 2, "INVALID_ARGUMENT", "did you mean subnets?"},
		{"get subnets -l =7", 2, "INVALID_ARGUMENT", "cannot read the selector"},
		{"apply -f absent.yaml", 2, "INVALID_ARGUMENT", "cannot read absent.yaml"},
		{"apply -f -", 2, "INVALID_ARGUMENT", "holds no documents"},
		{"delete event 1", 2, "INVALID_ARGUMENT", "events cannot be deleted"},
		{"get subnet lcm -n lab", 4, "NOT_FOUND", "there is no Subnet lab/lcm"},
		{"delete plan ../nodes", 4, "NOT_FOUND", "there is no AvailabilityPlan ../nodes"},
		{"approval approve absent", 4, "NOT_FOUND", "there is no approval request"},
	} {
		result := node.Try("", append(strings.Fields(c.command), "-o", "json")...)
		var failure struct {
			Error struct{ Code, Message string }
		}
		require.NoError(t, json.Unmarshal([]byte(result.Stderr), &failure), result.Stderr)
		assert.Equal(t, []any{c.exit, c.code, ""}, []any{result.Code, failure.Error.Code, result.Stdout}, c.command)
		assert.Contains(t, failure.Error.Message, c.message)
	}
}

func TestEveryKindListsInTheSingularAndThePlural(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	for _, kind := range strings.Fields(
		"ipamhost subnet l2template subnetpool ipaddr controlplane controller plan approval node event") {
		list := node.Run("get", kind, "-o", "json")
		assert.Regexp(t, `^\{\s*"items": \[`, list)
		assert.Equal(t, list, node.Run("get", kind+"s", "-o", "json"))
	}
}

func TestAnApplyIsAllOrNothingAcrossFilesAndSystems(t *testing.T) {
	t.Parallel()
	sites := harness.StartController(t)
	node := harness.StartNode(t)
	dir := t.TempDir()
	write := func(name, content string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	stored := func() string {
		return node.Run("get", "subnets") + node.Run("get", "plans") + node.Run("get", "controllers")
	}
	write("README.md", "not a manifest")
	write("net.yaml", harness.Subnet(1))
	write("plan.yml", sites.Plan())
	write("wrong.yaml", strings.Replace(harness.Subnet(2), "Subnet", "Subnett",
		1)+"---\n"+strings.Replace(harness.Subnet(3), "cidr", "cdir", 1))
	refused := node.Try("", "apply", "-f", dir)
	assert.Equal(t, 2, refused.Code)
	assert.Contains(t, refused.Stderr, "wrong.yaml:2: Subnett default/net-2: kind: unknown kind; did you mean Subnet?")
	assert.Contains(t, refused.Stderr, "wrong.yaml:9: Subnet default/net-3: spec.cdir: unknown key; did you mean cidr?")
	assert.Empty(t, stored())

	write("wrong.yaml", harness.Subnet(2))
	assert.Contains(t, node.Run("apply", "-f", dir, "--dry-run"), "+  cidr: 10.0.2.0/24")
	assert.Empty(t, stored())
	assert.Equal(t, 4, strings.Count(node.Run("apply", "-f", dir), " created\n"))
	assert.Equal(t, 4, strings.Count(node.Run("deploy", "-f", dir), " unchanged\n"))

	node.Run("delete", "subnet", "net-2")
	assert.JSONEq(t, `{"auditRecords": {"nodes": [
		{"action": "delete", "actor": "admin", "address": "127.0.0.1"},
		{"action": "create", "actor": "admin", "address": "127.0.0.1"}]}}`,
		node.GraphQL(`{auditRecords(filter: {object: "Subnet default/net-2"}) {nodes {action actor address}}}`, nil))
}
