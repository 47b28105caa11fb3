package api

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/99designs/gqlgen/graphql/introspection"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

// stall opens requests whose bodies never come, until the caller's next one is refused. It returns the way to end them.
func stall(t *testing.T, caller *harness.Node, path string, count int) (end func()) {
	var connections []net.Conn
	end = func() {
		for _, connection := range connections {
			_ = connection.Close() // nothing was sent on it
		}
	}
	t.Cleanup(end)
	open := func() {
		connection, err := net.Dial("tcp", strings.TrimPrefix(caller.URL, "http://"))
		require.NoError(t, err)
		connections = append(connections, connection)
		_, err = fmt.Fprintf(connection,
			"POST %s HTTP/1.1\r\nHost: node\r\nAuthorization: Bearer %s\r\nContent-Length: 2\r\n\r\n{", path, caller.Token)
		require.NoError(t, err)
	}
	for range count {
		open()
	}
	harness.Eventually(t, "the caller is refused", func() bool {
		status, _ := caller.Request(http.MethodGet, "/api/v1/kinds", "")
		open() // the question may have taken the place of one
		return status == http.StatusTooManyRequests
	})
	return end
}

func TestAFloodRefusesItsSenderAlone(t *testing.T) {
	t.Parallel()
	node, _ := startWithPlan(t)
	script := node.As(node.Run("token", "create", "script"))
	stranger := node.As("")
	agent := node.As(node.Run("token", "create", "--host", "h1"))
	neighbour := node.As(node.Run("token", "create", "--host", "h2"))
	stall(t, stranger, "/auth/password", 500)
	stall(t, agent, "/api/v1/agent/report", 100)
	endFlood := stall(t, script, "/api/v1/apply", 1000)

	for _, path := range []string{"/", "/graphql", "/v1/images", "/api/v1/kinds"} {
		response, err := http.Get(node.URL + path)
		require.NoError(t, err)
		answer, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, http.StatusTooManyRequests, response.StatusCode)
		assert.Equal(t, "1", response.Header.Get("Retry-After"))
		assert.Contains(t, string(answer), `"code":"RATE_LIMITED"`)
	}
	for _, caller := range []*harness.Node{stranger, agent, script} {
		for _, path := range []string{"/health/live", "/health/ready"} {
			status, _ := caller.Request(http.MethodGet, path, "")
			assert.Equal(t, http.StatusOK, status)
		}
	}
	_, answer := neighbour.Request(http.MethodGet, "/api/v1/agent/file", "")
	assert.Contains(t, answer, "there is no IpamHost default/h2")
	status, _ := node.Request(http.MethodGet, "/", "")
	assert.Equal(t, http.StatusOK, status, "someone who is signed in gets the console, at the strangers' address")
	assert.Equal(t, "Plan db is ACTIVE at site b.\n", node.Run("plan", "failover", "db", "--site", "b"))

	command := harness.Command(t, nil, "plan", "failover", "db", "--site", "a")
	command.Env = append(command.Env, "HOLDFAST_URL="+node.URL, "HOLDFAST_TOKEN="+script.Token)
	waiting := harness.Background(t, command)
	harness.Eventually(t, "the command is refused", func() bool {
		return strings.Contains(node.Run("audit", "export"), "/api/v1/plans/db")
	})
	endFlood()
	assert.Equal(t, "Plan db is ACTIVE at site a.\n", waiting.Wait().Stdout)
}

func TestEveryRouteBoundsItsBody(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	viewer := node.AddUser("watcher", "viewer")
	const mib = 1 << 20
	for _, c := range []struct {
		caller     *harness.Node
		path, body string
		answer     string
	}{
		{node, "/api/v1/apply", strings.Repeat("#", 64*mib), "holds no documents"},
		{node, "/api/v1/apply", strings.Repeat("#", 64*mib+1), "larger than 64 MiB"},
		{node, "/graphql", strings.Repeat(" ", 64*mib+1), "larger than 64 MiB"},
		{viewer, "/graphql", strings.Repeat(" ", mib+1), "the role operator to send more than 1 MiB"},
		{node, "/api/v1/users", strings.Repeat(" ", mib+1), "larger than 1 MiB"},
		{node, "/v1/deploy/controlplane:validate", strings.Repeat("#", mib+1), "larger than 1 MiB"},
		{node, "/v1/images:load", strings.Repeat("[", 101), "nested more than 100 deep"},
		{node, "/graphql", `{"variables": {"a": [` + strings.Repeat("0,", 500_000) + "0]}}", "more than 500000 values"},
		{node.As(""), "/auth/password", `{"username": "` + strings.Repeat("a", 16<<10) + `"}`, "send JSON"},
	} {
		// The second does not say how long it is.
		for _, body := range []io.Reader{strings.NewReader(c.body), io.MultiReader(strings.NewReader(c.body))} {
			request, err := http.NewRequest(http.MethodPost, node.URL+c.path, body)
			require.NoError(t, err)
			request.Header = http.Header{
				"Authorization": {"Bearer " + c.caller.Token},
				"Content-Type":  {"application/json"},
				"Expect":        {"100-continue"},
			}
			response, err := http.DefaultClient.Do(request)
			require.NoError(t, err, c.path)
			answer, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Contains(t, string(answer), c.answer, c.path)
		}
	}
	node.Try(strings.Repeat("#", 64*mib), "apply", "-f", "-").Expect(t, 2, "larger than 64 MiB")
	node.Fails(2, "longer than 4096 characters", "get", "hosts", "-l", strings.Repeat("a", 4097))
}

