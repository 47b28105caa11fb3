package driver

import (
	"cmp"
	"fmt"

	"holdfast/backend/base/secret"
)

// Type is a type of controller. Validation and forms are both made from it.
type Type struct {
	Name string `json:"name"`
	Help string `json:"help"`
	// Connection lists the keys of a controller's `connection`. None is secret.
	Connection []Field `json:"connection"`
	// Others, if set, lets a connection have keys beyond those, and checks each.
	Others func(name, value string) error `json:"-"`
	// OthersHelp says what those keys are.
	OthersHelp string `json:"others,omitempty"`
	// Check, if set, says what is wrong with a connection whose fields are each right.
	Check func(connection map[string]string) error `json:"-"`
	// AuthMethods lists the ways to authenticate. The first is the default.
	AuthMethods []AuthMethod `json:"auth_methods"`
	// Offers is empty for a type whose controllers serve a manifest of their own.
	Offers []Offer `json:"capabilities"`
	// Spread marks a service that lives on the nodes themselves. Each is called, and answers for its own site.
	Spread bool `json:"-"`
	// Locate, if set, says what a binding acts on. Set it if two connections can reach the same thing.
	Locate func(connection map[string]string, binding Call) []Location `json:"-"`
	// ActsAtOnce promises that an action has had all its effect when the driver returns, unless that is with
	// ErrUnanswered. Without it, an action that activates a site is open until its effect is seen or its time is up.
	ActsAtOnce bool `json:"-"`
	// Forgets marks a target that loses its services and shields when it restarts. The leader observes those often.
	Forgets bool `json:"-"`
	// Open returns a driver for settings that have passed the checks. It contacts nothing.
	Open func(Settings) (Driver, error) `json:"-"`
}

// Offer is a capability of a built-in type.
type Offer struct {
	Capability
	Help string `json:"help"`
	// Resource is nil for a capability that takes none.
	Resource *Field  `json:"resource,omitempty"`
	Params   []Field `json:"params,omitempty"`
	// Check, if set, says what is wrong with a binding whose resource and params are each right.
	Check func(resource string, params Params) error `json:"-"`
	// AnyParams is set for an external controller's capability that does not describe its params.
	AnyParams bool `json:"-"`
}

// ResourceProblem says what is wrong with a binding's resource, or returns nil.
func (o Offer) ResourceProblem(resource string) error {
	if o.Resource != nil {
		return o.Resource.Problem(resource)
	}
	if resource != "" {
		return fmt.Errorf("capability %s takes no resource; remove this", o.ID)
	}
	return nil
}

// Manifest returns what every controller of the type can do, or nil if each has its own.
func (t Type) Manifest() *Manifest {
	if len(t.Offers) == 0 {
		return nil
	}
	manifest := &Manifest{Type: t.Name, Version: "1"}
	for _, offer := range t.Offers {
		manifest.Capabilities = append(manifest.Capabilities, Described{Capability: offer.Capability})
	}
	return manifest
}

// Offer finds a capability by its id.
func (t Type) Offer(id string) (Offer, bool) {
	for _, offer := range t.Offers {
		if offer.ID == id {
			return offer, true
		}
	}
	return Offer{}, false
}

// OfferOf finds a capability of one controller of the type, which may have a manifest of its own.
func (t Type) OfferOf(manifest *Manifest, id string) (Offer, bool) {
	if len(t.Offers) > 0 {
		return t.Offer(id)
	}
	described, found := manifest.Capability(id)
	return Offer{
		Capability: described.Capability, Help: described.Help, Params: described.Params, AnyParams: described.Params == nil,
		Resource: cmp.Or(described.Resource, &Field{Name: "resource", Help: "what it acts on, as the controller names that"}),
	}, found
}

// AuthMethod finds a method by its name. No name means the default.
func (t Type) AuthMethod(name string) (AuthMethod, bool) {
	for _, method := range t.AuthMethods {
		if name == "" || method.Name == name {
			return method, true
		}
	}
	return AuthMethod{}, false
}

// AuthMethod is one way to authenticate to a target.
type AuthMethod struct {
	Name string `json:"name"`
	// Config lists the keys of `auth.config`, and Secrets the keys of the secret that `credentials_ref` names.
	Config  []Field  `json:"config,omitempty"`
	Secrets []string `json:"secrets,omitempty"`
	// SecretsFor is set if the keys of the secret depend on the config.
	SecretsFor func(config map[string]string) []string `json:"-"`
}

// SecretKeys returns the keys that the secret must have, with a config.
func (m AuthMethod) SecretKeys(config map[string]string) []string {
	if m.SecretsFor != nil {
		return m.SecretsFor(config)
	}
	return m.Secrets
}

// The methods that several types have.
var (
	NoAuth   = AuthMethod{Name: "none"}
	Bearer   = AuthMethod{Name: "bearer", Secrets: []string{"token"}}
	Basic    = AuthMethod{Name: "basic", Config: []Field{Username}, Secrets: []string{"password"}}
	Password = AuthMethod{Name: "password", Config: []Field{Username}, Secrets: []string{"password"}}
	MTLS     = AuthMethod{Name: "mtls", Secrets: []string{"cert", "key"}}
)

// Settings are what a driver is opened with. Defaults are filled in.
type Settings struct {
	// Controller is the controller's id.
	Controller string
	Connection map[string]string
	AuthMethod string
	Auth       map[string]string
	Secrets    map[string]secret.Value
	Host       Host
}

// Host describes the node that makes the calls.
type Host struct {
	Site string
	// ClusterPorts are those that the cluster's nodes listen on, which a network fence must spare.
	ClusterPorts []uint16
	// FenceAgents is the only folder whose programs may be run as fence agents.
	FenceAgents string
}

// WithDefaults fills in what some settings leave out.
func (t Type) WithDefaults(settings Settings) Settings {
	method, _ := t.AuthMethod(settings.AuthMethod)
	settings.AuthMethod = method.Name
	settings.Connection = withDefaults(settings.Connection, t.Connection)
	settings.Auth = withDefaults(settings.Auth, method.Config)
	return settings
}

// Connect fills in the defaults, and returns a driver whose answers and errors hold none of the secrets.
func (t Type) Connect(settings Settings) (Driver, error) {
	settings = t.WithDefaults(settings)
	opened, err := t.Open(settings)
	clean := scrub(opened, settings.Auth[Username.Name], settings.Secrets)
	return clean, clean.cleanError(err)
}
