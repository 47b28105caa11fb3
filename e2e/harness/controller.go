package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
)

// Site is one resource of a Controller's. It starts as a standby that lacks nothing.
type Site struct {
	Off, Active, Shielded, Sick bool
	// Stuck makes the switch accept a power-off, and stay on. Dark makes it fail every call.
	Stuck, Dark bool
	// Complaint is what a dark switch says, and Obstacle what one says that could not act.
	Complaint, Obstacle string
	Lag                 float64
	// OpenUntil is when its dead-man trips. It is zero until one has been armed.
	OpenUntil time.Time
	// KeepsArmed makes its dead-man accept a disarm, and stay armed.
	Disarmed, KeepsArmed bool
	// Position is how far its log reaches, if that is not 0. Its role refuses an epoch below Epoch.
	Position, Epoch uint64
}

func (s *Site) serves() bool {
	return s.Active && (s.OpenUntil.IsZero() || s.Disarmed || time.Now().Before(s.OpenUntil))
}

// Controller is an external controller over sites in memory. The resources of one plan end in
// its sites' names, a and b. It fails the test if both are ever active.
type Controller struct {
	URL string
	t   testing.TB

	mu          sync.Mutex
	sites       map[string]*Site
	pointsAt    map[string]string
	actions     []string
	after       func(driver.Call)
	calls       atomic.Int64
	credentials sync.Map
}

// StartController serves the sites a and b.
func StartController(t testing.TB) *Controller {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return StartControllerOn(t, listener)
}

// StartControllerOn is StartController on a given listener, such as one in a namespace.
func StartControllerOn(t testing.TB, listener net.Listener) *Controller {
	c := &Controller{t: t, sites: map[string]*Site{}, pointsAt: map[string]string{}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1/manifest", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"type": "test", "version": "1", "capabilities": [
			{"id": "power", "roles": ["fence"], "class": "compute"}, {"id": "switch", "roles": ["fence"], "class": "network"},
			{"id": "role", "roles": ["switchover"]}, {"id": "proxy", "roles": ["service"]},
		{"id": "shield", "roles": ["shield"]},
			{"id": "replica", "roles": ["readiness"]}, {"id": "health", "roles": ["health", "recovery"]},
		{"id": "deadman", "roles": ["dead-man"]}]}`)
	})
	routes.HandleFunc("GET /v1/resources", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"items": [{"id": "a", "name": "Host at site a"}]}`)
	})
	routes.HandleFunc("POST /v1/call", func(w http.ResponseWriter, r *http.Request) {
		var call driver.Call
		if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
			return // the caller was killed
		}
		c.calls.Add(1)
		c.credentials.Store(call.Capability, r.Header.Get("Authorization"))
		answer, after := c.carryOut(call)
		if after != nil {
			after(call)
		}
		_ = json.NewEncoder(w).Encode(answer) // the caller may have been killed
	})
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes}}
	server.Start()
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Registration returns the controller "lab", as the top of a document.
func (c *Controller) Registration() string {
	return `controllers:
  infrastructure:
    - {id: lab, type: external, reach: [a, b, w], connection: {url: "` + c.URL + `"}, ` +
		`capabilities: [power, switch, role, proxy, shield, replica, health, deadman]}
availability_plans:
`
}

var bindings = map[string]string{
	"power":   "role: fence, required: true, controller: lab, capability: power",
	"role":    "role: switchover, controller: lab, capability: role",
	"shield":  "role: shield, required: true, controller: lab, capability: shield",
	"replica": "role: readiness, controller: lab, capability: replica",
	"health":  "role: health, controller: lab, capability: health",
	"restart": "role: recovery, controller: lab, capability: health",
	"deadman": "role: dead-man, controller: lab, capability: deadman",
}

// PlanEntry returns a plan with a power switch and a role at each site, and more bindings if named.
// The resources of any but "db" begin with its id.
func PlanEntry(id, settings string, more ...string) string {
	entry := fmt.Sprintf("  - id: %s\n    sites: [a, b]\n    %s\n    instances:\n", id,
		strings.ReplaceAll(settings, "\n", "\n    "))
	for _, site := range []string{"a", "b"} {
		entry += fmt.Sprintf("      - id: %s-%s\n        site: %[2]s\n        bindings:\n", id, site)
		for _, kind := range append([]string{"power", "role"}, more...) {
			entry += fmt.Sprintf("          - {id: %s-%s, %s, resource: %s}\n", kind, site, bindings[kind],
				strings.TrimPrefix(id+"."+site, "db."))
		}
	}
	return entry + "    service:\n      - {id: front, controller: lab, capability: proxy, resource: " + id + "}\n"
}

