package api

import (
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

// follow opens the stream of changes, and returns a channel that is closed when that ends.
func follow(t *testing.T, node *harness.Node) <-chan struct{} {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, node.URL+"/graphql",
		strings.NewReader(`{"query": "subscription {changes}"}`))
	require.NoError(t, err)
	request.Header = http.Header{
		"Content-Type":  {"application/json"},
		"Accept":        {"text/event-stream"},
		"Authorization": {"Bearer " + node.Token},
	}
	response, err := node.HTTP.Do(request) //nolint:bodyclose // the goroutine does
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body) // it only waits for the end
	}()
	return ended
}

func closed(ended <-chan struct{}) func() bool {
	return func() bool {
		select {
		case <-ended:
			return true
		default:
			return false
		}
	}
}

func TestDisablingSomeoneEndsTheirSignInsTokensAndStreams(t *testing.T) {
	t.Parallel()
	admin := harness.StartNode(t)
	person := admin.AddUser("on-call", "operator")
	script := person.As(person.Run("token", "create", "laptop"))
	streams := []<-chan struct{}{follow(t, person), follow(t, script)}
	bystander := follow(t, admin)
	script.Apply(harness.Subnet(1))

	admin.Run("user", "disable", "on-call")
	for _, stream := range streams {
		harness.Eventually(t, "the stream ends", closed(stream))
	}
	assert.False(t, closed(bystander)())
	admin.Try(harness.Password, "login", "--username", "on-call", "--password-stdin").Expect(t, 3, "is wrong")
	for range 2 {
		person.Fails(3, "has ended", "get", "subnets")
		script.Fails(3, "not valid", "get", "subnets")
		admin.Run("user", "enable", "on-call")
	}
	admin.SignIn("On-Call", harness.Password).Run("get", "subnets")
	admin.Fails(7, "lock yourself out", "user", "disable", "admin")
}

func TestATokenHasARoleAnExpiryAndOneOwner(t *testing.T) {
	t.Parallel()
	admin := harness.StartNode(t)
	person := admin.AddUser("first", "operator")
	other := admin.AddUser("second", "operator")
	reader := person.As(person.Run("token", "create", "reader", "--role", "viewer", "--expires", "1h"))
	reader.Try(harness.Subnet(1), "apply", "-f", "-").Expect(t, 3, "you need the role operator")
	reader.Fails(3, "viewer at most", "token", "create", "--role", "operator")
	reader.Fails(7, "cannot outlast", "token", "create", "--expires", "2h")
	person.Fails(2, "a year at most", "token", "create", "--expires", "never")
	person.Fails(2, "such as 30m", "token", "create", "--expires", "soon")
	admin.Fails(3, "people make their own", "token", "create", "--for", "first")

	brief := person.As(person.Run("token", "create", "--expires", "6s")) // time enough to open a stream
	harness.Eventually(t, "an expiry ends the token's stream", closed(follow(t, brief)))
	brief.Fails(3, "expired", "whoami")

	other.Fails(4, "no such token", "token", "revoke", "reader")
	assert.NotContains(t, other.Run("get", "tokens"), "reader")
	person.Run("token", "revoke", "reader")
	reader.Fails(3, "revoked", "whoami")

	admin.Run("user", "add", "ci", "--role", "operator", "--service")
	pipeline := admin.As(admin.Run("token", "create", "--for", "ci", "--expires", "never"))
	pipeline.Apply(harness.Subnet(1))
	admin.Run("user", "set-role", "ci", "viewer")
	assert.Equal(t, "ci (service), with the role viewer\n", pipeline.Run("whoami"))
	admin.Run("delete", "user", "ci")
	pipeline.Fails(3, "not valid", "whoami")
}

func TestPasswordsAreChangedResetAndNotGuessed(t *testing.T) {
	t.Parallel()
	admin := harness.StartNode(t)
	admin.Try("short", "user", "add", "on-call", "--role", "viewer", "--password-stdin").Expect(t, 2,
		"12 to 1024 characters")
	person := admin.AddUser("on-call", "viewer")
	script := person.As(person.Run("token", "create"))
	person.Try("not the password\nanother long password\n", "user", "password", "--password-stdin").Expect(t, 3,
		"current password is wrong")
	person.Feed(harness.Password+"\r\nanother long password\r\n", "user", "password", "--password-stdin")
	person.Fails(3, "has ended", "whoami")
	script.Run("whoami")
	admin.SignIn("on-call", "another long password")

	admin.Feed("a third long password", "user", "password", "on-call", "--password-stdin")
	script.Fails(3, "not valid", "whoami")

	guesser := admin.As("")
	harness.Eventually(t, "guesses are limited", func() bool {
		status, _ := guesser.Request(http.MethodPost, "/auth/password", `{"username": "on-call", "password": "guess"}`)
		return status == http.StatusTooManyRequests
	})
	admin.Try("a third long password", "login", "--username", "on-call", "--password-stdin").Expect(t, 7, "try again in")
}

