package failover

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/access/credential"
	"holdfast/backend/failover/driver"
)

// longestSetting bounds every setting in seconds, so that none overflows a duration.
const longestSetting = 366 * 24 * 60 * 60

// checkController reports whether the controller is well enough written to be contacted.
func (s *Service) checkController(at place, c *ControllerConfig) bool {
	before := len(at.document.Problems)
	if c.Site != "" {
		at.key("site").checkName(c.Site)
	} else if len(c.Reach) == 0 {
		at.key("site").problem("is missing; give the site whose nodes call this controller, or list such sites in reach")
	}
	reach := names{}
	for i, site := range c.Reach {
		reach.claim(at.key("reach").item(i), site)
	}
	if seconds := c.RevalidateSeconds; seconds != nil && (*seconds < int(shortestRevalidation.Seconds()) || *seconds > longestSetting) {
		at.key("revalidate_seconds").problem("must be from %.0f seconds to a year", shortestRevalidation.Seconds())
	}
	checkCapabilities(at.key("capabilities"), c.Capabilities)

	controllerType, known := s.types[c.Type]
	if !known {
		at.key("type").unknown("supported controller type", c.Type, slices.Sorted(maps.Keys(s.types)))
		return false
	}
	checkConnection(at.key("connection"), c.Connection, controllerType)
	if builtIn := controllerType.Manifest(); builtIn != nil {
		checkAgainstManifest(at, c, builtIn)
	}
	checkAuth(at.key("auth"), cmp.Or(c.Auth, &AuthConfig{}), controllerType)
	for i, capability := range c.Capabilities {
		if offer, builtIn := controllerType.Offer(capability.ID); builtIn {
			checkParamNames(at.key("capabilities").item(i).key("config"), capability.Config, offer)
		}
		if capability.Auth != nil {
			checkAuth(at.key("capabilities").item(i).key("auth"), capability.Auth, controllerType)
		}
	}
	return len(at.document.Problems) == before
}

func checkCapabilities(at place, capabilities []CapabilityConfig) {
	if len(capabilities) == 0 {
		at.warn("no capability is enabled, so no plan can use this controller")
	}
	for i, capability := range capabilities {
		if slices.IndexFunc(capabilities, func(c CapabilityConfig) bool { return c.ID == capability.ID }) < i {
			at.item(i).problem("%q is listed twice; keep one", capability.ID)
		}
	}
}

func checkConnection(at place, connection map[string]string, controllerType driver.Type) {
	own := maps.Clone(connection)
	for _, name := range slices.Sorted(maps.Keys(connection)) {
		if controllerType.Others != nil && !slices.ContainsFunc(controllerType.Connection, func(f driver.Field) bool { return f.Name == name }) {
			if delete(own, name); controllerType.Others(name, connection[name]) != nil {
				at.key(name).problem("%v", controllerType.Others(name, connection[name]))
			}
		}
	}
	if checkFields(at, own, controllerType.Connection); controllerType.Check != nil && controllerType.Check(connection) != nil {
		at.problem("%v", controllerType.Check(connection))
	}
}

func checkParamNames(at place, params driver.Params, offer driver.Offer) {
	var known []string
	for _, field := range offer.Params {
		known = append(known, field.Name)
	}
	if slices.Contains(offer.Roles, driver.RoleReadiness) {
		known = append(known, "max_lag_seconds", "relax_after_seconds")
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if !slices.Contains(known, name) {
			at.key(name).unknown("parameter of capability "+offer.ID, name, known)
		}
	}
}

func checkFields(at place, values map[string]string, fields []driver.Field) {
	var known []string
	for _, field := range fields {
		known = append(known, field.Name)
		if err := field.Problem(values[field.Name]); err != nil {
			at.key(field.Name).problem("%v", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(known, name) {
			at.key(name).unknown("setting here", name, known)
		}
	}
}

func checkAuth(at place, auth *AuthConfig, controllerType driver.Type) {
	method, found := controllerType.AuthMethod(auth.Method)
	if !found {
		var known []string
		for _, method := range controllerType.AuthMethods {
			known = append(known, method.Name)
		}
		at.key("method").unknown("supported auth method", auth.Method, known)
		return
	}
	switch _, err := credential.ParseRef(auth.CredentialsRef); {
	case len(method.Secrets) == 0 && auth.CredentialsRef != "":
		at.key("credentials_ref").problem("the method %s has no secret; remove this, or name another method", method.Name)
	case len(method.Secrets) > 0 && err != nil:
		at.key("credentials_ref").problem("%v; the method %s takes its %s from there", err, method.Name, strings.Join(method.Secrets, " and "))
	}
	for _, name := range method.Secrets {
		if _, misplaced := auth.Config[name]; misplaced {
			at.key("config").key(name).problem("is a secret, and every viewer reads this; store it with `holdfast secret set`, and name that in credentials_ref")
			return
		}
	}
	checkFields(at.key("config"), auth.Config, method.Config)
}

// checkAgainstManifest refuses capabilities that the controller does not have.
func checkAgainstManifest(at place, c *ControllerConfig, served *driver.Manifest) {
	var known []string
	for _, capability := range served.Capabilities {
		known = append(known, capability.ID)
	}
	for i, capability := range c.Capabilities {
		if !slices.Contains(known, capability.ID) {
			at.key("capabilities").item(i).unknown("capability in the controller's manifest", capability.ID, known)
		}
	}
}
