package api

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

const refreshed = "granted refresh_token"

func startWithQuirks(t *testing.T, quirks map[string]any, flags ...string) (*harness.Node, *harness.Provider) {
	node := harness.NewNode(t, flags...)
	provider := harness.NewProvider(t, node)
	provider.SetQuirks(quirks)
	provider.Start()
	node.Start()
	return node, provider
}

// browserOfLead signs a new browser in.
func browserOfLead(node *harness.Node, provider *harness.Provider) *harness.Node {
	browser := node.As("")
	browser.HTTP = provider.Browser()
	provider.SignIn(browser.HTTP, node.URL+"/auth/oidc/start", "lead") //nolint:bodyclose // it is closed
	return browser
}

func isIn(who *harness.Node) bool {
	return statusOf(who, http.MethodGet, "/api/v1/me") == http.StatusOK
}

func TestAccessFollowsTheProviderAndOutlivesItsOutage(t *testing.T) {
	t.Parallel()
	node, provider := startWithQuirks(t, nil, "--oidc-recheck", "200ms")
	node.Apply(binding("storage", "groups: [storage], namespaces: [storage]"))
	provider.SetPerson("member", "staff", "storage")
	member := node.As(login(t, node, provider, "member").Stdout)
	token := member.As(member.Run("token", "create"))
	for _, who := range []*harness.Node{member, token} {
		assert.Contains(t, who.Run("whoami"), "operator on namespace storage")
	}

	// Each refresh token is good once, so this also shows that none is lost: not in an outage, nor in a restart.
	for _, path := range []string{"/token", "/me"} {
		provider.SetQuirks(map[string]any{"down": []string{path}})
		provider.AwaitMore("refused "+path, 3)
		assert.True(t, isIn(member) && isIn(token), path)
	}
	provider.SetQuirks(map[string]any{"down": []string{"/token"}})
	provider.AwaitMore("refused /token", 1)
	node.Stop()
	node.Start()
	provider.SetQuirks(nil)
	provider.AwaitMore(refreshed, 2)
	token.Apply(subnetIn("storage", "data", "cidr: 10.1.0.0/24"))

	provider.SetPerson("member", "staff")
	harness.Eventually(t, "the team's role ends", func() bool {
		return !strings.Contains(member.Run("whoami")+token.Run("whoami"), "operator")
	})
	provider.SetClaims("member", nil)
	harness.Eventually(t, "their access ends", func() bool { return !isIn(member) && !isIn(token) })
	token.Fails(3, "does not vouch for member@example.com", "whoami")
	assert.Contains(t, node.Run("audit", "export", "--object", "User member@example.com"), "gives no role")
}

func TestABackChannelLogoutEndsItsSignInAndHasThePersonChecked(t *testing.T) {
	t.Parallel()
	node, provider := startWithQuirks(t, nil, "--oidc-recheck", "1h")
	provider.SetPerson("lead", "on-call")
	desk, laptop := browserOfLead(node, provider), browserOfLead(node, provider)
	command := node.As(login(t, node, provider, "lead").Stdout)
	token := node.As(command.Run("token", "create"))

	provider.SignOut(desk.HTTP)
	assert.False(t, isIn(desk))
	provider.AwaitOutput(refreshed)
	assert.True(t, isIn(laptop) && isIn(token), "signing out is no removal")

	provider.SetPerson("lead")
	provider.SignOut(laptop.HTTP)
	harness.Eventually(t, "all their access ends", func() bool { return !isIn(command) && !isIn(token) })

	notOne := url.Values{"logout_token": {provider.ScriptToken("pipeline", "holdfast", "600")}}
	response, err := http.PostForm(node.URL+"/auth/oidc/backchannel-logout", notOne)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusBadRequest, response.StatusCode)
}

func TestWithoutRefreshTokensALogoutStopsTheTokensUntilTheNextSignIn(t *testing.T) {
	t.Parallel()
	node, provider := startWithQuirks(t, map[string]any{"noRefresh": true})
	provider.SetPerson("lead", "on-call")
	desk := browserOfLead(node, provider)
	token := node.As(node.As(login(t, node, provider, "lead").Stdout).Run("token", "create"))
	assert.Contains(t, node.Try("", "doctor").Stdout, "cannot be asked about lead@example.com")
	provider.SignOut(desk.HTTP)
	harness.Eventually(t, "the token stops", func() bool { return !isIn(token) })
	assert.True(t, isIn(browserOfLead(node, provider)))
	assert.True(t, isIn(token))
}

func TestAScopeThatOnlyOtherClientsHaveIsLeftOut(t *testing.T) {
	t.Parallel()
	quirks := map[string]any{"clientScopes": "openid profile email offline_access"}
	node, provider := startWithQuirks(t, quirks, "--oidc-role-claim", "preferred_username", "--oidc-recheck", "200ms")
	provider.SetClaims("lead", map[string]any{"email": "lead@example.com", "preferred_username": "platform"})
	assert.Contains(t, node.As(login(t, node, provider, "lead").Stdout).Run("whoami"), "role admin")
	provider.AwaitOutput(refreshed)
}

func TestAFailingUserinfoAndAGroupOverageAreTakenForWhatTheyAre(t *testing.T) {
	t.Parallel()
	node, provider := startWithQuirks(t, map[string]any{"richIdToken": true, "down": []string{"/me"}})
	provider.SetClaims("lead", map[string]any{"groups": []string{"on-call"}})
	assert.Equal(t, "oidc:lead (oidc), with the role operator\n",
		node.As(login(t, node, provider, "lead").Stdout).Run("whoami"))
	provider.SetClaims("unknown", map[string]any{"email": "unknown@example.com"})
	login(t, node, provider, "unknown").Expect(t, 7, "userinfo")

	provider.SetClaims("busy", map[string]any{
		"email": "busy@example.com", "_claim_names": map[string]string{"groups": "src1"},
		"_claim_sources": map[string]any{"src1": map[string]string{"endpoint": provider.Issuer + "/groups"}},
	})
	login(t, node, provider, "busy").Expect(t, 3, "group overage")
}