func TestLoginIsSavedForItsOwnNodeAlone(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	elsewhere := harness.StartNode(t)
	home := t.TempDir()
	node.AddUser("on-call", "operator")
	run := func(variable, stdin string, args ...string) harness.Result {
		cmd := harness.Command(t, nil, args...)
		cmd.Env = append(cmd.Env, "XDG_CONFIG_HOME="+home, variable)
		cmd.Stdin = strings.NewReader(stdin)
		return harness.Run(t, cmd)
	}
	run("A=", "", "login", "--url", node.URL).Expect(t, 2, "no identity provider")
	run("A=", harness.Password, "login", "--url", node.URL, "--username", "on-call", "--password-stdin").Expect(t, 0, "")
	assert.Contains(t, run("A=", "", "whoami").Stdout, "on-call")
	run("HOLDFAST_URL="+elsewhere.URL, "", "whoami").Expect(t, 3, "sign in with `holdfast login`")
	assert.Contains(t, run("HOLDFAST_DATA_DIR="+elsewhere.DataDir, "", "whoami").Stdout, "admin (local)")

	saved, err := os.ReadFile(filepath.Join(home, "holdfast", "login.json"))
	require.NoError(t, err)
	run("A=", "", "logout").Expect(t, 0, "")
	node.As(strings.Split(string(saved), `"`)[7]).Fails(3, "has ended", "whoami")
}

func TestTheDataFolderLetsALockedOutAdminBackIn(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	node.AddUser("lead", "admin").Run("user", "disable", "admin")
	node.Stop()
	node.Start()
	node.Fails(3, "not valid", "whoami")

	node.Stop()
	require.NoError(t, os.Remove(filepath.Join(node.DataDir, "admin.token")))
	node.Start()
	node.Feed("a new long password", "user", "password", "lead", "--password-stdin")
	assert.Contains(t, node.SignIn("lead", "a new long password").Run("get", "events"), "enabled from the data folder")
}

func TestTLSComesFromFilesThatMayChange(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := harness.NewCertificate(t, dir, "first")
	node := harness.StartNode(t, "--tls-cert", first.CertFile, "--tls-key", first.KeyFile)
	run := func(variables ...string) harness.Result {
		cmd := harness.Command(t, nil, "whoami")
		cmd.Env = append(cmd.Env, variables...)
		return harness.Run(t, cmd)
	}
	servedBy := func(c harness.Certificate) http.Header {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: c.Pool()}}}
		response, err := client.Post(node.URL+"/auth/token", "application/json",
			strings.NewReader(`{"token": "`+node.Token+`"}`))
		require.NoError(t, err)
		defer response.Body.Close()
		return response.Header
	}
	header := servedBy(first)
	assert.Regexp(t, "; HttpOnly; Secure; SameSite=Lax$", header.Get("Set-Cookie"))
	assert.NotEmpty(t, header.Get("Strict-Transport-Security"))
	node.Fails(10, "name that in HOLDFAST_CA", "whoami")

	harness.WriteFile(t, dir, "tls.crt", "half written")
	servedBy(first)
	second := harness.NewCertificate(t, dir, "second")
	run("HOLDFAST_DATA_DIR="+node.DataDir).Expect(t, 0, "")
	run("HOLDFAST_URL="+node.URL, "HOLDFAST_TOKEN="+node.Token, "HOLDFAST_CA="+second.CertFile).Expect(t, 0, "")
}

func TestUnsafeOrIncompleteFlagsAreRefused(t *testing.T) {
	t.Parallel()
	for flags, remedy := range map[string]string{
		"--listen 0.0.0.0:0":                   "--allow-plain-http",
		"--listen :0":                          "--allow-plain-http",
		"--tls-cert x":                         "go together",
		"--tls-cert x --tls-key y":             "no such file",
		"--trusted-proxies proxy":              "addresses and networks",
		"--oidc-admins a":                      "--oidc-issuer is missing",
		"--oidc-issuer http://idp.example.com": "starts with https://",
		"--oidc-issuer https://127.0.0.1:1 --oidc-client-id a": "nobody would have a role",
		"--vault-addr http://127.0.0.1:1":                      "--vault-token-file is missing",
		"--secrets-dir absent":                                 "not a folder",
	} {
		harness.Run(t, harness.Command(t, nil,
			append([]string{"serve", "--listen", "127.0.0.1:0"}, strings.Fields(flags)...)...)).Expect(t, 2, remedy)
	}
}

func TestOnlyAListedProxyIsBelieved(t *testing.T) {
	t.Parallel()
	for proxies, believed := range map[string]bool{"127.0.0.1,10.9.0.0/16": true, "10.9.0.0/16": false} {
		node := harness.StartNode(t, "--trusted-proxies", proxies)
		request, err := http.NewRequest(http.MethodPost, node.URL+"/auth/token",
			strings.NewReader(`{"token": "`+node.Token+`"}`))
		require.NoError(t, err)
		request.Header = http.Header{"X-Forwarded-For": {"198.51.100.1, 192.0.2.7, 10.9.0.1"}, "X-Forwarded-Proto": {"https"}}
		response, err := node.HTTP.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, believed, response.Cookies()[0].Secure)
		from := "127.0.0.1"
		if believed {
			from = "192.0.2.7"
		}
		harness.Eventually(t, "the sign-in is recorded", func() bool {
			return strings.Contains(node.Run("audit", "export", "--action", "sign-in"), `"address":"`+from)
		})
	}
}

func TestTheConsolesPolicyAllowsNothingInline(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	response, err := node.HTTP.Get(node.URL + "/plans")
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Regexp(t, `^default-src 'none'; script-src 'self'; style-src 'self' 'nonce-\w{26}';`,
		response.Header.Get("Content-Security-Policy"))
	assert.NotContains(t, response.Header.Get("Content-Security-Policy"), "unsafe")
}
