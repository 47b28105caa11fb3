package databases

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/nftables"
	"holdfast/backend/failover/driver/postgresql"
	"holdfast/backend/failover/spec"
	"holdfast/backend/wire"
)

// This file writes the controllers and the plan. examples/postgresql/holdfast.yaml explains the same settings.

// acceptedLag covers the silence that starts a failover, a recheck and the fence.
const acceptedLag = 25

func newPlan(id string, rejoin bool) *wire.PlanConfig {
	plan := &wire.PlanConfig{
		ID: id, Protects: "a PostgreSQL database",
		Fencing: wire.FencingConfig{
			BootsFenced: true, RecheckSeconds: new(1.0),
			VerifyTimeoutSeconds: new(5.0), SecondaryApplicationTimeoutSeconds: new(1.0),
			Attestation: wire.AttestationConfig{MinFailingSeconds: new(5.0)},
			SelfFence:   wire.SelfFenceConfig{Enabled: true, AfterSeconds: new(20.0), BacksFailover: true, AutoRecover: true},
		},
		Failover: wire.AutomationConfig{
			AutomaticFailover: true, FailOverWhenDead: true, PrimaryUnhealthyForSeconds: new(15.0),
			ApplicationHealth: &wire.HealthConfig{IntervalSeconds: new(0.5), UnhealthyForSeconds: new(5.0), FailOver: true},
		},
	}
	if rejoin {
		plan.Fencing.ReturnToStandby = "automatic"
	}
	return plan
}

// hasDeadMen reports whether each site gets a shield and a dead-man in its own firewall.
func (e *estate) hasDeadMen() bool { return e.stored == nil || e.stored.Fencing.SelfFence.Enabled }

// writer collects the documents.
type writer struct {
	*estate
	spec.Configuration
}

// documents returns the plan, and the controllers that are new or change. What the plan has already stays as it is,
// but for what names the other sites.
func (e *estate) documents() spec.Configuration {
	w := &writer{estate: e}
	plan := cmp.Or(e.stored, newPlan(e.plan, e.request.Rejoin))
	e.checkRepeat()
	for _, s := range e.sites {
		if s.isNew {
			plan.Sites = append(plan.Sites, s.Site)
			plan.Instances = append(plan.Instances, w.instance(s))
			continue
		}
		server := *s.controller
		server.Connection = maps.Clone(server.Connection)
		server.Connection["peers"] = e.peersOf(s)
		w.add(spec.Application, server)
	}
	for _, instance := range plan.Instances {
		for i, b := range instance.Bindings {
			stored := e.controllers[b.Controller]
			if b.Role == driver.RoleShield && (stored == nil || stored.Config.Type == nftables.Name) {
				instance.Bindings[i].Resource = e.shieldedBy(e.site(instance.Site), b.Resource)
			}
		}
	}
	if e.request.Service != "" && len(plan.Service) == 0 {
		plan.Service = []wire.BindingConfig{e.bindingOn(e.request.Service, "clients", driver.RoleService)}
	}
	w.AvailabilityPlans = []wire.PlanConfig{*plan}
	return w.Configuration
}

// checkRepeat keeps a request from seeming to change a plan that exists.
func (e *estate) checkRepeat() {
	if e.stored == nil {
		return
	}
	if e.request.Rejoin && e.stored.Fencing.ReturnToStandby != "automatic" {
		e.problem("The plan exists. To have a former primary rejoin, set its fencing.return_to_standby to automatic.")
	}
	if e.request.RelaxAfterSeconds > 0 && e.replication().Config["relax_after_seconds"] == nil {
		e.problem("The plan exists. To relax replication, set relax_after_seconds in its controllers.")
	}
	for _, s := range e.sites {
		if !s.isNew && s.Fence != "" {
			e.note("Site %s is in the plan already, and keeps its fences.", s.Site)
		}
	}
}

// add leaves a controller that exists in its list.
func (w *writer) add(category string, config wire.ControllerConfig) {
	if stored := w.controllers[config.ID]; stored != nil {
		category = stored.Category
	}
	if category == spec.Application {
		w.Controllers.Application = append(w.Controllers.Application, config)
		return
	}
	w.Controllers.Infrastructure = append(w.Controllers.Infrastructure, config)
}

// addNew refuses to overwrite a controller that is something else.
func (w *writer) addNew(category string, config wire.ControllerConfig) {
	if stored := w.controllers[config.ID]; stored != nil && stored.Config.Type != config.Type {
		w.problem("A controller %s of the type %s exists. Choose another name for the plan.", config.ID, stored.Config.Type)
	}
	w.add(category, config)
}

func capabilities(ids ...string) (all []wire.CapabilityConfig) {
	for _, id := range ids {
		all = append(all, wire.CapabilityConfig{ID: id})
	}
	return all
}

