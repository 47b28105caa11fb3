// Package engine decides everything that a plan does. It has no clock and does no I/O.
//
// An operator's command turns one Status into the next (Start). The leader's Machine then takes
// the time, the committed Status and the answers to its calls, and returns the next Status and the
// next calls (Step). The caller commits that Status first, and only then makes the calls.
package engine

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// Plan is a plan's configuration, checked and with every default filled in.
// It is stored with a running operation, so its JSON names are a stored format.
type Plan struct {
	ID          string       `json:"id"`
	Fingerprint string       `json:"fingerprint"`
	Sites       []Site       `json:"sites"`
	Services    []Binding    `json:"services,omitempty"`
	Fencing     Fencing      `json:"fencing"`
	Automatic   Automation   `json:"automatic"`
	DependsOn   []Dependency `json:"depends_on,omitempty"`
	Override    Overriding   `json:"override"`
}

// Fencing is how a plan fences.
type Fencing struct {
	// Any lets one required fence confirm a site. Otherwise it takes all.
	Any      bool `json:"any,omitempty"`
	Parallel bool `json:"parallel,omitempty"`
	// Escalate, under Any, stops at the first fence that confirms the site.
	Escalate         bool          `json:"escalate,omitempty"`
	NetworkOnly      bool          `json:"network_only,omitempty"`
	UnfenceOnPromote bool          `json:"unfence_on_promote,omitempty"`
	FenceOnDrift     bool          `json:"fence_on_drift,omitempty"`
	ReturnToStandby  bool          `json:"return_to_standby,omitempty"`
	BootsFenced      bool          `json:"boots_fenced,omitempty"`
	FenceTimeout     time.Duration `json:"fence_timeout"`
	VerifyTimeout    time.Duration `json:"verify_timeout"`
	SecondaryTimeout time.Duration `json:"secondary_timeout"`
	Recheck          time.Duration `json:"recheck"`
	DebtAlertAfter   time.Duration `json:"debt_alert_after"`
	Attesting        Attesting     `json:"attesting"`
	SelfFence        SelfFence     `json:"self_fence"`
}

// Attesting says when an operator's attestation may stand in for a fence.
type Attesting struct {
	Allowed    bool          `json:"allowed"`
	Approvals  int           `json:"approvals"`
	MinFailing time.Duration `json:"min_failing"`
}

// SelfFence is what becomes of a site that has lost quorum. After is also how long a feed keeps a dead-man open.
type SelfFence struct {
	Enabled       bool          `json:"enabled,omitempty"`
	After         time.Duration `json:"after"`
	BacksFailover bool          `json:"backs_failover,omitempty"`
	AutoRecover   bool          `json:"auto_recover,omitempty"`
}

// Automation is what a plan does unasked.
type Automation struct {
	Failover bool          `json:"failover,omitempty"`
	Silence  time.Duration `json:"silence"`
	// WhenDead starts a failover without that wait, once the owner's death is confirmed.
	WhenDead bool `json:"when_dead,omitempty"`
	// Most is how many automatic failovers within the Window trip the breaker.
	Most     int           `json:"most"`
	Window   time.Duration `json:"window"`
	Cooldown time.Duration `json:"cooldown"`
	Health   *Health       `json:"health,omitempty"`
}

// Health makes the owner's health bindings a trigger.
type Health struct {
	UnhealthyFor time.Duration `json:"unhealthy_for"`
	Interval     time.Duration `json:"interval"`
	FailOver     bool          `json:"fail_over,omitempty"`
}

// Dependency is a plan that must be in a state before this one moves.
type Dependency struct {
	ID       string `json:"id"`
	State    State  `json:"state"`
	SameSite bool   `json:"same_site,omitempty"`
	Follow   bool   `json:"follow,omitempty"`
}

// Overriding says what loss of data an operator may accept.
type Overriding struct {
	Allowed       bool     `json:"allowed"`
	Approvals     int      `json:"approvals"`
	MaxLagSeconds *float64 `json:"max_lag_seconds,omitempty"`
}

// Site is one place where the resource can be active.
type Site struct {
	Name     string    `json:"name"`
	Instance string    `json:"instance"`
	Bindings []Binding `json:"bindings"`
	// NeverPromote keeps the site from becoming the owner.
	NeverPromote bool `json:"never_promote,omitempty"`
	// Priority decides between sites that hold the same data. The highest wins.
	Priority int `json:"priority,omitempty"`
}

