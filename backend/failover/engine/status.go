package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// State is a plan's state.
type State string

// The states of a plan.
const (
	Initializing  State = "INITIALIZING"
	Active        State = "ACTIVE"
	SwitchingOver State = "SWITCHING_OVER"
	FailingOver   State = "FAILING_OVER"
	Blocked       State = "BLOCKED"
	SelfFenced    State = "SELF_FENCED"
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
	Attested     BindingState = "ATTESTED"
)

// Status is all that the cluster has committed about a plan. Its JSON names are a stored format.
//
// The states of sites and bindings are for people. No decision takes one as proof:
// proof is an observation that the present leader made, moments ago.
type Status struct {
	State State  `json:"state"`
	Owner string `json:"owner"`
	Epoch uint64 `json:"epoch"`
	// HighestEpoch is the highest that a target has reported, while that is above Epoch.
	HighestEpoch uint64 `json:"highest_epoch,omitempty"`
	// Blocked is the message of Reason. Read the reason through BlockReason.
	Blocked string  `json:"blocked"`
	Reason  *Reason `json:"reason,omitempty"`

	Sites    []SiteStatus    `json:"sites"`
	Services []BindingStatus `json:"services"`
	Debts    []Debt          `json:"debts"`

	// Operations counts those that have been started.
	Operations uint64 `json:"operations"`
	// Operation is the one that is running, or nil.
	Operation *Operation `json:"running,omitempty"`
	// Unsettled lists the actions that may still take effect.
	Unsettled []Intent `json:"unsettled,omitempty"`
	// Doubts counts the events that make earlier observations worthless, to this plan and to its neighbours.
	Doubts uint64 `json:"doubts,omitempty"`

	// Attestations hold for one failover.
	Attestations []Attestation `json:"attestations,omitempty"`
	// OwnerFenced says that the owner has fenced itself, or that its dead-man has tripped.
	OwnerFenced bool `json:"owner_fenced,omitempty"`
	// OwnerSwitchedOff says that its power went while it had quorum, and has not been seen on since.
	OwnerSwitchedOff bool `json:"owner_switched_off,omitempty"`
	// Handover is set from a change of owner until the new owner may have taken writes.
	Handover Handover `json:"handover,omitzero"`
	// Synchronous lists the sites that hold every write that the owner has acknowledged.
	Synchronous []string `json:"synchronous,omitempty"`
	// Quorum takes their place where any of several standbys may confirm a write.
	Quorum *Quorum `json:"quorum,omitempty"`
	// Relaxed says that the owner was told to stop waiting for them.
	Relaxed bool `json:"relaxed,omitempty"`

	Pause *Pause `json:"pause,omitempty"`
	// StopGrace is set while a node that the owner needs is stopped on purpose. It is that node's grace.
	StopGrace time.Duration `json:"stop_grace,omitempty"`
	Breaker   Breaker       `json:"breaker,omitzero"`
	// Withheld says why an automatic failover that is called for does not start.
	Withheld string `json:"withheld,omitempty"`
	// Recoveries counts the recovery bindings that were tried since the owner was last healthy for long.
	Recoveries int `json:"recoveries,omitempty"`
	// Ailing names the health binding that recovery could not mend.
	Ailing string `json:"ailing,omitempty"`
}

