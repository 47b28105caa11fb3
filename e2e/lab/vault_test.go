//go:build lab

package lab

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

func TestLabSecretsComeFromARealVault(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	address := harness.FreeAddress(t)
	ca := filepath.Join(dir, "vault-ca.pem")
	vault := func(args ...string) *exec.Cmd {
		cmd := exec.Command(labenv.Need(t, "vault", "vault, from conda-forge"), args...)
		cmd.Env = []string{"HOME=" + dir, "VAULT_ADDR=https://" + address, "VAULT_CACERT=" + ca, "VAULT_TOKEN=root"}
		return cmd
	}
	run := func(command string) string { return labenv.Output(t, vault(strings.Fields(command)...)) }
	serve := vault("server", "-dev-tls", "-dev-tls-cert-dir", dir, "-dev-root-token-id", "root", "-dev-listen-address",
		address, "-dev-no-store-token")
	serve.Env = serve.Env[:1]
	server := harness.Background(t, serve)
	server.AwaitOutput("Root Token")
	run("secrets enable -path team/power kv-v2")
	run("secrets enable -path old kv")
	harness.Eventually(t, "the engine is ready", func() bool {
		return vault("kv", "put", "team/power/site-a/bmc", "token=hidden-right", "other=hidden-wrong").Run() == nil
	})
	run("kv put secret/forbidden token=hidden-right")
	run("policy write node " + harness.WriteFile(t, dir, "policy.hcl",
		`path "team/power/data/*" { capabilities = ["read"] }
		path "old/*" { capabilities = ["read"] }`))
	tokenFile := harness.WriteFile(t, dir, "token", run("token create -policy node -field token")+"\n")

	node := harness.StartNode(t, "--vault-addr", "https://"+address, "--vault-ca", ca, "--vault-token-file", tokenFile)
	url := harness.StartGuardedController(t, "hidden-right")
	register := func(path string) harness.Result {
		return node.Try(harness.BearerController(url, "vault:"+path), "apply", "-f", "-", "--force")
	}
	for path, problem := range map[string]string{
		"team/power/site-a/bmc#other": "401",
		"team/power/site-a/absent":    "no such secret in Vault",
		"secret/forbidden":            "refused by Vault",
		"old/x":                       "version 2",
	} {
		register(path).Expect(t, 2, problem)
	}
	register("team/power/site-a/bmc").Expect(t, 0, "")

	run("kv put team/power/site-a/bmc token=hidden-wrong")
	register("team/power/site-a/bmc").Expect(t, 2, "401")
	run("kv rollback -version 1 team/power/site-a/bmc")
	harness.WriteFile(t, dir, "token", "hidden-revoked")
	register("team/power/site-a/bmc").Expect(t, 2, "refused by Vault")
	harness.WriteFile(t, dir, "token", run("token create -policy node -field token"))
	controller := harness.StartController(t)
	node.Apply(strings.Replace(controller.Plan(), "capabilities:",
		`auth: {method: bearer, credentials_ref: "vault:team/power/site-a/bmc"}, capabilities:`, 1))
	node.Run("plan", "adopt", "db", "--site", "a")

	run("operator seal")
	register("team/power/site-a/bmc").Expect(t, 2, "sealed")
	server.Stop()
	assert.Contains(t, node.Run("plan", "failover", "db", "--site", "b"), "ACTIVE at site b",
		"a failover does not need Vault")
	assert.NotContains(t, node.Stderr()+node.Run("audit", "export"), "hidden")
}
