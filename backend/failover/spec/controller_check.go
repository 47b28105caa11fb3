package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/backend/access/credential"
	"holdfast/backend/failover/driver"
	"holdfast/backend/wire"
)

const (
	defaultRevalidation  = 5 * time.Minute
	shortestRevalidation = 30 * time.Second
)

// Revalidation is how often the leader checks that a controller still answers.
func Revalidation(c *wire.ControllerConfig) time.Duration {
	if c.RevalidateSeconds == nil {
		return defaultRevalidation
	}
	return time.Duration(*c.RevalidateSeconds) * time.Second
}

// CheckController reports whether the controller is well enough written to be contacted.
func CheckController(at Place, c *wire.ControllerConfig, types Types) bool {
	before := len(at.document.Problems)
	if c.Site != "" {
		at.Key("site").checkName(c.Site)
	} else if len(c.Reach) == 0 {
		at.Key("site").Problem(
			"is missing; give the site whose nodes call this controller, or list such sites in reach")
	}
	reach := names{}
	for i, site := range c.Reach {
		reach.claim(at.Key("reach").Item(i), site)
	}
	least := int(shortestRevalidation.Seconds())
	if seconds := c.RevalidateSeconds; seconds != nil && (*seconds < least || *seconds > LongestSetting) {
		at.Key("revalidate_seconds").Problem("must be from %d seconds to a year", least)
	}
	checkCapabilities(at.Key("capabilities"), c.Capabilities)

	controllerType, known := types[c.Type]
	if !known {
		at.Key("type").unknown("supported controller type", c.Type, slices.Sorted(maps.Keys(types)))
		return false
	}
	checkConnection(at.Key("connection"), c.Connection, controllerType)
	if builtIn := controllerType.Manifest(); builtIn != nil {
		CheckAgainstManifest(at, c, controllerType, builtIn)
	}
	checkAuth(at.Key("auth"), cmp.Or(c.Auth, &wire.ControllerAuthConfig{}), controllerType)
	for i, capability := range c.Capabilities {
		if capability.Auth != nil {
			checkAuth(at.Key("capabilities").Item(i).Key("auth"), capability.Auth, controllerType)
		}
	}
	return len(at.document.Problems) == before
}

func checkCapabilities(at Place, capabilities []wire.CapabilityConfig) {
	if len(capabilities) == 0 {
		at.Warn("no capability is enabled, so no plan can use this controller")
	}
	listed := map[string]bool{}
	for i, capability := range capabilities {
		if listed[capability.ID] {
			at.Item(i).Problem("%q is listed twice; keep one", capability.ID)
		}
		listed[capability.ID] = true
	}
}

func checkConnection(at Place, connection map[string]string, controllerType driver.Type) {
	declared := maps.Clone(connection)
	for _, name := range slices.Sorted(maps.Keys(connection)) {
		isDeclared := slices.ContainsFunc(controllerType.Connection, func(f driver.Field) bool { return f.Name == name })
		if isDeclared || controllerType.Others == nil {
			continue
		}
		delete(declared, name)
		if err := controllerType.Others(name, connection[name]); err != nil {
			at.Key(name).Problem("%v", err)
		}
	}
	checkFields(at, declared, controllerType.Connection)
	if controllerType.Check == nil {
		return
	}
	if err := controllerType.Check(connection); err != nil {
		at.Problem("%v", err)
	}
}

func checkParamNames(at Place, params driver.Params, offer driver.Offer) {
	if offer.AnyParams {
		return
	}
	var known []string
	for _, field := range offer.Params {
		known = append(known, field.Name)
	}
	if slices.Contains(offer.Roles, driver.RoleReadiness) {
		known = append(known, "max_lag_seconds", "relax_after_seconds")
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if !slices.Contains(known, name) {
			at.Key(name).unknown("parameter of capability "+offer.ID, name, known)
		}
	}
}

func checkFields(at Place, values map[string]string, fields []driver.Field) {
	var known []string
	for _, field := range fields {
		known = append(known, field.Name)
		if err := field.Problem(values[field.Name]); err != nil {
			at.Key(field.Name).Problem("%v", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(known, name) {
			at.Key(name).unknown("setting here", name, known)
		}
	}
}

func checkAuth(at Place, auth *wire.ControllerAuthConfig, controllerType driver.Type) {
	method, found := controllerType.AuthMethod(auth.Method)
	if !found {
		var known []string
		for _, method := range controllerType.AuthMethods {
			known = append(known, method.Name)
		}
		at.Key("method").unknown("supported auth method", auth.Method, known)
		return
	}
	_, errRef := credential.ParseRef(auth.CredentialsRef)
	ref, secrets := at.Key("credentials_ref"), strings.Join(method.SecretKeys(auth.Config), " and ")
	switch {
	case len(method.Secrets) == 0 && auth.CredentialsRef != "":
		ref.Problem("the method %s has no secret; remove this, or name another method", method.Name)
	case len(method.Secrets) > 0 && errRef != nil:
		ref.Problem("%v; the method %s takes its %s from there", errRef, method.Name, secrets)
	}
	for _, name := range method.Secrets {
		if _, misplaced := auth.Config[name]; misplaced {
			at.Key("config").Key(name).Problem("is a secret, and every viewer reads this; " +
				"store it with `holdfast secret set`, and name that in credentials_ref")
			return
		}
	}
	checkFields(at.Key("config"), auth.Config, method.Config)
}

// CheckAgainstManifest refuses capabilities that the controller does not have, and params that they do not take.
func CheckAgainstManifest(at Place, c *wire.ControllerConfig, controllerType driver.Type, served *driver.Manifest) {
	var known []string
	for _, capability := range served.Capabilities {
		known = append(known, capability.ID)
	}
	for i, capability := range c.Capabilities {
		offer, found := controllerType.OfferOf(served, capability.ID)
		if !found {
			at.Key("capabilities").Item(i).unknown("capability in the controller's manifest", capability.ID, known)
			continue
		}
		checkParamNames(at.Key("capabilities").Item(i).Key("config"), capability.Config, offer)
	}
}
