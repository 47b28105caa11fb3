package wire

// DatabaseStatus is what the PostgreSQL servers of a plan say of themselves now.
type DatabaseStatus struct {
	Plan    string           `json:"plan"`
	Servers []DatabaseServer `json:"servers"`
	// Differences lists the settings that are not the same on all servers that run.
	Differences []SettingDifference `json:"differences"`
}

// DatabaseServer is one site's server.
type DatabaseServer struct {
	Site string `json:"site"`
	// Role is primary, standby, stopped, empty or unknown. Detail says what is amiss.
	Role    string `json:"role"`
	Detail  string `json:"detail,omitempty"`
	Version string `json:"version,omitempty"`

	Timeline uint64 `json:"timeline,omitempty"`
	// Position is how far a primary has written, and how far a standby has received.
	// PositionBytes is the same as a number.
	Position      string  `json:"position,omitempty"`
	PositionBytes float64 `json:"position_bytes,omitempty"`
	Streaming     bool    `json:"streaming,omitempty"`
	// LagBytes is what a standby has not received, and ReplayLagBytes what it has not replayed. Each is absent if unknown.
	LagBytes       *float64 `json:"lag_bytes,omitempty"`
	ReplayLagBytes *float64 `json:"replay_lag_bytes,omitempty"`
	LagSeconds     *float64 `json:"lag_seconds,omitempty"`
	// SyncState is how the primary treats a standby: async, potential, sync or quorum.
	SyncState string `json:"sync_state,omitempty"`

	// PendingRestart names the settings that a restart would change.
	PendingRestart []string `json:"pending_restart"`
	// Mistakes lists what is wrong in its configuration files.
	Mistakes []string `json:"mistakes"`
}

// SettingDifference is a setting that differs between servers.
type SettingDifference struct {
	Name   string      `json:"name"`
	Values []SiteValue `json:"values"`
}

// SiteValue is a setting's value at one site.
type SiteValue struct {
	Site  string `json:"site"`
	Value string `json:"value"`
}

// ProtectRequest asks for a plan that protects the PostgreSQL servers at some sites.
// If the plan exists, they are added.
type ProtectRequest struct {
	Sites []ProtectSite `json:"sites"`
	// FenceCredentials names the secret of the BMCs that the sites' fences give by URL.
	FenceCredentials string `json:"fence_credentials,omitempty"`
	// User and Credentials name a superuser and its secret. Without them, Holdfast makes its own.
	User        string `json:"user,omitempty"`
	Credentials string `json:"credentials,omitempty"`
	// Service is a controller to point at the owner, as CONTROLLER or CONTROLLER:RESOURCE.
	Service string `json:"service,omitempty"`
	// Rejoin has a former primary rejoin by itself.
	Rejoin bool `json:"rejoin,omitempty"`
	// RelaxAfterSeconds is how long writes wait for a synchronous standby that is away. With 0 they wait for ever.
	RelaxAfterSeconds float64 `json:"relax_after_seconds,omitempty"`
	// Apply makes the changes. Without it, nothing changes.
	Apply bool `json:"apply,omitempty"`
}

// ProtectSite is one site of a ProtectRequest.
type ProtectSite struct {
	Site string `json:"site"`
	// Fence is ipmi://USER@ADDRESS, redfish://USER@ADDRESS/SYSTEM, CONTROLLER or CONTROLLER:RESOURCE.
	Fence string `json:"fence,omitempty"`
	// Node, Address and DataDir are needed only where Holdfast cannot tell them.
	Node    string `json:"node,omitempty"`
	Address string `json:"address,omitempty"`
	DataDir string `json:"data_dir,omitempty"`
	// Replace sets the site's data aside, and makes its server a standby.
	Replace bool `json:"replace,omitempty"`
}

// Protection is what a ProtectRequest has found, and has changed or would change.
type Protection struct {
	Plan  string           `json:"plan"`
	Sites []SiteProtection `json:"sites"`
	// Problems must be mended first. While there are any, nothing changes.
	Problems []string `json:"problems"`
	// Notes say what the operator should know or do afterwards.
	Notes []string `json:"notes"`
	// YAML holds the controllers and the plan.
	YAML    string `json:"yaml"`
	Applied bool   `json:"applied"`
	// Approval is the request that the plan waits for, if it takes two people.
	Approval string `json:"approval,omitempty"`
	// Rebuild lists the sites that await a base backup. Rebuild them one at a time.
	Rebuild []string `json:"rebuild"`
}

// SiteProtection is one site's part of a Protection.
type SiteProtection struct {
	Site    string   `json:"site"`
	Found   string   `json:"found"`
	Changes []string `json:"changes"`
}
