// Package engine decides everything that a plan does. It has no clock and does no I/O.
//
// An operator's command turns one Status into the next (Start). The leader's Machine then takes
// the time, the committed Status and the answers to its calls, and returns the next Status and the
// next calls (Step). The caller commits that Status first, and only then makes the calls.
package engine

import (
	"encoding/json"
	"slices"
	"time"

	"holdfast/backend/driver"
)

// Plan is a plan's configuration, checked and with every default filled in.
// It is stored with a running operation, so its JSON names are a stored format.
type Plan struct {
	Sites    []Site    `json:"sites"`
	Services []Binding `json:"services,omitempty"`
	Fencing  Fencing   `json:"fencing"`
}

// Fencing is how a plan fences.
type Fencing struct {
	// Any lets one required fence confirm a site. Otherwise it takes all.
	Any      bool `json:"any,omitempty"`
	Parallel bool `json:"parallel,omitempty"`
	// Escalate, under Any, stops at the first fence that confirms the site.
	Escalate         bool          `json:"escalate,omitempty"`
	UnfenceOnPromote bool          `json:"unfence_on_promote,omitempty"`
	FenceOnDrift     bool          `json:"fence_on_drift,omitempty"`
	FenceTimeout     time.Duration `json:"fence_timeout"`
	VerifyTimeout    time.Duration `json:"verify_timeout"`
	SecondaryTimeout time.Duration `json:"secondary_timeout"`
	Recheck          time.Duration `json:"recheck"`
}

// Site is one place where the resource can be active.
type Site struct {
	Name     string    `json:"name"`
	Instance string    `json:"instance"`
	Bindings []Binding `json:"bindings"`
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
func (p *Plan) Bindings() (all []Binding) {
	for _, site := range p.Sites {
		all = append(all, site.Bindings...)
	}
	return append(all, p.Services...)
}

// Confirms reports whether a verified fence is enough to say that its site has stopped.
// Where a plan has compute fences, only they are: a host behind a network fence still runs.
func (p *Plan) Confirms(fence Binding) bool {
	isCompute := func(b Binding) bool { return b.Role == driver.RoleFence && b.Class == driver.Compute }
	return fence.Required && (isCompute(fence) || !slices.ContainsFunc(p.Bindings(), isCompute))
}

// With lists the site's bindings that have the role, in order.
func (s Site) With(role driver.Role) []Binding {
	return where(s.Bindings, func(b Binding) bool { return b.Role == role })
}

// RequiredFences lists the fences that a failover must verify, in order.
func (s Site) RequiredFences() []Binding {
	return where(s.With(driver.RoleFence), func(b Binding) bool { return b.Required })
}

func where[T any](all []T, keep func(T) bool) (kept []T) {
	for _, item := range all {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
