package api

import (
	"encoding/json"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

// asBrowser returns the node as someone sees it who has cookies and no token.
func asBrowser(t *testing.T, node *harness.Node) *harness.Node {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	browser := *node
	browser.Token = ""
	browser.HTTP = &http.Client{Jar: jar}
	return &browser
}

func statusOf(node *harness.Node, method, path string) int {
	status, _ := node.Request(method, strings.TrimPrefix(path, node.URL), "")
	return status
}

func TestNoRouteAnswersWithoutAnIdentity(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	_, description := node.Request(http.MethodGet, "/api/v1/openapi.json", "")
	var openAPI struct{ Paths map[string]map[string]any }
	require.NoError(t, json.Unmarshal([]byte(description), &openAPI))
	require.Contains(t, openAPI.Paths, "/apply")
	routes := []string{"POST /graphql", "GET /graphql", "GET /metrics", "GET /api/v1/openapi.json", "GET /api/v1/absent"}
	for path, methods := range openAPI.Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" /api/v1"+regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "1"))
		}
	}
	for _, node.Token = range []string{"", node.Token + "X"} {
		for _, route := range routes {
			method, path, _ := strings.Cut(route, " ")
			assert.Equal(t, http.StatusUnauthorized, statusOf(node, method, path), route)
		}
		assert.Equal(t, 3, node.Try("", "get", "subnets").Code)
	}
	for _, path := range []string{"/health/live", "/health/ready", "/", "/plans/db", "/favicon.svg"} {
		assert.Equal(t, http.StatusOK, statusOf(node, http.MethodGet, path), path)
	}
}

func TestTheLinkSignsInOnceAndSigningOutEndsEveryCopy(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	first := asBrowser(t, node)
	second := asBrowser(t, node)
	assert.Equal(t, http.StatusOK, statusOf(first, http.MethodGet, node.SignInLink))
	assert.JSONEq(t, `{"me": {"name": "admin", "role": "ADMIN"}}`, first.GraphQL(`{me {name role}}`, nil))
	assert.Equal(t, http.StatusUnauthorized, statusOf(second, http.MethodGet, node.SignInLink))

	address, err := url.Parse(node.URL)
	require.NoError(t, err)
	second.HTTP.Jar.SetCookies(address, first.HTTP.Jar.Cookies(address))
	assert.Equal(t, http.StatusOK, statusOf(second, http.MethodGet, "/api/v1/nodes"))
	assert.Equal(t, http.StatusNoContent, statusOf(first, http.MethodPost, "/auth/sign-out"))
	assert.Equal(t, http.StatusUnauthorized, statusOf(second, http.MethodGet, "/api/v1/nodes"))

	assert.Equal(t, http.StatusOK, statusOf(second, http.MethodGet, strings.TrimSpace(node.Run("console"))))
	harness.Eventually(t, "both sign-ins are audited", func() bool {
		return strings.Count(node.Run("audit", "export", "--outcome", "done"), `"sign-in"`) == 2
	})
}

func TestAnotherSitesPageCannotUseTheCookie(t *testing.T) {
	t.Parallel()
	browser := asBrowser(t, harness.StartNode(t))
	statusOf(browser, http.MethodGet, browser.SignInLink)
	request, err := http.NewRequest(http.MethodPost, browser.URL+"/api/v1/apply", strings.NewReader(harness.Subnet(1)))
	require.NoError(t, err)
	request.Header.Set("Sec-Fetch-Site", "same-site")
	response, err := browser.HTTP.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusForbidden, response.StatusCode)
}

func TestDeletingTheAdminTokenRevokesItAtTheNextStart(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	path := filepath.Join(node.DataDir, "admin.token")
	old := node.Token
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	node.Stop()
	node.Start()
	assert.Equal(t, old, node.Token)
	assert.Empty(t, node.SignInLink)

	node.Stop()
	require.NoError(t, os.Remove(path))
	assertNoFileHolds(t, node.DataDir, old)
	node.Start()
	assert.NotEmpty(t, node.SignInLink)
	node.Run("get", "nodes")
	node.Token = old
	assert.Equal(t, 3, node.Try("", "get", "nodes").Code)
}
