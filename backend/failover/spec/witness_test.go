package spec

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

var deviceTypes = Types{"device": {Locate: func(connection map[string]string, call driver.Call) []driver.Location {
	return []driver.Location{driver.At("device", connection["url"], connection).Within(call.Resource)}
}}}

// siteWith returns a site with a binding for each role, through the controller that has the role's name.
func siteWith(name string, roles ...driver.Role) engine.Site {
	site := engine.Site{Name: name}
	for _, role := range roles {
		site.Bindings = append(site.Bindings, engine.Binding{
			ID: string(role) + "-" + name, Site: name, Role: role, Controller: string(role), Resource: name,
			Required: role == driver.RoleFence,
		})
	}
	return site
}

func guardedPlan(bootsFenced bool, sites ...engine.Site) Estate {
	plan := &engine.Plan{ID: "db", Sites: sites}
	plan.Override.Approvals, plan.Fencing.BootsFenced = 2, bootsFenced
	controllers := map[string]*Controller{}
	for _, b := range plan.Bindings() {
		address := map[string]string{"url": "http://192.0.2.1/" + b.Controller}
		controllers[b.Controller] = &Controller{Config: wire.ControllerConfig{Type: "device", Connection: address}}
	}
	return Estate{Plans: map[string]*engine.Plan{"db": plan}, Controllers: controllers}
}

func TestAHealthBindingTakesTwoWhereItIsAWitness(t *testing.T) {
	const fence, role, ready, health = driver.RoleFence, driver.RoleSwitchover, driver.RoleReadiness, driver.RoleHealth
	type sites = []engine.Site
	warm, cold := siteWith("a", fence, role, health), siteWith("a", fence, ready, health)
	edited := func(site engine.Site, edit func(*engine.Binding)) sites {
		site.Bindings = slices.Clone(site.Bindings)
		edit(&site.Bindings[2])
		return sites{site}
	}
	for name, c := range map[string]struct {
		bootsFenced   bool
		before, after sites
		why           string
	}{
		"dropped":   {false, sites{warm}, sites{siteWith("a", fence, role)}, "drops or changes the health binding"},
		"repointed": {false, sites{warm}, edited(warm, func(b *engine.Binding) { b.Resource = "x" }), "drops or changes"},
		"renamed":   {true, sites{cold}, edited(cold, func(b *engine.Binding) { b.ID = "alive" }), ""},

		"added at a warm site": {true, sites{siteWith("a", fence, role)}, sites{warm}, ""},
		"added at a cold site": {false, sites{siteWith("a", fence, ready)}, sites{cold}, "could vouch for site a"},

		"at a new site":              {false, sites{cold}, sites{cold, siteWith("b", fence, ready, health)}, ""},
		"at a new site, with a gate": {true, sites{cold}, sites{cold, siteWith("b", fence, ready, health)}, "for site b"},
		"none at a new site":         {true, sites{cold}, sites{cold, siteWith("b", fence, ready)}, ""},
	} {
		review := NewReview(guardedPlan(c.bootsFenced, c.before...), guardedPlan(c.bootsFenced, c.after...), deviceTypes)
		if c.why == "" {
			assert.Empty(t, review.Plan("db"), name)
		} else {
			assert.Contains(t, review.Plan("db"), c.why, name)
		}
	}
}

func TestAControllerTakesTwoToMoveOrToSilence(t *testing.T) {
	type config = wire.ControllerConfig
	moved := func(c *config) { c.Site = "b" }
	widened := func(c *config) { c.Reach = []string{"v", "w", "x"} }
	reordered := func(c *config) { c.Reach = []string{"w", "v"} }
	disabled := func(c *config) { c.Enabled = new(false) }
	repointed := func(c *config) { c.Connection = map[string]string{"url": "http://192.0.2.9"} }
	for i, c := range []struct {
		role      driver.Role
		url, node string
		edit      func(*config)
		takesTwo  bool
	}{
		{driver.RoleFence, "http://127.0.0.1:8000", "", moved, true},
		{driver.RoleFence, "http://127.0.0.2", "", widened, true},
		{driver.RoleFence, "http://[::1]:8000/bmc", "", widened, true},
		{driver.RoleFence, "http://bmc.localhost", "", widened, true},
		{driver.RoleReadiness, "unix:///run/docker.sock", "", moved, true},
		{driver.RoleFence, "http://localhost", "", reordered, false},
		{driver.RoleFence, "http://localhost", "one", widened, false},
		{driver.RoleFence, "http://192.0.2.1", "", moved, false},
		{driver.RoleFence, "http://192.0.2.1", "", disabled, false},
		{driver.RoleRecovery, "http://localhost", "", moved, false},
		{driver.RoleHealth, "http://192.0.2.1", "", repointed, true},
		{driver.RoleHealth, "http://192.0.2.1", "", disabled, true},
		{driver.RoleHealth, "http://192.0.2.1", "", moved, true},
		{driver.RoleHealth, "http://192.0.2.1", "", widened, false},
		{driver.RoleSwitchover, "http://192.0.2.1", "", disabled, true},
	} {
		id, site := string(c.role), siteWith("a", c.role)
		before, after := guardedPlan(false, site), guardedPlan(false, site)
		was := config{
			Type: "device", Site: "a", Reach: []string{"v", "w"}, Connection: map[string]string{"url": c.url, "node": c.node},
		}
		now := was
		c.edit(&now)
		before.Controllers[id], after.Controllers[id] = &Controller{Config: was}, &Controller{Config: now}
		assert.Equal(t, c.takesTwo, NewReview(before, after, deviceTypes).Controller(id) != "", "row %d", i)
	}
}