// SiteStatus is what is known of a site.
type SiteStatus struct {
	Site  string    `json:"site"`
	State SiteState `json:"state"`
	// Demoted says that the site has been seen as a standby since it last was the owner, or was seen active.
	Demoted bool `json:"demoted,omitempty"`
	// Restarted says the same of being seen switched off.
	Restarted bool `json:"restarted,omitempty"`
	// Excluded says that this plan has asked for its fences, and has not taken it back.
	Excluded bool `json:"banished,omitempty"`
	// ReturnTried keeps the leader from powering a site on again and again.
	ReturnTried bool `json:"return_tried,omitempty"`
	Retired     bool `json:"retired,omitempty"`
	// Forgiven says that its retirement has cleared a debt. That comes back if the retirement ends.
	Forgiven bool `json:"forgiven,omitempty"`
	// DeadMenArmed says that its dead-men were seen armed, and never disarmed since.
	DeadMenArmed bool `json:"guarded,omitempty"`
	// ClosedByDeadMan says that a failover has relied on them, and the site has not been verified fenced since.
	ClosedByDeadMan bool `json:"closed_by_dead_man,omitempty"`
	// OpenFor is the longest that a feed may keep one of them open.
	OpenFor time.Duration `json:"open_for,omitempty"`
	// Drift says how a site that does not own the plan was found running.
	Drift string `json:"drift,omitempty"`

	// NotFollowing is set for a warm site that has not followed the present owner.
	NotFollowing Divergence `json:"not_following,omitempty"`
	// Emptied says that it was asked to set its data aside, and has not rejoined since.
	Emptied bool `json:"emptied,omitempty"`
	// Lacks is a position that the site was found not to hold, though it claimed or used to.
	Lacks uint64 `json:"lacks,omitempty"`
	// Unconfirmed says that the owner's report does not make it a synchronous standby until it is seen in step.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Behind says that it was last seen to need an override to take over. Only a plan that follows another keeps it.
	Behind bool `json:"behind,omitempty"`
	// Unseen says that its readiness has not been seen since it joined the plan, or the plan was reset.
	Unseen bool `json:"unseen,omitempty"`
	// Replaced says that the owner's bindings have come to name another server, which has not been seen active.
	Replaced bool `json:"replaced,omitempty"`

	// Workload and DeadMen identify the bindings that the fields above were learned through.
	Workload string          `json:"workload,omitempty"`
	DeadMen  string          `json:"dead_men,omitempty"`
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
	// Of identifies the thing that all this was learned of.
	Of string `json:"of,omitempty"`

	// Held says that a fence has been seen fenced, and not unfenced since.
	Held bool `json:"held,omitempty"`
	// SeenUnfenced says that it has read unfenced at some time, so it is wired to something.
	SeenUnfenced bool `json:"seen_unfenced,omitempty"`
	// Broken says what showed its site running while it read fenced. Such a fence proves nothing.
	Broken string `json:"broken,omitempty"`
	// Outlived keeps Broken for a fence that has been lifted since: it switches something, but not its site.
	Outlived string `json:"outlived,omitempty"`
	// Attestable says that the leader has seen a fence fail for as long as an attestation needs.
	Attestable bool `json:"attestable,omitempty"`
	// Objection says what would contradict an attestation of it now.
	Objection string `json:"objection,omitempty"`
}

// Debt is a fence that a site owes.
type Debt struct {
	Site  string    `json:"site"`
	Since time.Time `json:"since"`
	// Overdue says that it has raised its alert.
	Overdue bool `json:"overdue,omitempty"`
}

// BlockReason returns why the plan is blocked, or nil.
func (s *Status) BlockReason() *Reason {
	switch {
	case s.Blocked == "":
		return nil
	case s.Reason == nil:
		return &Reason{Code: Unspecified, Message: s.Blocked}
	}
	return s.Reason
}

func (s *Status) unblock() { s.Blocked, s.Reason = "", nil }

// InForce returns the configuration that the running operation started with, or else the plan.
func (s *Status) InForce(plan *Plan) *Plan {
	if s.Operation != nil {
		return s.Operation.Plan
	}
	return plan
}

// Fit returns a copy of the status, with one entry for each of the plan's sites and bindings.
// While an operation runs, that is the operation's plan.
func (s Status) Fit(plan *Plan) Status {
	if s.Operation != nil {
		s.Operation = new(*s.Operation)
		plan = s.Operation.Plan
	}
	sites := make([]SiteStatus, len(plan.Sites))
	for i, site := range plan.Sites {
		sites[i] = SiteStatus{Site: site.Name, State: Unproven, Unseen: true}
		if known := s.Site(site.Name); known != nil {
			sites[i] = *known
		} else if s.Owner != "" { // the owner may know another server by its name
			s.distrustSynchrony(&sites[i])
		}
		sites[i].Bindings = fitBindings(sites[i].Bindings, site.Bindings)
	}
	s.Sites = sites
	s.Services = fitBindings(s.Services, plan.Services)
	s.Debts = slices.DeleteFunc(append([]Debt{}, s.Debts...), func(d Debt) bool { return s.Site(d.Site) == nil })
	s.Unsettled = slices.Clone(s.Unsettled)
	s.Attestations = slices.Clone(s.Attestations)
	s.Breaker.Recent = slices.Clone(s.Breaker.Recent)
	return s
}

func fitBindings(known []BindingStatus, bindings []Binding) []BindingStatus {
	fitted := make([]BindingStatus, len(bindings))
	for i := range bindings {
		fitted[i] = *findBinding(known, bindings[i].ID)
	}
	return fitted
}

