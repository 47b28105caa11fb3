package driver

import (
	"encoding/json"
	"slices"
)

// Role is what a plan uses a capability for.
type Role string

// The roles.
const (
	RoleFence      Role = "fence"
	RoleShield     Role = "shield"
	RoleReadiness  Role = "readiness"
	RoleHealth     Role = "health"
	RoleRecovery   Role = "recovery"
	RoleSwitchover Role = "switchover"
	RoleDeadMan    Role = "dead-man"
	RoleService    Role = "service"
)

// Roles lists every role.
var Roles = []Role{RoleFence, RoleShield, RoleReadiness, RoleHealth, RoleRecovery, RoleSwitchover, RoleDeadMan, RoleService}

// Class says what a fence cuts off.
type Class string

// The classes.
const (
	Compute     Class = "compute"
	Network     Class = "network"
	Resource    Class = "resource"
	Application Class = "application"
)

// Classes lists every class.
var Classes = []Class{Compute, Network, Resource, Application}

// Action is what a call asks for. Every action is idempotent, and Observe changes nothing.
type Action string

// The actions.
const (
	Observe Action = "observe"
	Fence   Action = "fence"
	Unfence Action = "unfence"
	Promote Action = "promote"
	Point   Action = "point"
)

// Activates reports whether the action can make its site active.
func (a Action) Activates() bool { return a == Unfence || a == Promote }

// State is what Observe found.
type State string

// The states.
const (
	Unknown  State = "unknown"
	Fenced   State = "fenced"
	Unfenced State = "unfenced"
	Ready    State = "ready"
	NotReady State = "not_ready"
	Active   State = "active"
	Standby  State = "standby"
	Stopped  State = "stopped"
	Pointed  State = "pointed"
)

var statesOf = map[Role][]State{
	RoleFence:      {Unknown, Fenced, Unfenced},
	RoleReadiness:  {Unknown, Ready, NotReady},
	RoleSwitchover: {Unknown, Active, Standby, Stopped},
	RoleService:    {Unknown, Pointed},
}

// Answers reports whether a binding with the role can be in the state.
func (r Role) Answers(state State) bool { return slices.Contains(statesOf[r], state) }

// Call is one request to a controller.
type Call struct {
	Capability string                     `json:"capability"`
	Action     Action                     `json:"action"`
	Resource   string                     `json:"resource"`
	Params     map[string]json.RawMessage `json:"params"`
	Plan       string                     `json:"plan"`
	// Site is the binding's site. For a service, it is the owner.
	Site string `json:"site"`
	// Epoch lets a target refuse a call that a later decision has overtaken.
	Epoch uint64 `json:"epoch"`
	// TimeoutSeconds is how long the caller waits. A target must not act after that.
	TimeoutSeconds float64 `json:"timeout_seconds"`
}

// Answer is a controller's reply. Only the answer to Observe proves anything.
type Answer struct {
	State  State  `json:"state"`
	Detail string `json:"detail,omitempty"`
	// LagSeconds is nil when a readiness binding does not know its lag.
	LagSeconds *float64 `json:"lag_seconds,omitempty"`
	// Site is where a service points.
	Site string `json:"site,omitempty"`
}