// replication is that capability of a new site: as the plan's first site has it, or else as the request says.
func (e *estate) replication() wire.CapabilityConfig {
	if e.stored != nil {
		return wire.CapabilityConfig{ID: "replication", Config: e.sites[0].controller.Capability("replication").Config}
	}
	config := map[string]json.RawMessage{"max_lag_seconds": json.RawMessage(fmt.Sprint(acceptedLag))}
	if after := e.request.RelaxAfterSeconds; after > 0 {
		config["relax_after_seconds"] = json.RawMessage(fmt.Sprint(after))
	}
	return wire.CapabilityConfig{ID: "replication", Config: config}
}

func (w *writer) instance(s *site) wire.InstanceConfig {
	server, firewall := w.plan+"-postgres-"+s.Site, w.plan+"-firewall-"+s.Site
	w.addNew(spec.Application, wire.ControllerConfig{
		ID: server, Type: postgresql.Type.Name, Site: s.Site, Connection: w.connectionOf(s),
		Auth: &wire.ControllerAuthConfig{
			Method: driver.Password.Name, CredentialsRef: w.own.Credentials, Config: map[string]string{"username": w.own.User},
		},
		Capabilities: append(capabilities("role", "stop", "health", "restart"), w.replication()),
	})
	bind := func(role driver.Role, controller, capability string) wire.BindingConfig {
		return wire.BindingConfig{ID: capability + "-" + s.Site, Role: role, Controller: controller, Capability: capability}
	}
	bindings := []wire.BindingConfig{
		w.fence(s), bind(driver.RoleFence, server, "stop"),
		bind(driver.RoleSwitchover, server, "role"), bind(driver.RoleReadiness, server, "replication"),
		bind(driver.RoleHealth, server, "health"),
	}
	if w.stored == nil || w.stored.Failover.ApplicationHealth != nil {
		bindings = append(bindings, bind(driver.RoleRecovery, server, "restart"))
	}
	if w.hasDeadMen() {
		w.addNew(spec.Infrastructure, wire.ControllerConfig{
			ID: firewall, Type: nftables.Name, Site: s.Site, Capabilities: capabilities("shield", "dead-man"),
			Connection: map[string]string{driver.Node.Name: s.Node, nftables.NodeLoads.Name: "true"},
		})
		port := s.found.Connection["port"]
		shield, deadMan := bind(driver.RoleShield, firewall, "shield"), bind(driver.RoleDeadMan, firewall, "dead-man")
		shield.Required, shield.Params = true, map[string]json.RawMessage{"ports": json.RawMessage(port)}
		deadMan.Resource = port
		bindings = append(bindings, shield, deadMan)
	}
	return wire.InstanceConfig{ID: w.plan + "-" + s.Site, Site: s.Site, Bindings: bindings}
}

func (e *estate) connectionOf(s *site) map[string]string {
	connection := maps.Clone(s.found.Connection)
	connection[driver.Node.Name], connection["peers"] = s.Node, e.peersOf(s)
	connection[postgresql.StartAtBoot.Name] = "true"
	switch {
	case e.stored != nil:
		for _, key := range []string{"sslmode", driver.CA.Name} {
			connection[key] = e.sites[0].controller.Connection[key]
		}
		maps.DeleteFunc(connection, func(_, value string) bool { return value == "" })
	case slices.ContainsFunc(e.sites, func(other *site) bool { return other.runs() && !other.found.TLS }):
		connection["sslmode"] = "disable"
	default:
		connection["sslmode"] = "require" // Debian's certificate is self-signed, and names no address
	}
	return connection
}

func (e *estate) peersOf(s *site) string {
	var peers []string
	for _, other := range e.sites {
		if other != s {
			peers = append(peers, other.Site+"="+net.JoinHostPort(other.address.String(), other.found.Connection["port"]))
		}
	}
	if !s.isNew && !slices.ContainsFunc(e.sites, func(other *site) bool { return other.isNew }) {
		return s.controller.Connection["peers"]
	}
	return strings.Join(peers, ",")
}

// peerHost finds a site's address in a connection's peers, or returns "".
func peerHost(peers, site string) string {
	for _, entry := range driver.Split(peers) {
		if address, is := strings.CutPrefix(entry, site+"="); is {
			host, _, _ := net.SplitHostPort(driver.WithPort(address, "5432")) // the controller has been checked
			return host
		}
	}
	return ""
}

// shieldedBy adds the addresses of the sites that a shield does not know yet.
func (e *estate) shieldedBy(s *site, resource string) string {
	addresses := driver.Split(resource)
	for _, other := range e.sites {
		if other != s && (other.isNew || s.isNew) {
			addresses = append(addresses, other.address.String())
		}
	}
	if slices.Equal(addresses, driver.Split(resource)) {
		return resource
	}
	return strings.Join(addresses, ",")
}