// Binding is one thing that the plan observes, and perhaps acts on.
type Binding struct {
	ID    string `json:"id"`
	Label string `json:"label,omitempty"`
	// Site is empty for a service.
	Site       string                     `json:"site,omitempty"`
	Role       driver.Role                `json:"role"`
	Controller string                     `json:"controller"`
	Capability string                     `json:"capability"`
	Resource   string                     `json:"resource"`
	Params     map[string]json.RawMessage `json:"params,omitempty"`
	Class      driver.Class               `json:"class,omitempty"`
	Required   bool                       `json:"required,omitempty"`
	// MaxLagSeconds is the loss that a readiness binding accepts without asking.
	MaxLagSeconds float64 `json:"max_lag_seconds,omitempty"`
	// RelaxAfter, if set, is how long the owner's writes may wait for a synchronous standby.
	RelaxAfter time.Duration `json:"relax_after,omitempty"`
	// Always keeps a shield up for as long as its site owns the plan.
	Always bool `json:"always,omitempty"`
	// StopsVoters names the nodes that a fence takes down with its target.
	StopsVoters []string `json:"stops_voters,omitempty"`
}

// Target is the thing that a binding acts on. Plans may share one.
type Target struct {
	Role                 driver.Role
	Controller, Resource string
}

// Target returns the binding's. A capability that needs no resource is one itself.
func (b *Binding) Target() Target {
	return Target{b.Role, b.Controller, cmp.Or(b.Resource, b.Capability)}
}

// Shareable reports whether plans that bind the same target must take each other into account.
func (b *Binding) Shareable() bool {
	shareable := []driver.Role{driver.RoleFence, driver.RoleShield, driver.RoleDeadMan, driver.RoleSwitchover}
	return slices.Contains(shareable, b.Role)
}

// Site finds a site by its name.
func (p *Plan) Site(name string) (Site, bool) {
	for _, site := range p.Sites {
		if site.Name == name {
			return site, true
		}
	}
	return Site{}, false
}

// Bindings lists every binding: the sites', then the services.
func (p *Plan) Bindings() []Binding {
	lists := each(p.Sites, func(site Site) []Binding { return site.Bindings })
	return slices.Concat(append(lists, p.Services)...)
}

// Binding finds a binding by its id.
func (p *Plan) Binding(id string) (Binding, bool) {
	named := func(b Binding) bool { return b.ID == id }
	for _, site := range p.Sites {
		if at := slices.IndexFunc(site.Bindings, named); at >= 0 {
			return site.Bindings[at], true
		}
	}
	if at := slices.IndexFunc(p.Services, named); at >= 0 {
		return p.Services[at], true
	}
	return Binding{}, false
}

// Confirms reports whether a verified fence is enough to say that its site has stopped. Where a plan has
// compute fences only they are, unless it accepts less: a host behind a network fence still runs.
func (p *Plan) Confirms(fence Binding) bool {
	switch {
	case !fence.Required:
		return false
	case isCompute(fence), p.Fencing.NetworkOnly && fence.Class != driver.Application:
		return true
	}
	return !slices.ContainsFunc(p.Sites, func(site Site) bool { return slices.ContainsFunc(site.Bindings, isCompute) })
}

func isCompute(b Binding) bool { return b.Role == driver.RoleFence && b.Class == driver.Compute }

func (p *Plan) sitesBut(name string) []Site {
	return where(p.Sites, func(site Site) bool { return site.Name != name })
}

// Has reports whether the site has a binding with the role.
func (s Site) Has(role driver.Role) bool {
	return slices.ContainsFunc(s.Bindings, func(b Binding) bool { return b.Role == role })
}

// With lists the site's bindings that have the role, in order.
func (s Site) With(role driver.Role) []Binding { return s.pick(role, false) }

// pick is on every step's path, so it copies only bindings that are not side by side. Do not change its result.
func (s Site) pick(role driver.Role, required bool) (picked []Binding) {
	end := 0
	for i := range s.Bindings {
		b := &s.Bindings[i]
		switch {
		case b.Role != role || required && !b.Required:
		case len(picked) == 0 || i == end:
			picked = s.Bindings[i-len(picked) : i+1 : i+1]
			end = i + 1
		default:
			picked = append(picked, *b)
			end = -1
		}
	}
	return picked
}

// Required lists the fences or shields that a failover must verify, in order.
func (s Site) Required(role driver.Role) []Binding { return s.pick(role, true) }

// SelfFenceOrder lists the site's fences in the order in which its own node uses them.
// Those that may stop that node come last.
func (s Site) SelfFenceOrder() []Binding {
	order := []driver.Class{driver.Application, driver.Resource, driver.Network, driver.Compute}
	return slices.SortedStableFunc(slices.Values(s.With(driver.RoleFence)), func(a, b Binding) int {
		return slices.Index(order, a.Class) - slices.Index(order, b.Class)
	})
}