// Plan returns the controller, and the plan "db" over its sites.
func (c *Controller) Plan() string {
	return c.Registration() + PlanEntry("db",
		"fencing: {fence_timeout_seconds: 2, verify_timeout_seconds: 2, unfence_on_promote: true}")
}

func (c *Controller) site(resource string) *Site {
	if c.sites[resource] == nil {
		c.sites[resource] = &Site{}
	}
	return c.sites[resource]
}

func (c *Controller) carryOut(call driver.Call) (driver.Answer, func(driver.Call)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	site := c.site(call.Resource)
	if site.Dark && call.Capability == "power" {
		return driver.Answer{State: driver.Unknown, Detail: cmp.Or(site.Complaint, "the BMC does not answer")}, c.after
	}
	if call.Capability == "role" && call.Epoch < site.Epoch {
		return c.observe(call, site), c.after
	}
	switch call.Action {
	case driver.Disarm:
		site.Disarmed = !site.KeepsArmed
	case driver.Fence:
		site.Off = !site.Stuck
		site.Active = site.Active && site.Stuck
	case driver.Unfence:
		site.Off = false
	case driver.Promote, driver.Demote, driver.Rejoin:
		site.Active = !site.Off && call.Action == driver.Promote
	case driver.Raise, driver.Lower:
		site.Shielded = call.Action == driver.Raise
	case driver.Recover:
		site.Sick = false
	case driver.Arm, driver.Feed:
		site.Disarmed = site.Disarmed && call.Action == driver.Feed
		if call.Action == driver.Arm || time.Now().Before(site.OpenUntil) {
			site.OpenUntil = time.Now().Add(time.Duration(call.DurationSeconds * float64(time.Second)))
		}
	case driver.Point:
		c.pointsAt[call.Resource] = call.Site
	}
	if call.Action != driver.Observe && call.Action != driver.Feed {
		c.actions = append(c.actions, fmt.Sprintf("%s %s", call.Action, strings.TrimPrefix(call.Plan+"."+call.Site, "db.")))
	}
	plan := strings.TrimSuffix(call.Resource, call.Site)
	if c.site(plan+"a").serves() && c.site(plan+"b").serves() {
		c.t.Errorf("both sites are active, after %v", c.actions)
	}
	return c.observe(call, site), c.after
}

func (c *Controller) observe(call driver.Call, site *Site) driver.Answer {
	either := func(is bool, yes, no driver.State) driver.Answer {
		if is {
			return driver.Answer{State: yes}
		}
		return driver.Answer{State: no}
	}
	switch call.Capability {
	case "proxy":
		return driver.Answer{State: driver.Pointed, Site: c.pointsAt[call.Resource]}
	case "role":
		answer := either(site.Off, driver.Stopped, either(site.Active, driver.Active, driver.Standby).State)
		answer.Epoch = site.Epoch
		return answer
	case "shield":
		return either(site.Shielded, driver.Raised, driver.Lowered)
	case "replica":
		answer := driver.Answer{State: driver.Ready, LagSeconds: new(site.Lag)}
		if site.Position != 0 {
			answer.Position = new(site.Position)
		}
		return answer
	case "health":
		return either(site.Sick || site.Off, driver.Unhealthy, driver.Healthy)
	case "deadman":
		armed := either(time.Now().Before(site.OpenUntil), driver.Armed, driver.Tripped)
		return either(site.Disarmed, driver.Disarmed, armed.State)
	}
	answer := either(site.Off, driver.Fenced, driver.Unfenced)
	answer.Obstacle = site.Obstacle
	return answer
}

// Look returns a site as it is now.
func (c *Controller) Look(site string) (now Site) {
	c.Change(site, func(s *Site) { now = *s })
	return now
}

// Change changes a site behind Holdfast's back.
func (c *Controller) Change(site string, change func(*Site)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c.site(site))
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

// Credentials returns the Authorization header that each capability was last called with.
func (c *Controller) Credentials() map[string]string {
	all := map[string]string{}
	for capability, header := range c.credentials.Range {
		all[capability.(string)] = header.(string)
	}
	return all
}

// AwaitCalls waits until a number of further calls have come.
func (c *Controller) AwaitCalls(count int64) {
	c.t.Helper()
	count += c.calls.Load()
	Eventually(c.t, "the controller is called", func() bool { return c.calls.Load() >= count })
}

// PowerManifest is the manifest of a controller that has one compute fence.
const PowerManifest = `{"type": "test", "version": "1",
	"capabilities": [{"id": "power", "roles": ["fence"], "class": "compute"}]}`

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
