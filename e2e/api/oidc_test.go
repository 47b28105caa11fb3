package api

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

func startWithProvider(t *testing.T) (*harness.Node, *harness.Provider) {
	node := harness.NewNode(t)
	provider := harness.NewProvider(t, node)
	provider.Start()
	node.Start()
	return node, provider
}

// login runs `holdfast login`, and plays its browser.
func login(t *testing.T, node *harness.Node, provider *harness.Provider, name string) harness.Result {
	command := harness.Background(t, harness.Command(t, nil, "login", "--url", node.URL, "--print-token"))
	link := regexp.MustCompile(`http\S+\n`)
	harness.Eventually(t, "the command shows a link", func() bool { return link.MatchString(command.Stderr()) })
	//nolint:bodyclose // it is closed
	provider.SignIn(provider.Browser(), strings.TrimSpace(link.FindString(command.Stderr())),
		name)
	return command.Wait()
}

func TestGroupsAtTheProviderGiveRoles(t *testing.T) {
	t.Parallel()
	node, provider := startWithProvider(t)
	provider.SetPerson("lead", "staff", "platform")
	provider.SetPerson("guest", "cafeteria")
	lead := node.As(login(t, node, provider, "lead").Stdout)
	assert.Equal(t, "lead@example.com (oidc), with the role admin\n", lead.Run("whoami"))
	login(t, node, provider, "guest").Expect(t, 3, "guest@example.com has no role")
	login(t, node, provider, "nobody").Expect(t, 3, "access_denied")
	assert.NotContains(t, node.Run("get", "users"), "guest")

	script := lead.As(lead.Run("token", "create"))
	provider.SetPerson("lead", "audit")
	login(t, node, provider, "lead").Expect(t, 0, "")
	assert.Contains(t, script.Run("whoami"), "role viewer")
	provider.SetPerson("lead")
	login(t, node, provider, "lead").Expect(t, 3, "has no role")
	script.Fails(3, "not valid", "whoami")
	lead.Fails(3, "has ended", "whoami")

	provider.SetPerson("lead", "platform")
	node.Run("user", "disable", "lead@example.com")
	login(t, node, provider, "lead").Expect(t, 3, "is disabled")
}

func TestAScriptsTokenIsCheckedForIssuerAudienceAndExpiry(t *testing.T) {
	t.Parallel()
	node, provider := startWithProvider(t)
	pipeline := node.As(provider.ScriptToken("pipeline", "holdfast", "600"))
	assert.Equal(t, "oidc:pipeline (service), with the role operator\n", pipeline.Run("whoami"))
	pipeline.Fails(3, "cannot make tokens", "token", "create")
	pipeline.Fails(3, "are for scripts", "console")
	node.As(provider.ScriptToken("stranger", "holdfast", "600")).Fails(3, "has no role", "whoami")
	node.As(provider.ScriptToken("pipeline", "billing", "600")).Fails(3, "audience holdfast", "whoami")
	node.As(pipeline.Token[:len(pipeline.Token)-8]+"AAAAAAAA").Fails(3, "not issued by", "whoami")
	brief := node.As(provider.ScriptToken("pipeline", "holdfast", "1"))
	harness.Eventually(t, "it expires", func() bool {
		return strings.Contains(brief.Try("", "whoami").Stderr, "has expired")
	})

	other := harness.NewProvider(t, harness.NewNode(t))
	other.Start()
	node.As(other.ScriptToken("pipeline", "holdfast", "600")).Fails(3, "not issued by", "whoami")

	provider.Stop()
	pipeline.Run("whoami")
	provider.Start() // with another key
	node.As(provider.ScriptToken("pipeline", "holdfast", "600")).Run("whoami")
	pipeline.Fails(3, "not issued by", "whoami")
}