// findBinding returns the entry with an id, or else a blank one that belongs to no status.
func findBinding(known []BindingStatus, id string) *BindingStatus {
	for i := range known {
		if known[i].ID == id {
			return &known[i]
		}
	}
	return &BindingStatus{ID: id, State: Unknown}
}

// Site returns a site's entry, or nil.
func (s *Status) Site(name string) *SiteStatus {
	for i := range s.Sites {
		if s.Sites[i].Site == name {
			return &s.Sites[i]
		}
	}
	return nil
}

func (s *Status) binding(b Binding) *BindingStatus {
	if site := s.Site(b.Site); site != nil {
		return findBinding(site.Bindings, b.ID)
	}
	return findBinding(s.Services, b.ID)
}

// holdsOff reports whether the binding is a compute fence that has been seen fenced, and not unfenced since.
func (s *Status) holdsOff(b Binding) bool { return isCompute(b) && s.binding(b).Held }

// lastSeen reports whether any of the site's bindings was last seen in one of the states.
func (s *SiteStatus) lastSeen(states ...driver.State) bool {
	if s == nil {
		return false
	}
	for _, state := range states {
		wanted := capitals(state)
		for i := range s.Bindings {
			if s.Bindings[i].State == wanted {
				return true
			}
		}
	}
	return false
}

func (s *Status) ownerWasSeenDown() bool {
	return s.OwnerFenced || s.Site(s.Owner).lastSeen(driver.Fenced, driver.Standby, driver.Stopped, driver.Tripped)
}

// Owes reports whether the site owes a fence.
func (s *Status) Owes(site string) bool {
	return slices.ContainsFunc(s.Debts, func(d Debt) bool { return d.Site == site })
}

func (s *Status) forgive(site string) {
	s.Debts = slices.DeleteFunc(s.Debts, func(d Debt) bool { return d.Site == site })
}

// claimant is the site that is active, or that an operation has taken an epoch to make so.
func (s *Status) claimant() string {
	if op := s.Operation; op != nil && (op.past(newEpoch) || op.Supersedes) {
		return op.Site
	}
	return s.Owner
}

// Lease returns why a site may not start in its active role now, or nil.
func (s Status) Lease(site string) error {
	switch {
	case s.Owner == "":
		return errors.New("it has no owner yet")
	case s.Owner != site:
		return fmt.Errorf("site %s owns it", s.Owner)
	case s.claimant() != site:
		return fmt.Errorf("%s is under way", s.Operation)
	case s.OwnerFenced:
		return errors.New("the site has fenced itself, and has not been recovered")
	}
	return nil
}

// TakesWrites reports whether clients should be sent to a site as the active one.
func (s *Status) TakesWrites(site string) bool {
	moving := s.Operation != nil && s.Operation.movesOwner()
	return s.Lease(site) == nil && !moving && !s.Site(site).lastSeen(driver.Standby, driver.Stopped)
}

// TakesReads reports whether a site is a standby that follows the owner, and is ready.
func (s *Status) TakesReads(site string) bool {
	known := s.Site(site)
	if known == nil || known.State != Standby || known.NotFollowing != "" {
		return false
	}
	restarts := s.Operation != nil && s.Operation.Restarting == site
	return !restarts && !known.lastSeen(driver.NotReady, driver.Unhealthy)
}

// LeavesToNode reports whether a site's own node may start its workload:
// no pause, fence or operation wants it left alone.
func (s *Status) LeavesToNode(site string) bool {
	known, op := s.Site(site), s.Operation
	if known == nil || known.Excluded || known.Retired || s.Owes(site) || s.Pause != nil {
		return false
	}
	return op == nil || op.Kind != Restart && op.Site != site && (op.From != site || op.aside())
}

// deriveState names the state that the rest of the status is in.
func (s *Status) deriveState() {
	op := s.Operation
	switch {
	case s.Blocked != "":
		s.State = Blocked
	case op != nil && (op.Kind == Switchover || op.Abandons && !op.WasFailover):
		s.State = SwitchingOver
	case op != nil && (op.Kind == Failover || op.Kind == Abort):
		s.State = FailingOver
	case s.Owner == "" || op != nil && op.Kind == Adopt:
		s.State = Initializing
	case s.OwnerFenced:
		s.State = SelfFenced
	default:
		s.State = Active
	}
}
