package databases

import (
	"net/url"
	"slices"
	"strings"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/spec"
	"holdfast/backend/wire"
)

const fenceForms = "ipmi://USER@ADDRESS, redfish://USER@ADDRESS/SYSTEM, or a registered CONTROLLER:RESOURCE"

// fence returns a new site's required fence. For a BMC that is given by its URL, it adds a controller.
func (w *writer) fence(s *site) wire.BindingConfig {
	var fence wire.BindingConfig
	switch {
	case s.Fence == "":
		w.problem("Name the fence of site %s with --fence %[1]s=FENCE. A fence is %s.", s.Site, fenceForms)
	case strings.Contains(s.Fence, "://"):
		fence = w.bmcOf(s)
	default:
		fence = w.bindingOn(s.Fence, "", driver.RoleFence)
	}
	fence.ID, fence.Role, fence.Required = "power-"+s.Site, driver.RoleFence, true
	fence.StopsVoters = []string{s.Node}
	return fence
}

// bmcOf repeats nothing of a URL that it refuses, as that may hold a password. Its query adds to the connection.
func (w *writer) bmcOf(s *site) wire.BindingConfig {
	bmc, err := url.Parse(s.Fence)
	if err != nil || bmc.Host == "" || bmc.User.Username() == "" || bmc.Scheme != "ipmi" && bmc.Scheme != "redfish" {
		w.problem("The fence of site %s must be %s.", s.Site, fenceForms)
		return wire.BindingConfig{}
	}
	system := strings.Trim(bmc.Path, "/")
	_, hasPassword := bmc.User.Password()
	switch {
	case hasPassword || w.request.FenceCredentials == "":
		w.problem("Store the password of site %s's BMC with `holdfast secret set bmc`, "+
			"and name it with --fence-credentials local:bmc.", s.Site)
	case (bmc.Scheme == "redfish") != (system != ""):
		w.problem("The fence of site %s must be %s.", s.Site, fenceForms)
	}
	config := wire.ControllerConfig{
		ID: w.plan + "-bmc-" + s.Site, Type: bmc.Scheme, Capabilities: capabilities("power"),
		Connection: map[string]string{"address": bmc.Host},
		Auth: &wire.ControllerAuthConfig{
			CredentialsRef: w.request.FenceCredentials, Config: map[string]string{"username": bmc.User.Username()},
		},
	}
	if bmc.Scheme == "redfish" {
		config.Connection = map[string]string{"url": "https://" + bmc.Host}
	}
	for key := range bmc.Query() {
		config.Connection[key] = bmc.Query().Get(key)
	}
	// Not the site itself: a host that is cut off need not switch itself off.
	for _, voter := range w.voters {
		if voter.Site != s.Site && !slices.Contains(config.Reach, voter.Site) {
			config.Reach = append(config.Reach, voter.Site)
		}
	}
	w.addNew(spec.Infrastructure, config)
	return wire.BindingConfig{Controller: config.ID, Capability: "power", Resource: system}
}

// bindingOn binds CONTROLLER or CONTROLLER:RESOURCE through the capability that has a role. A fence must cut the power.
func (e *estate) bindingOn(target, id string, role driver.Role) wire.BindingConfig {
	name, resource, _ := strings.Cut(target, ":")
	controller := e.controllers[name]
	if controller == nil {
		e.problem("The %s names no registered controller. `holdfast get controllers` lists them.", role)
		return wire.BindingConfig{}
	}
	for _, enabled := range controller.Config.Capabilities {
		capability, _ := controller.Manifest.Capability(enabled.ID)
		if slices.Contains(capability.Roles, role) && (role != driver.RoleFence || capability.Class == driver.Compute) {
			return wire.BindingConfig{ID: id, Controller: name, Capability: enabled.ID, Resource: resource}
		}
	}
	if role == driver.RoleFence {
		e.problem("Controller %s enables no fence of the class compute.", name)
	} else {
		e.problem("Controller %s enables no %s.", name, role)
	}
	return wire.BindingConfig{}
}
