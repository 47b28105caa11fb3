//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestLabAVaultStandbysRedirectIsFollowed(t *testing.T) {
	t.Parallel()
	active, standby := "http://"+harness.FreeAddress(t), "http://"+harness.FreeAddress(t)
	var token string
	vault := func(address string, args ...string) *exec.Cmd {
		cmd := exec.Command(labenv.Need(t, "vault", "vault, from conda-forge"), args...)
		cmd.Env = []string{"HOME=" + t.TempDir(), "VAULT_ADDR=" + address, "VAULT_TOKEN=" + token}
		return cmd
	}
	await := func(address string, args ...string) {
		harness.Eventually(t, strings.Join(args[:2], " "), func() bool { return vault(address, args...).Run() == nil })
	}
	for _, address := range []string{active, standby} {
		dir := t.TempDir()
		config := fmt.Sprintf(`disable_mlock = true
			api_addr = %q
			cluster_addr = "https://%s"
			listener "tcp" { address = %q, cluster_address = %[2]q, tls_disable = true }
			storage "raft" { path = %[4]q, performance_multiplier = 1 }`,
			address, harness.FreeAddress(t), strings.TrimPrefix(address, "http://"), dir)
		server := vault(address, "server", "-config", harness.WriteFile(t, dir, "vault.hcl", config))
		harness.Background(t, server).AwaitOutput("Vault server started")
	}
	var keys struct {
		Unseal []string `json:"unseal_keys_hex"`
		Root   string   `json:"root_token"`
	}
	made := labenv.Output(t, vault(active, "operator", "init", "-key-shares=1", "-key-threshold=1", "-format=json"))
	require.NoError(t, json.Unmarshal([]byte(made), &keys))
	token = keys.Root
	await(active, "operator", "unseal", keys.Unseal[0])
	await(active, "secrets", "enable", "-path", "power", "kv-v2")
	await(active, "kv", "put", "power/bmc", "token=hidden-right")
	await(standby, "operator", "raft", "join", active)
	await(standby, "operator", "unseal", keys.Unseal[0])
	await(standby, "kv", "get", "power/bmc")

	// A standby passes requests on itself, unless it cannot or is asked not to.
	var redirects atomic.Int64
	front := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, _ = strings.Cut(standby, "://")
			r.Out.Header.Set("X-Vault-No-Request-Forwarding", "true")
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusTemporaryRedirect {
				redirects.Add(1)
			}
			return nil
		},
	})
	t.Cleanup(front.Close)
	tokenFile := harness.WriteFile(t, t.TempDir(), "token", token)
	node := harness.StartNode(t, "--vault-addr", front.URL, "--vault-token-file", tokenFile)
	node.Apply(harness.BearerController(harness.StartGuardedController(t, "hidden-right"), "vault:power/bmc"))
	assert.Positive(t, redirects.Load())
}
