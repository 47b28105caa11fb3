package engine

import (
	"slices"
	"time"

	"holdfast/backend/driver"
)

// State is a plan's state.
type State string

// The states of a plan.
const (
	Initializing State = "INITIALIZING"
	Active       State = "ACTIVE"
	FailingOver  State = "FAILING_OVER"
	Blocked      State = "BLOCKED"
)

// SiteState is what is known of a site.
type SiteState string

// The states of a site.
const (
	Owner       SiteState = "OWNER"
	Standby     SiteState = "STANDBY"
	SiteFencing SiteState = "FENCING"
	SiteFenced  SiteState = "FENCED"
	Unproven    SiteState = "UNPROVEN"
)

// BindingState is a driver.State in capitals, or how a fence that was asked for is going.
type BindingState string

// The states of a binding that the engine itself names.
const (
	Unknown      BindingState = "UNKNOWN"
	FencePending BindingState = "FENCING"
	FenceFailed  BindingState = "FAILED"
	Fenced       BindingState = "FENCED"
)

// Status is all that the cluster has committed about a plan. Its JSON names are a stored format.
//
// The states of sites and bindings are for people. No decision takes one as proof:
// proof is an observation that the present leader made, moments ago.
type Status struct {
	State   State  `json:"state"`
	Owner   string `json:"owner"`
	Epoch   uint64 `json:"epoch"`
	Blocked string `json:"blocked"`

	Sites    []SiteStatus    `json:"sites"`
	Services []BindingStatus `json:"services"`
	Debts    []Debt          `json:"debts"`

	// Operations counts those that have been started.
	Operations uint64 `json:"operations"`
	// Operation is the one that is running, or nil.
	Operation *Operation `json:"running,omitempty"`
	// Unsettled lists the actions that may still take effect.
	Unsettled []Intent `json:"unsettled,omitempty"`
}

// SiteStatus is what is known of a site.
type SiteStatus struct {
	Site  string    `json:"site"`
	State SiteState `json:"state"`
	// Demoted says that the site has been seen as a standby since it last was the owner.
	Demoted bool `json:"demoted,omitempty"`
	// Drift says how a site that does not own the plan was found running.
	Drift    string          `json:"drift,omitempty"`
	Bindings []BindingStatus `json:"bindings"`
}

// BindingStatus is what is known of a binding.
type BindingStatus struct {
	ID    string       `json:"id"`
	State BindingState `json:"state"`
	// Detail is what was said when the state last changed.
	Detail string `json:"detail,omitempty"`
	// Site is where a service points.
	Site string `json:"site,omitempty"`
	// Held says that a fence has been seen fenced, and not unfenced since.
	Held bool `json:"held,omitempty"`
}

// Debt is a fence that a site owes.
type Debt struct {
	Site  string    `json:"site"`
	Since time.Time `json:"since"`
}

// Intent is an action, committed before it is asked for.
type Intent struct {
	Binding string        `json:"binding"`
	Site    string        `json:"site,omitempty"`
	Action  driver.Action `json:"action"`
	// Node is the node that makes the call.
	Node    string        `json:"node"`
	Timeout time.Duration `json:"timeout"`
}

// Kind is a kind of operation.
type Kind string

// The kinds of operation.
const (
	Adopt    Kind = "adopt"
	Failover Kind = "failover"
	Fence    Kind = "fence"
	Abort    Kind = "abort"
)

// Operation is a command that is being carried out.
type Operation struct {
	Number uint64 `json:"number"`
	Kind   Kind   `json:"kind"`
	Site   string `json:"site"`
	// From is the owner when the operation began.
	From  string `json:"from,omitempty"`
	Stage Stage  `json:"stage"`
	// Unfence says that the site's own fences are lifted before it is promoted.
	Unfence bool `json:"unfence,omitempty"`
	// Supersedes says that it took the place of one that may have left the plan with no active site.
	Supersedes bool `json:"supersedes,omitempty"`
	// Plan is the configuration that it started with, and keeps.
	Plan *Plan `json:"plan"`
}

// Reset returns the status of a plan that has no owner. It keeps what
// the targets may remember: the epoch, and the calls that may still reach them.
func (s Status) Reset() Status {
	return Status{State: Initializing, Epoch: s.Epoch, Operations: s.Operations, Unsettled: s.Unsettled}
}

// Fit returns a copy of the status, with one entry for each of the plan's sites and bindings.
// While an operation runs, that is the operation's plan.
func (s Status) Fit(plan *Plan) Status {
	if s.Operation != nil {
		s.Operation, plan = new(*s.Operation), s.Operation.Plan
	}
	sites := make([]SiteStatus, len(plan.Sites))
	for i, site := range plan.Sites {
		sites[i] = SiteStatus{Site: site.Name, State: Unproven}
		if known := s.Site(site.Name); known != nil {
			sites[i] = *known
		}
		sites[i].Bindings = fitBindings(sites[i].Bindings, site.Bindings)
	}
	s.Sites, s.Services = sites, fitBindings(s.Services, plan.Services)
	s.Debts, s.Unsettled = append([]Debt{}, s.Debts...), slices.Clone(s.Unsettled)
	return s
}

func fitBindings(known []BindingStatus, bindings []Binding) []BindingStatus {
	fitted := make([]BindingStatus, len(bindings))
	for i, binding := range bindings {
		fitted[i] = BindingStatus{ID: binding.ID, State: Unknown}
		if at := slices.IndexFunc(known, func(b BindingStatus) bool { return b.ID == binding.ID }); at >= 0 {
			fitted[i] = known[at]
		}
	}
	return fitted
}

// Site returns a site's entry, or nil.
func (s Status) Site(name string) *SiteStatus {
	for i := range s.Sites {
		if s.Sites[i].Site == name {
			return &s.Sites[i]
		}
	}
	return nil
}

func (s Status) binding(b Binding) BindingStatus {
	bindings := s.Site(b.Site).Bindings
	return bindings[slices.IndexFunc(bindings, func(known BindingStatus) bool { return known.ID == b.ID })]
}

// ownerIsDown reports whether the owner was last seen fenced, or in a role other than active.
func (s Status) ownerIsDown() bool {
	down := []BindingState{Fenced, capitals(driver.Standby), capitals(driver.Stopped)}
	owner := s.Site(s.Owner)
	return owner != nil && slices.ContainsFunc(owner.Bindings, func(b BindingStatus) bool { return slices.Contains(down, b.State) })
}

// Owes reports whether the site owes a fence.
func (s Status) Owes(site string) bool {
	return slices.ContainsFunc(s.Debts, func(d Debt) bool { return d.Site == site })
}

// deriveState names the state that the rest of the status is in.
func (s *Status) deriveState() {
	switch op := s.Operation; {
	case s.Blocked != "":
		s.State = Blocked
	case op != nil && (op.Kind == Failover || op.Kind == Abort):
		s.State = FailingOver
	case s.Owner == "" || op != nil && op.Kind == Adopt:
		s.State = Initializing
	default:
		s.State = Active
	}
}
