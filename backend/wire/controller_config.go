package wire

import (
	"cmp"
	"encoding/json"
	"slices"

	"holdfast/backend/failover/driver"
)

// ControllerConfig is a controller as users write it. Its JSON names are also a stored format.
type ControllerConfig struct {
	ID     string            `json:"id"`
	Type   string            `json:"type"`
	Labels map[string]string `json:"labels,omitempty"`
	// Site and Reach are the sites whose nodes may call it.
	Site              string                `json:"site,omitempty"`
	Reach             []string              `json:"reach,omitempty"`
	NetworkDomain     string                `json:"network_domain,omitempty"`
	Enabled           *bool                 `json:"enabled,omitempty"`
	Connection        map[string]string     `json:"connection,omitempty"`
	Auth              *ControllerAuthConfig `json:"auth,omitempty"`
	Capabilities      []CapabilityConfig    `json:"capabilities,omitempty"`
	RevalidateSeconds *int                  `json:"revalidate_seconds,omitempty"`
}

// IgnoredKeys names the manifest, which registration fetches.
func (ControllerConfig) IgnoredKeys() []string { return []string{"manifest"} }

// ControllerAuthConfig says how a controller authenticates. It never holds a secret.
type ControllerAuthConfig struct {
	Method         string            `json:"method,omitempty"`
	CredentialsRef string            `json:"credentials_ref,omitempty"`
	Config         map[string]string `json:"config,omitempty"`
}

// CapabilityConfig is a capability that a controller enables.
type CapabilityConfig struct {
	ID     string                     `json:"id"`
	Config map[string]json.RawMessage `json:"config,omitempty"`
	Auth   *ControllerAuthConfig      `json:"auth,omitempty"`
}

// FromShorthand reads a capability that is written as its id alone.
func (c *CapabilityConfig) FromShorthand(id string) error {
	c.ID = id
	return nil
}

// IsEnabled reports whether plans may call the controller.
func (c *ControllerConfig) IsEnabled() bool { return c.Enabled == nil || *c.Enabled }

// Capability returns an enabled capability, or one with no id.
func (c *ControllerConfig) Capability(id string) CapabilityConfig {
	for _, enabled := range c.Capabilities {
		if enabled.ID == id {
			return enabled
		}
	}
	return CapabilityConfig{}
}

// Sites lists those whose nodes may call the controller.
func (c *ControllerConfig) Sites() []string {
	if c.Site == "" {
		return c.Reach
	}
	return append([]string{c.Site}, c.Reach...)
}

// Nodes lists the only nodes that may call the controller, for one that lives on their hosts.
func (c *ControllerConfig) Nodes() []string {
	return driver.Split(cmp.Or(c.Connection[driver.Node.Name], c.Connection["nodes"]))
}

// CallableFrom reports whether nodes at a site may call the controller.
func (c *ControllerConfig) CallableFrom(site string) bool { return slices.Contains(c.Sites(), site) }

// CallableBy reports whether a node may call the controller.
func (c *ControllerConfig) CallableBy(node, site string) bool {
	if !c.CallableFrom(site) {
		return false
	}
	nodes := c.Nodes()
	return len(nodes) == 0 || slices.Contains(nodes, node)
}
