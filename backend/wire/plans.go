package wire

import (
	"time"

	"holdfast/backend/failover/engine"
)

// PlanView is an availability plan, with its status.
type PlanView struct {
	Kind       string     `json:"kind"`
	ID         string     `json:"id"`
	Config     PlanConfig `json:"config"`
	PlanStatus `json:"status"`
}

// PlanStatus is the status of a PlanView.
type PlanStatus struct {
	State engine.State `json:"state"`
	Owner string       `json:"owner"`
	Epoch uint64       `json:"epoch"`
	// Blocked is the message of Reason, which is absent unless the plan is blocked.
	Blocked  string        `json:"blocked"`
	Reason   *Reason       `json:"reason,omitempty"`
	Sites    []SiteView    `json:"sites"`
	Services []BindingView `json:"services"`
	Debts    []engine.Debt `json:"debts"`
	// Attention lists all that needs a person.
	Attention []string `json:"attention"`
	// Drill is the leader's latest. It is absent until there has been one.
	Drill   *Drill      `json:"drill,omitempty"`
	Pause   *PauseView  `json:"pause,omitempty"`
	Breaker BreakerView `json:"breaker"`
	// Synchronous lists the sites that hold every acknowledged write.
	Synchronous []string `json:"synchronous,omitempty"`
	// Quorum takes its place where any of several standbys may confirm a write.
	Quorum      *engine.Quorum `json:"quorum,omitempty"`
	Fingerprint string         `json:"fingerprint"`
	// FromFile says that a node's `serve --config` holds it, so that it is read-only here.
	FromFile bool `json:"from_file"`
	// Operation is the running one, or else the last.
	Operation *PlanOperation `json:"operation,omitempty"`
}

// Reason is why a plan's operation cannot go on.
type Reason = engine.Reason

// PauseView is a time in which a plan does not fail over automatically.
type PauseView struct {
	Until  time.Time `json:"until"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
}

// BreakerView is how a plan's limits on automatic failover stand.
type BreakerView struct {
	Tripped bool `json:"tripped"`
	// Recent counts the automatic failovers within the window.
	Recent      int  `json:"recent"`
	CoolingDown bool `json:"cooling_down"`
}

// SiteView is one of a plan's sites.
type SiteView struct {
	Site         string           `json:"site"`
	Instance     string           `json:"instance"`
	State        engine.SiteState `json:"state"`
	Retired      bool             `json:"retired,omitempty"`
	NeverPromote bool             `json:"never_promote,omitempty"`
	Priority     int              `json:"priority,omitempty"`
	// NotFollowing says that the site is warm, and has not followed the present owner.
	NotFollowing bool          `json:"not_following,omitempty"`
	Bindings     []BindingView `json:"bindings"`
}

// BindingView is a binding, and what was last seen of it.
type BindingView struct {
	ID         string `json:"id"`
	Label      string `json:"label"`
	Role       string `json:"role"`
	Controller string `json:"controller"`
	Capability string `json:"capability"`
	Resource   string `json:"resource"`
	Required   bool   `json:"required,omitempty"`
	Class      string `json:"class,omitempty"`
	State      string `json:"state"`
	Detail     string `json:"detail,omitempty"`
	PointsAt   string `json:"points_at,omitempty"`
	Attestable bool   `json:"attestable,omitempty"`
	// Objection says what would contradict an attestation of a failing fence.
	Objection string `json:"objection,omitempty"`
	// Broken says that the fence has read fenced while its site ran.
	Broken bool `json:"broken,omitempty"`
}

// Drill is what a failover to each site would do, by what the controllers have just said.
// Its JSON names are also a stored format.
type Drill struct {
	Plan string `json:"plan"`
	// Time is when it was made. A stored one is replaced only by one that differs.
	Time         time.Time          `json:"time"`
	Epoch        uint64             `json:"epoch"`
	Sites        []engine.Rehearsal `json:"sites"`
	Observations []DrillObservation `json:"observations"`
	// Abort is what giving a blocked operation up would do, if that can be asked for.
	Abort *engine.Rehearsal `json:"abort,omitempty"`
}

// DrillObservation is one binding, as one node sees it.
type DrillObservation struct {
	Binding string `json:"binding"`
	// Node is empty if no node may call its controller.
	Node   string `json:"node"`
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
}

// Lease is a one-time permission to start in the active role.
// It is not renewed: what has started is stopped by a fence or a demotion.
type Lease struct {
	Plan  string `json:"plan"`
	Site  string `json:"site"`
	Epoch uint64 `json:"epoch"`
}

// Concern is something that will not get better by itself.
type Concern struct {
	// Kind is "AvailabilityPlan", "Controller" or "Node".
	Kind string `json:"kind"`
	Name string `json:"name"`
	Text string `json:"text"`
}
