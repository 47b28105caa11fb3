package failover

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// The two lists that controllers are written in.
const (
	infrastructure = "infrastructure"
	application    = "application"
)

// ControllerConfig is a controller as users write it.
type ControllerConfig struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	// Site and Reach are the sites whose nodes may call it.
	Site              string             `json:"site,omitempty"`
	Reach             []string           `json:"reach,omitempty"`
	NetworkDomain     string             `json:"network_domain,omitempty"`
	Enabled           *bool              `json:"enabled,omitempty"`
	Connection        map[string]string  `json:"connection,omitempty"`
	Auth              *AuthConfig        `json:"auth,omitempty"`
	Capabilities      []CapabilityConfig `json:"capabilities,omitempty"`
	RevalidateSeconds *int               `json:"revalidate_seconds,omitempty"`
}

// IgnoredKeys names the manifest, which registration fetches.
func (ControllerConfig) IgnoredKeys() []string { return []string{"manifest"} }

// AuthConfig says how a controller authenticates. It never holds a secret.
type AuthConfig struct {
	Method         string            `json:"method,omitempty"`
	CredentialsRef string            `json:"credentials_ref,omitempty"`
	Config         map[string]string `json:"config,omitempty"`
}

// CapabilityConfig is a capability that a controller enables.
type CapabilityConfig struct {
	ID     string                     `json:"id"`
	Config map[string]json.RawMessage `json:"config,omitempty"`
	Auth   *AuthConfig                `json:"auth,omitempty"`
}

// FromShorthand reads a capability that is written as its id alone.
func (c *CapabilityConfig) FromShorthand(id string) error {
	c.ID = id
	return nil
}

const (
	defaultRevalidation  = 5 * time.Minute
	shortestRevalidation = 30 * time.Second
)

func (c *ControllerConfig) enabled() bool { return c.Enabled == nil || *c.Enabled }

// capability returns an enabled capability, or one with no id.
func (c *ControllerConfig) capability(id string) CapabilityConfig {
	if at := slices.IndexFunc(c.Capabilities, func(enabled CapabilityConfig) bool { return enabled.ID == id }); at >= 0 {
		return c.Capabilities[at]
	}
	return CapabilityConfig{}
}

// sites lists those whose nodes may call it.
func (c *ControllerConfig) sites() []string {
	if c.Site == "" {
		return c.Reach
	}
	return append([]string{c.Site}, c.Reach...)
}

func (c *ControllerConfig) callableFrom(site string) bool { return slices.Contains(c.sites(), site) }

// nodes lists the only nodes that may call it, for one that lives on their hosts.
func (c *ControllerConfig) nodes() []string {
	return driver.Split(cmp.Or(c.Connection[driver.Node.Name], c.Connection["nodes"]))
}

func (c *ControllerConfig) callableBy(node, site string) bool {
	return c.callableFrom(site) && (len(c.nodes()) == 0 || slices.Contains(c.nodes(), node))
}

func (c *ControllerConfig) revalidation() time.Duration {
	if c.RevalidateSeconds == nil {
		return defaultRevalidation
	}
	return time.Duration(*c.RevalidateSeconds) * time.Second
}