func TestANodeStartsAndLocalAccountsWorkWhileTheProviderIsDown(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t)
	provider := harness.NewProvider(t, node)
	node.Start()
	node.AddUser("glass", "operator").Apply(harness.Subnet(1))
	status, answer := node.As("").Request(http.MethodGet, "/auth/oidc/start", "")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Contains(t, answer, "local accounts can")

	provider.SetPerson("lead", "platform")
	provider.Start()
	harness.Eventually(t, "the node finds the provider", func() bool {
		response, err := provider.Browser().Get(node.URL + "/auth/oidc/start")
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
	assert.Zero(t, login(t, node, provider, "lead").Code)
}

func TestAFlowBelongsToTheBrowserThatBeganIt(t *testing.T) {
	t.Parallel()
	node, provider := startWithProvider(t)
	provider.SetPerson("lead", "platform")
	signIn := func(
		browser *http.Client, next string, rewrite func(url.Values),
	) (landed string, status int, callback string) {
		browser.CheckRedirect = func(request *http.Request, _ []*http.Request) error {
			if query := request.URL.Query(); request.URL.Path == "/auth" {
				assert.Equal(t, "S256", query.Get("code_challenge_method"))
				rewrite(query)
				request.URL.RawQuery = query.Encode()
			} else if request.URL.Path == "/auth/oidc/callback" {
				callback = request.URL.String()
			}
			return nil
		}
		//nolint:bodyclose // it is closed
		response, _ := provider.SignIn(browser, node.URL+"/auth/oidc/start?next="+url.QueryEscape(next),
			"lead")
		return response.Request.URL.String(), response.StatusCode, callback
	}
	for name, value := range map[string]string{
		"state":          "another",
		"nonce":          "another",
		"code_challenge": strings.Repeat("A", 43),
	} {
		_, status, _ := signIn(provider.Browser(), "/", func(query url.Values) { query.Set(name, value) })
		assert.Equal(t, http.StatusUnauthorized, status, name)
	}
	landed, _, _ := signIn(provider.Browser(), "//127.0.0.1:1/elsewhere", func(url.Values) {})
	assert.Equal(t, node.URL+"/", landed)

	browser := node.As("")
	browser.HTTP = provider.Browser()
	landed, _, callback := signIn(browser.HTTP, "/plans?view=all", func(url.Values) {})
	assert.Equal(t, node.URL+"/plans?view=all", landed)
	assert.Equal(t, http.StatusUnauthorized, statusOf(asBrowser(t, node), http.MethodGet, callback))

	_, answer := browser.Request(http.MethodPost, "/auth/sign-out", "")
	hint := regexp.MustCompile(`id_token_hint=([\w.-]+)`).FindStringSubmatch(answer)
	require.NotNil(t, hint, answer)
	node.As(hint[1]).Fails(3, "no bearer token", "whoami")
	assert.Equal(t, http.StatusUnauthorized, statusOf(browser, http.MethodGet, "/api/v1/me"))
}

func TestAPolicyCanRequireOIDCAndNameEmergencyAccounts(t *testing.T) {
	t.Parallel()
	node, provider := startWithProvider(t)
	provider.SetPerson("first", "platform")
	provider.SetPerson("second", "on-call")
	first := node.As(login(t, node, provider, "first").Stdout)
	second := node.As(login(t, node, provider, "second").Stdout)
	glass := node.AddUser("glass", "operator")
	other := node.AddUser("other", "operator")
	node.Try(harness.Policy("requireOIDC: true, emergencyAccounts: [absent]"), "apply", "-f", "-").Expect(t, 2,
		"no local account absent")
	strict := harness.Policy("controlPlane: 2, requireOIDC: true, emergencyAccounts: [glass]")
	node.Apply(strict)

	other.Apply(controlPlane(t, "info"))
	id := node.Pending().ID
	first.Run("approval", "approve", id)
	other.Fails(7, "only those who sign in", "approval", "approve", id)
	node.As(provider.ScriptToken("pipeline", "holdfast", "600")).Fails(7, "is a script", "approval", "approve", id)
	assert.Equal(t, "pending", node.StateOf(id))
	glass.Run("approval", "approve", id)
	assert.Equal(t, "approved", node.StateOf(id))

	first.Feed("in the admin's hands", "user", "password", "glass", "--password-stdin")
	glass = node.SignIn("glass", "in the admin's hands")
	assert.Contains(t, first.Apply(strict, "--force"), "glass would then count")
	id = node.Pending().ID
	glass.Fails(7, "after the policy named it", "approval", "approve", id)
	second.Run("approval", "approve", id)
	first.Apply(controlPlane(t, "debug"))
	glass.Run("approval", "approve", node.Pending().ID)
}
