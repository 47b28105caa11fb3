package driver

import (
	"maps"
	"slices"
	"time"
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
var Roles = []Role{
	RoleFence, RoleShield, RoleReadiness, RoleHealth, RoleRecovery, RoleSwitchover, RoleDeadMan, RoleService,
}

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

	Raise Action = "raise"
	Lower Action = "lower"

	// Relax lets the owner acknowledge writes with no synchronous standby, and Tighten ends that.
	// They are asked only of a readiness binding that sets params.relax_after_seconds.
	Relax   Action = "relax"
	Tighten Action = "tighten"

	Recover Action = "recover"

	// Demote must last across a restart of the target. Promote must undo it, even from Stopped.
	Demote  Action = "demote"
	Promote Action = "promote"
	// Rejoin makes the site a standby of Call.Owner. No observation shows whom a standby follows,
	// so this is the one action that must have had its effect when it succeeds.
	Rejoin Action = "rejoin"
	// Rebuild begins to replace the site's data with a copy of the owner's, and keeps the old data aside.
	// Observe gives Answer.Progress until the copy has ended. A Rejoin follows.
	Rebuild Action = "rebuild"

	// Arm opens a dead-man for Call.DurationSeconds, and Feed extends that, unless it has tripped.
	Arm    Action = "arm"
	Feed   Action = "feed"
	Disarm Action = "disarm"

	Point Action = "point"
)

// Activates reports whether the action can make its site active.
func (a Action) Activates() bool {
	return slices.Contains([]Action{Unfence, Promote, Recover, Arm, Disarm}, a)
}

// State is what Observe found.
type State string

// The states.
const (
	Unknown   State = "unknown"
	Fenced    State = "fenced"
	Unfenced  State = "unfenced"
	Raised    State = "raised"
	Lowered   State = "lowered"
	Ready     State = "ready"
	NotReady  State = "not_ready"
	Healthy   State = "healthy"
	Unhealthy State = "unhealthy"
	Active    State = "active"
	Standby   State = "standby"
	Stopped   State = "stopped"
	Armed     State = "armed"
	Tripped   State = "tripped"
	Disarmed  State = "disarmed"
	Pointed   State = "pointed"
)

var statesOf = map[Role][]State{
	RoleFence:      {Fenced, Unfenced},
	RoleShield:     {Raised, Lowered},
	RoleReadiness:  {Ready, NotReady},
	RoleHealth:     {Healthy, Unhealthy},
	RoleSwitchover: {Active, Standby, Stopped},
	RoleDeadMan:    {Armed, Tripped, Disarmed},
	RoleService:    {Pointed},
}

// States lists every state.
func States() []State {
	return append(slices.Concat(slices.Collect(maps.Values(statesOf))...), Unknown)
}

// Answers reports whether a binding with the role can be in the state.
func (r Role) Answers(state State) bool {
	return state == Unknown || slices.Contains(statesOf[r], state)
}

// Call is one request to a controller.
type Call struct {
	Capability string `json:"capability"`
	Action     Action `json:"action"`
	Resource   string `json:"resource"`
	Params     Params `json:"params"`
	Plan       string `json:"plan"`
	// Site is the binding's site. For a service, it is the owner.
	Site string `json:"site"`
	// Epoch lets a target refuse a call that a later decision has overtaken.
	Epoch uint64 `json:"epoch"`
	// TimeoutSeconds is how long the caller waits. A target must not act after that.
	TimeoutSeconds float64 `json:"timeout_seconds"`

	// Owner is the plan's. It is empty until one is adopted, and when a site fences itself.
	Owner string `json:"owner,omitempty"`
	// DurationSeconds is set for Arm and Feed.
	DurationSeconds float64 `json:"duration_seconds,omitempty"`
	// Role tells Observe which question is asked of a capability that has several roles.
	Role Role `json:"role,omitempty"`
	// Sites is set for a service. It lists the sites that the service may have to point at.
	Sites []string `json:"sites,omitempty"`
}

// Bound is one of a plan's bindings, for a driver that looks after it between calls. Its Call has no action.
type Bound struct {
	Call
	ID string
	// PausedFor is what is left of the plan's pause.
	PausedFor time.Duration
	// ReliedOn says that the plan counts the fence or shield as on, by this node's copy of its status.
	ReliedOn bool
}

// Replication is how an owner treats its standbys.
type Replication string

// The modes of an owner that is set to synchronous replication.
const (
	// Synchronous means that no write is acknowledged before each of Answer.Standbys holds it.
	Synchronous Replication = "synchronous"
	// Stalled means that writes wait for a standby that is not there.
	Stalled Replication = "stalled"
	// Relaxed follows Relax. Answer.Standbys are then those that have caught up.
	Relaxed Replication = "relaxed"
)

// Quorum says that each acknowledged write is on Count of some standbys, and not always on the same ones.
type Quorum struct {
	Count int      `json:"count"`
	Among []string `json:"among"`
}

// OwnerSign is what a standby can tell of the owner's server.
type OwnerSign string

// The signs. A standby that cannot tell gives none.
const (
	OwnerAnswers OwnerSign = "answers"
	// OwnerRefuses means that the owner's host is up, and says that no server listens.
	OwnerRefuses OwnerSign = "refuses"
	// OwnerShutDown means that the standby's log ends with the owner's clean shutdown.
	OwnerShutDown OwnerSign = "shut_down"
)

// Answer is a controller's reply. Only the answer to Observe proves anything.
type Answer struct {
	State State `json:"state"`
	// Detail goes into the operation's timeline, for an action too.
	Detail string `json:"detail,omitempty"`
	// LagSeconds is for how long the owner may have accepted writes that this site lacks.
	// It is nil when a readiness binding does not know.
	LagSeconds *float64 `json:"lag_seconds,omitempty"`
	// Site is where a service points.
	Site string `json:"site,omitempty"`
	// Epoch may come from a target that refuses older epochs: it is the newest that the target holds.
	Epoch uint64 `json:"epoch,omitempty"`

	// Obstacle says why the action that would change the observed state is sure to fail.
	// It lets a check and a drill find that out, which only observe.
	Obstacle string `json:"obstacle,omitempty"`
	// Unservable says, for each of Call.Sites that a service could not point at, why not.
	Unservable map[string]string `json:"unservable,omitempty"`

	// LagUntilNow says that LagSeconds runs up to this moment, as the site does not hear from
	// the owner. The time since the owner was verified stopped is then taken off it.
	LagUntilNow bool `json:"lag_until_now,omitempty"`
	// Position is how far a log reaches: at the owner what it has written, and at a standby what it holds.
	// An owner that is stopped gives the end of the last write that it may have acknowledged.
	// Positions are compared across a plan's sites: to end a switchover, to choose a standby, and to check a lag.
	Position *uint64 `json:"position,omitempty"`
	// Replication and Standbys, which are sites, come from a readiness binding at the owner.
	Replication Replication `json:"replication,omitempty"`
	Standbys    []string    `json:"standbys,omitempty"`
	// Quorum takes the place of Standbys at an owner that lets any of several standbys confirm a write.
	Quorum *Quorum `json:"quorum,omitempty"`
	// OwnerSign comes from a readiness binding at a standby.
	OwnerSign OwnerSign `json:"owner_sign,omitempty"`
	// Warnings come from there too. Each says what would not survive the standby's promotion.
	Warnings []string `json:"warnings,omitempty"`
	// Fatal says that no recovery can mend what a health binding has found.
	Fatal bool `json:"fatal,omitempty"`
	// Progress is set while a Rebuild runs. It should change only at milestones, as each goes into the timeline.
	Progress string `json:"progress,omitempty"`
}
