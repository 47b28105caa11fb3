package harness

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"holdfast/backend/driver"
)

// Site is one of a Controller's sites. It starts as a standby.
type Site struct {
	Off, Active bool
	// Stuck makes the switch accept a power-off, and stay on.
	Stuck bool
}

// Controller is an external controller over sites in memory. It fails the test if two are ever active.
type Controller struct {
	URL string
	t   testing.TB

	mu       sync.Mutex
	sites    map[string]*Site
	pointsAt string
	actions  []string
	after    func(driver.Call)
	calls    atomic.Int64
}

// StartController serves the sites a and b.
func StartController(t testing.TB) *Controller {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return StartControllerOn(t, listener)
}

// StartControllerOn is StartController on a given listener, such as one in a namespace.
func StartControllerOn(t testing.TB, listener net.Listener) *Controller {
	c := &Controller{t: t, sites: map[string]*Site{"a": {}, "b": {}}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1/manifest", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"type": "test", "version": "1", "capabilities": [
			{"id": "power", "roles": ["fence"], "class": "compute"}, {"id": "switch", "roles": ["fence"], "class": "network"},
			{"id": "role", "roles": ["switchover"]}, {"id": "proxy", "roles": ["service"]}]}`)
	})
	routes.HandleFunc("POST /v1/call", func(w http.ResponseWriter, r *http.Request) {
		var call driver.Call
		if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
			return // the caller was killed
		}
		c.calls.Add(1)
		answer, after := c.carryOut(call)
		if after != nil {
			after(call)
		}
		_ = json.NewEncoder(w).Encode(answer)
	})
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes}}
	server.Start()
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Plan returns the controller "lab", and the plan "db" over its sites.
func (c *Controller) Plan() string {
	return `controllers:
  infrastructure:
    - {id: lab, type: external, reach: [a, b], connection: {url: "` + c.URL + `"}, capabilities: [power, switch, role, proxy]}
availability_plans:
  - id: db
    sites: [a, b]
    fencing: {fence_timeout_seconds: 2, verify_timeout_seconds: 2, unfence_on_promote: true}
    instances:
      - id: db-a
        site: a
        bindings:
          - {id: power-a, role: fence, required: true, controller: lab, capability: power, resource: a}
          - {id: role-a, role: switchover, controller: lab, capability: role, resource: a}
      - id: db-b
        site: b
        bindings:
          - {id: power-b, role: fence, required: true, controller: lab, capability: power, resource: b}
          - {id: role-b, role: switchover, controller: lab, capability: role, resource: b}
    service:
      - {id: front, controller: lab, capability: proxy, resource: db}
`
}

func (c *Controller) carryOut(call driver.Call) (driver.Answer, func(driver.Call)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	site := c.sites[call.Site]
	switch call.Action {
	case driver.Fence:
		if !site.Stuck {
			site.Off, site.Active = true, false
		}
	case driver.Unfence:
		site.Off = false
	case driver.Promote:
		site.Active = !site.Off
	case driver.Point:
		c.pointsAt = call.Site
	}
	if call.Action != driver.Observe {
		c.actions = append(c.actions, fmt.Sprintf("%s %s", call.Action, call.Site))
	}
	if c.sites["a"].Active && c.sites["b"].Active {
		c.t.Errorf("both sites are active, after %v", c.actions)
	}
	return c.observe(call.Capability, site), c.after
}

func (c *Controller) observe(capability string, site *Site) driver.Answer {
	switch {
	case capability == "proxy":
		return driver.Answer{State: driver.Pointed, Site: c.pointsAt}
	case capability != "role" && site.Off:
		return driver.Answer{State: driver.Fenced}
	case capability != "role":
		return driver.Answer{State: driver.Unfenced}
	case site.Off:
		return driver.Answer{State: driver.Stopped}
	case site.Active:
		return driver.Answer{State: driver.Active}
	}
	return driver.Answer{State: driver.Standby}
}

// Change changes a site behind Holdfast's back.
func (c *Controller) Change(site string, change func(*Site)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c.sites[site])
}

// AfterEachCall sets a function that runs once a call has taken effect, and before it is answered.
func (c *Controller) AfterEachCall(after func(driver.Call)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.after = after
}

// Actions returns the actions since it was last called, such as "fence a". A retry is left out.
func (c *Controller) Actions() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	actions := slices.Compact(c.actions)
	c.actions = nil
	return actions
}

// AwaitCalls waits until a number of further calls have come.
func (c *Controller) AwaitCalls(count int64) {
	c.t.Helper()
	count += c.calls.Load()
	Eventually(c.t, "the controller is called", func() bool { return c.calls.Load() >= count })
}

// PowerManifest is the manifest of a controller that has one compute fence.
const PowerManifest = `{"type": "test", "version": "1", "capabilities": [{"id": "power", "roles": ["fence"], "class": "compute"}]}`

// StartGuardedController returns the URL of a controller that wants a bearer token, and repeats a wrong one.
func StartGuardedController(t testing.TB, token string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sent := r.Header.Get("Authorization"); sent != "Bearer "+token {
			http.Error(w, fmt.Sprintf(`{"detail": %q}`, sent), http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, PowerManifest)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// BearerController returns the document that registers such a controller as "bmc".
func BearerController(url, credentialsRef string) string {
	return fmt.Sprintf("{controllers: {infrastructure: [{id: bmc, type: external, site: a, connection: {url: %q}, "+
		"auth: {method: bearer, credentials_ref: %q}, capabilities: [power]}]}}", url, credentialsRef)
}
