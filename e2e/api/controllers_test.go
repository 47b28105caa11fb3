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

func TestCheckingAControllerChangesNothing(t *testing.T) {
	t.Parallel()
	node, sites := startWithPlan(t)
	sites.Actions()
	said := node.Run("controller", "check", "lab")
	assert.Regexp(t, `power b +observes +passed +unfenced`, said)
	assert.Regexp(t, `proxy db +keeps to a deadline +passed`, said)
	assert.Empty(t, sites.Actions())

	sites.Change("b", func(s *harness.Site) { s.Dark = true })
	result := node.Try("", "controller", "check", "lab")
	result.Expect(t, 1, "controller lab failed a check")
	assert.Regexp(t, `power b +observes +failed +it is unknown: the BMC does not answer`, result.Stdout)
	node.Fails(4, "nowhere", "controller", "check", "nowhere")
}

func TestACheckFindsAnObservationThatActs(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	toggle := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/manifest":
			fmt.Fprint(w, harness.PowerManifest)
		case "/v1/call":
			fmt.Fprintf(w, `{"state": %q}`, []string{"fenced", "unfenced"}[calls.Add(1)%2])
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(toggle.Close)
	node := harness.StartNode(t, "--site", "a")
	node.Apply(`{controllers: {infrastructure: [
		{id: pdu, type: external, site: a, connection: {url: "` + toggle.URL + `"}, capabilities: [power]}]}}`)
	result := node.Try("", "controller", "check", "pdu", "--resource", "3")
	assert.Equal(t, 1, result.Code)
	assert.Regexp(t, `power 3 +changes nothing by observing +failed +it was unfenced, and then fenced`, result.Stdout)
}

func TestAControllerIsHeldToItsType(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--node", "a", "--site", "a")
	for _, c := range []struct{ kind, connection, capability, want string }{
		{"ipmy", ``, "power", "ipmi"},
		{"ipmi", `addrss: 127.0.0.1`, "power", "did you mean address"},
		{"ipmi", `address: "127.0.0.1:99999"`, "power", "connection.address: has a port that is not from 1 to 65535"},
		{"ipmi", `address: 127.0.0.1`, "power", "credentials_ref"},
		{"haproxy", `address: "unix:///nowhere/admin.sock"`, "backend", "is a socket, so it needs node"},
		{"haproxy", `address: "127.0.0.1:1"`, "power", "backend"},
		{"haproxy", `address: "127.0.0.1:1"`, "backend", "cannot reach 127.0.0.1:1: connection refused; check the address"},
		{"haproxy", `address: "127.0.0.1:1", node: nobody`, "backend", "nobody"},
		{"fence-agent", `agent: ../fence_dummy`, "power", "not a path"},
		{"fence-agent", `agent: fence_dummy, action: reboot`, "power", "connection.action"},
		{"fence-agent", `agent: fence_dummy, ip: "a\naction=on"`, "power", "must be one line"},
		{"fence-agent", `agent: fence_dummy`, "power", "--fence-agents-dir"},
		{"ocf", `node: a, agent: "heartbeat:Dummy"`, "role", "--ocf-root"},
		{"ocf", `node: a, agent: "heartbeat:../../bin/sh"`, "role", "must be a provider and an agent"},
		{"ocf", `node: a, agent: "heartbeat:mysql", test_passwd: x`, "role", "is a secret"},
		{"libvirt", `uri: "qemu:///system"`, "power", "is a socket, so it needs node"},
		{"libvirt", `uri: "qemu+ssh://127.0.0.1/system"`, "power", "needs host_key"},
		{"libvirt", `uri: "qemu+tcp://127.0.0.1/system"`, "power", "must have the transport unix, tls or ssh"},
		{"libvirt", `uri: "qemu://127.0.0.1/system?no_verify=1"`, "power", "no parameter but socket"},
		{"aws", `region: eu-west-1a, endpoint: "http://127.0.0.1:1"`, "power", "not an availability zone"},
	} {
		entry := fmt.Sprintf("{id: it, site: a, type: %s, connection: {%s}, capabilities: [%s]}",
			c.kind, c.connection, c.capability)
		node.Try("{controllers: {infrastructure: ["+entry+"]}}", "apply", "-f", "-").Expect(t, 2, c.want)
	}
	assert.NotContains(t, node.Run("get", "controllers", "-o", "json"), `"it"`)
	assert.Regexp(t, `(?m)^postgresql .*replication`, node.Run("get", "controllertypes"))
}

func TestABindingIsHeldToItsCapability(t *testing.T) {
	t.Parallel()
	page := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(page.Close)
	sites, node := harness.StartController(t), harness.StartNode(t, "--site", "a")
	node.Apply(`{controllers: {application: [
		{id: shop, type: http, site: a, connection: {url: "` + page.URL + `"}, capabilities: [health]}]}}`)
	with := func(binding string) string {
		added := "          - {id: page, controller: shop, capability: health, " + binding + "}\n"
		return strings.Replace(sites.Plan(), "bindings:\n", "bindings:\n"+added, 1)
	}
	for binding, want := range map[string]string{
		"role: health, resource: healthz":          "must be a path that starts with /",
		"role: health, params: {staus: 200}":       "did you mean status",
		"role: health, params: {status: [200, 7]}": "must be a whole number from 100 to 599",
		"role: health, params: {contains: {a: b}}": "must be text that a good answer holds",
		"role: shield": "shield",
	} {
		node.Try(with(binding), "apply", "-f", "-").Expect(t, 2, want)
	}
	node.Apply(with("role: health, resource: /healthz, params: {status: [200, 204]}"))
	assert.Regexp(t, `health /healthz +observes +passed +healthy`, node.Run("controller", "check", "shop"))
}

func TestACheckFindsAFenceThatReadsFencedWhileItsSiteIsActive(t *testing.T) {
	node, sites, document := startWith(t, "protects: orders")
	sites.Change("spare", func(site *harness.Site) { site.Off = true })
	node.Apply(replaced(t, document, "capability: power, resource: a", "capability: power, resource: spare"))
	result := node.Try("", "controller", "check", "lab")
	result.Expect(t, 1, "controller lab failed a check")
	assert.Regexp(t, `power spare +agrees with its site +failed +fence power-a of plan db reads fenced, `+
		`but at site a role-a is active`, result.Stdout)

	node.Apply(document)
	node.Run("plan", "fence", "db", "--site", "b")
	assert.Regexp(t, `power b +agrees with its site +passed`, node.Run("controller", "check", "lab"))
}
