package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
)

func TestAnExternalControllerMayDescribeItsParams(t *testing.T) {
	t.Parallel()
	var description atomic.Value
	description.Store(`"help": "Moves the pool.", "resource": {"help": "the pool's name", "required": true}, "params": [
		{"name": "drain", "help": "how to end sessions", "choices": ["now", "slowly"], "default": "now"},
		{"name": "members", "help": "each site's member", "required": true, "shape": "by-site"}]`)
	balancer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"type": "lb", "version": "1", "capabilities": [{"id": "pool", "roles": ["service"], %s},
			{"id": "bare", "roles": ["service"], "params": []}, {"id": "free", "roles": ["service"]}]}`, description.Load())
	}))
	t.Cleanup(balancer.Close)
	sites, node := harness.StartController(t), harness.StartNode(t)
	registration := `{controllers: {infrastructure: [
		{id: lb, type: external, site: a, connection: {url: "` + balancer.URL + `"}, capabilities: [pool, bare, free]}]}}`
	node.Try(strings.Replace(registration, "pool", "{id: pool, config: {drian: now}}", 1), "apply", "-f", "-").
		Expect(t, 2, "did you mean drain")
	node.Apply(registration)
	with := func(binding string) string {
		return strings.Replace(sites.Plan(), "controller: lab, capability: proxy, resource: db",
			"controller: lb, "+binding, 1)
	}
	const members = "members: {a: one, b: two}"
	for binding, want := range map[string]string{
		"capability: pool, params: {" + members + "}":                         "is missing; give the pool's name",
		"capability: pool, resource: db":                                      "is missing; give each site's member",
		"capability: pool, resource: db, params: {" + members + ", drain: x}": "must be one of now, slowly",
		"capability: bare, params: {any: 1}":                                  "params.any",
	} {
		node.Try(with(binding), "apply", "-f", "-").Expect(t, 2, want)
	}
	node.Apply(with("capability: free, params: {any: 1}"))
	node.Apply(with("capability: pool, resource: db, params: {" + members + "}"))

	assert.Contains(t, node.Run("get", "controller", "lb", "-o", "json"), "how to end sessions")
	shown := node.GraphQL(`{controllers {capabilities {id help params {name}}}}`, nil)
	assert.Contains(t, shown, `{"id":"pool","help":"Moves the pool.","params":[{"name":"drain"},{"name":"members"}]}`)
	assert.Contains(t, shown, `{"id":"bare","help":"","params":[]},{"id":"free","help":"","params":null}`)

	description.Store(`"params": [{"name": "drain", "shape": "round"}]`)
	node.Try(registration, "apply", "--force", "-f", "-").Expect(t, 2, `the param "drain" may have no shape but`)
}