func TestGraphQLRefusesAQueryBeforeTheWorkOfCheckingIt(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	assert.Contains(t, node.GraphQL(introspection.Query, nil), `"name":"hostImpact"`)
	for refusal, query := range map[string]string{
		"names 501 fields":    "{" + strings.Repeat("__typename ", 501) + "}",
		"longer than 256 KiB": "{__typename}" + strings.Repeat(" ", 256<<10),
		"token limit":         "{__typename" + strings.Repeat(" @a", 7500) + "}",
		"costs 150000":        "{a: exportHosts b: exportHosts c: exportHosts}",
		"costs 122051": "{__schema {types {fields {type {fields {type {name} a: type {name} b: type {name} c: " +
			"type {name} " + strings.Repeat("name ", 16) + "}}}}}}",
	} {
		assert.Contains(t, node.TryGraphQL(query, nil), refusal)
	}
	assert.Equal(t, 200,
		strings.Count(node.TryGraphQL("{plans {"+strings.Repeat("a: id a: state ", 50)+"}}", nil), `"message"`))
}

func TestAStreamsMalformedBodyIsNotLogged(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	for _, body := range []string{
		`{"variables": {"password": "hunter2"`, `{"query": 1, "variables": {"password": "hunter2"}}`,
	} {
		request, err := http.NewRequest(http.MethodPost, node.URL+"/graphql", strings.NewReader(body))
		require.NoError(t, err)
		request.Header = http.Header{
			"Authorization": {"Bearer " + node.Token},
			"Content-Type":  {"application/json"},
			"Accept":        {"text/event-stream"},
		}
		response, err := node.HTTP.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, http.StatusBadRequest, response.StatusCode)
	}
	node.Stop()
	assert.NotContains(t, node.Stderr(), "hunter2")
}

func TestLargeAnswersAreStreamedOrRefused(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	routes := strings.Repeat("{to: 198.51.100.0/24, via: 10.0.1.254, metric: 1}, ", 350)
	documents := harness.Subnet(1) + "---\n{apiVersion: ipam.mirantis.com/v1alpha1, kind: L2Template, " +
		`metadata: {name: large, labels: {ipam/DefaultForNamespace: "1"}}, spec: {npTemplate: '{version: 2, ethernets: ` +
		`{eno1: {addresses: [ {{ip "0:net-1"}} ], routes: [` + routes + "]}}}'}}\n"
	for n := range 60 {
		documents += fmt.Sprintf("---\n{apiVersion: ipam.mirantis.com/v1alpha1, kind: IpamHost, metadata: {name: h%d}, "+
			"spec: {nicMACmap: [{name: eno1, mac: '02:00:00:00:00:%02x', primary: true}]}}\n", n, n)
	}
	node.Apply(documents)
	repeated := func(count int, field string) (fields string) {
		for n := range count {
			fields += fmt.Sprintf("a%d: %s ", n, field)
		}
		return fields
	}
	assert.Contains(t, node.TryGraphQL("{"+repeated(35, "hosts(first: 500) {nodes {effective {content}}}")+"}", nil),
		"the request costs")
	contents := func(count int) string {
		return node.TryGraphQL("{hosts(first: 60) {nodes {effective {"+repeated(count, "content")+"}}}}", nil)
	}
	refusal := contents(40)
	assert.Contains(t, refusal, "larger than 32 MiB")
	assert.Less(t, len(refusal), 500)
	for range 3 { // more than may be held at once
		assert.Equal(t, 2*60, strings.Count(contents(2), "network:"))
	}

	var list struct{ Items []any }
	node.JSON(&list, "get", "hosts")
	assert.Len(t, list.Items, 60)
	assert.Equal(t, 61, strings.Count(node.Run("get", "hosts"), "\n"))
	assert.Equal(t, 60, strings.Count(node.Run("get", "ipaddrs", "-o", "yaml"), "kind: IPaddr"))
	assert.Equal(t, "items: []\n", node.Run("get", "hosts", "-o", "yaml", "-l", "none"))
}

func TestAnApplyThatWouldNotFitTheNodesMemoryIsRefused(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t)
	node.Prefix = []string{"env", "GOMEMLIMIT=100MiB"}
	node.Start()
	node.Try(strings.Repeat("- a: b\n", 150_000), "apply", "-f", "-").Expect(t, 2, "the node may use 104 MB")
	node.Apply(harness.Subnet(1))
}
