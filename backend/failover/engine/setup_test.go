package engine

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/failover/driver"
)

// The scenarios in ../simulation test what the engine does. Many of its rules back each other up, so a scenario cannot
// tell when one of them is gone. The tests here take each rule alone, and break its premises one at a time.

// rule is something that holds in a given situation.
type rule struct {
	t       *testing.T
	kinds   string
	prepare func(setup)
	holds   func(setup) bool
}

// given describes a situation: the kinds of binding that each site has, and what differs from a plan that is well.
func given(t *testing.T, kinds string, prepare func(setup)) rule {
	return rule{t: t, kinds: kinds, prepare: prepare}
}

func asItIs(setup) {}

func (r rule) then(holds func(setup) bool) rule {
	r.t.Helper()
	r.holds = holds
	assert.True(r.t, r.holdsAfter(asItIs), "it should hold")
	return r
}

func (r rule) unless(name string, change func(setup)) {
	r.t.Helper()
	assert.False(r.t, r.holdsAfter(change), "it should not hold if %s", name)
}

func (r rule) evenIf(name string, change func(setup)) {
	r.t.Helper()
	assert.True(r.t, r.holdsAfter(change), "it should hold even if %s", name)
}

func (r rule) holdsAfter(change func(setup)) bool {
	s := newSetup(r.kinds)
	r.prepare(s)
	change(s)
	return r.holds(s)
}

// setup is a step of a plan with the sites a, b and c, which have one node each. Site a is the owner, and node c leads.
// Every binding has just been observed.
type setup struct {
	*step
	kinds string
}

var bindingKinds = map[string]Binding{
	"power":   {Role: driver.RoleFence, Class: driver.Compute, Required: true},
	"pdu":     {Role: driver.RoleFence, Class: driver.Compute, Required: true},
	"port":    {Role: driver.RoleFence, Class: driver.Network, Required: true},
	"app":     {Role: driver.RoleFence, Class: driver.Application},
	"shield":  {Role: driver.RoleShield, Required: true},
	"role":    {Role: driver.RoleSwitchover},
	"queue":   {Role: driver.RoleSwitchover},
	"replica": {Role: driver.RoleReadiness, MaxLagSeconds: 5},
	"files":   {Role: driver.RoleReadiness, MaxLagSeconds: 5},
	"health":  {Role: driver.RoleHealth},
	"restart": {Role: driver.RoleRecovery},
	"deadman": {Role: driver.RoleDeadMan},
}

// statesWhenWell has each role's state at the owner, and at another site.
var statesWhenWell = map[driver.Role][2]driver.State{
	driver.RoleFence:      {driver.Unfenced, driver.Unfenced},
	driver.RoleShield:     {driver.Lowered, driver.Lowered},
	driver.RoleSwitchover: {driver.Active, driver.Standby},
	driver.RoleReadiness:  {driver.Ready, driver.Ready},
	driver.RoleHealth:     {driver.Healthy, driver.Unhealthy},
	driver.RoleDeadMan:    {driver.Armed, driver.Tripped},
}

func newPlan(id, kinds string) (*Plan, Status) {
	plan := &Plan{ID: id, Services: []Binding{{ID: "dns", Role: driver.RoleService, Controller: "dns"}}}
	plan.Fencing = Fencing{
		FenceTimeout: 5 * time.Second, VerifyTimeout: 5 * time.Second, SecondaryTimeout: 10 * time.Second,
		Recheck: time.Minute, Attesting: Attesting{Allowed: true}, SelfFence: SelfFence{After: time.Minute},
	}
	plan.Fencing.SelfFence.Enabled = strings.Contains(kinds, "deadman")
	plan.Automatic.Silence, plan.Override.Allowed = 30*time.Second, true
	for _, name := range []string{"a", "b", "c"} {
		site := Site{Name: name}
		for kind := range strings.FieldsSeq(kinds) {
			b := bindingKinds[kind]
			b.ID, b.Site, b.Controller = kind+"-"+name, name, kind+"-"+name
			site.Bindings = append(site.Bindings, b)
		}
		plan.Sites = append(plan.Sites, site)
	}
	status := Status{State: Active, Epoch: 1}.Fit(plan)
	status.Owner = "a"
	for i := range status.Sites {
		status.Sites[i].State, status.Sites[i].Unseen = Standby, false
	}
	status.Sites[0].State = Owner
	return plan, status
}

func newSetup(kinds string) setup {
	plan, status := newPlan("db", kinds)
	s := setup{&step{Machine: NewMachine(Now{}, "c", 1), now: Now{Elapsed: time.Hour}, configured: plan}, kinds}
	s.Status, s.committed, s.log.owner = status, &status, status.Owner
	s.Automatic, s.MayCall = true, func(string, Voter) bool { return true }
	s.dropStaleEvidence(plan)
	for i, site := range plan.Sites {
		s.Voters = append(s.Voters, Voter{Name: site.Name, Site: site.Name, Reached: true, CanLead: true})
		for _, b := range site.Bindings {
			s.saw(b.ID, statesWhenWell[b.Role][min(i, 1)]).LagSeconds = new(0.0)
		}
	}
	s.saw("dns", driver.Pointed).Site = "a"
	return s
}

func (s setup) b(id string) Binding { return *s.edit(id) }

func (s setup) edit(id string) *Binding { return bindingIn(s.plan, id) }

func bindingIn(plan *Plan, id string) *Binding {
	for _, site := range plan.Sites {
		if at := slices.IndexFunc(site.Bindings, func(b Binding) bool { return b.ID == id }); at >= 0 {
			return &site.Bindings[at]
		}
	}
	return &plan.Services[0]
}

func (s setup) unbind(ids ...string) {
	for i, site := range s.plan.Sites {
		s.plan.Sites[i].Bindings = where(site.Bindings, func(b Binding) bool { return !slices.Contains(ids, b.ID) })
	}
	s.Status = s.Status.Fit(s.plan)
}

func (s setup) known(site string) *SiteStatus { return s.Status.Site(site) }

func (s setup) record(id string) *BindingStatus { return s.Status.binding(s.b(id)) }

func (s setup) seen(id string) *observation { return s.tracker(id).seen }

func (s setup) saw(id string, state driver.State) *observation {
	t, now := s.tracker(id), s.now.Elapsed
	t.seen = &observation{asked: now, at: now, since: now, goodUntil: now + time.Hour, owner: s.Status.Owner}
	t.seen.State, t.last, t.lastKnown = state, t.seen, state
	return t.seen
}

// sawAt is saw, with a position in the log.
func (s setup) sawAt(id string, state driver.State, position uint64) *observation {
	seen := s.saw(id, state)
	seen.Position = &position
	return seen
}

func (s setup) lose(id string) { s.saw(id, driver.Unknown) }

func (s setup) notSeen(id string) { s.tracker(id).seen = nil }

func (s setup) wait(length time.Duration) { s.now.Elapsed += length }

func (s setup) voter(name string) *Voter { return &s.Voters[name[0]-'a'] }

func (s setup) silence(node string) {
	s.voter(node).Reached, s.voter(node).Silence = false, time.Minute
}

func (s setup) owes(site string) { s.owe(s.site(site)) }

func (s setup) during(kind Kind, site string, stage Stage) *Operation {
	s.context.running = true
	return running(s.plan, &s.Status, kind, site, stage)
}

func running(plan *Plan, status *Status, kind Kind, site string, stage Stage) *Operation {
	status.Operations++
	status.Operation = &Operation{
		Number: status.Operations, Kind: kind, Site: site, From: status.Owner, Stage: stage, Plan: plan,
	}
	return status.Operation
}

// asked adds a call of node b's that can take effect for another ten seconds.
func (s setup) asked(id string, action driver.Action) Intent {
	i := Intent{Binding: id, Site: s.b(id).Site, Action: action, Epoch: s.Status.Epoch, Node: "b", Timeout: time.Second}
	s.Status.Unsettled, s.open[i] = append(s.Status.Unsettled, i), &openCall{until: s.now.Elapsed + 10*time.Second}
	return i
}

// lost adds a call of node b's, which has gone silent.
func (s setup) lost(id string, action driver.Action) Intent {
	i := s.asked(id, action)
	*s.open[i] = openCall{lost: true, lostAt: s.now.Elapsed, mute: true}
	s.silence("b")
	return i
}

func (s setup) attempting(id string, action driver.Action) {
	s.tracker(id).attempt = &attempt{call: &Call{Action: action, decided: s.now.Elapsed}, startedAt: s.now.Elapsed}
}

// did reports whether the step has made a call.
func (s setup) did(action driver.Action, id string) bool {
	return slices.ContainsFunc(s.Calls, func(call *Call) bool { return call.Action == action && call.Binding.ID == id })
}

// another is a plan with the same targets. It exists from the first time that it is named.
func (s setup) another(id string) *Neighbour {
	if s.neighbour(id) == nil {
		plan, status := newPlan(id, s.kinds)
		s.Neighbours = append(s.Neighbours, &Neighbour{plan, status})
	}
	return s.neighbour(id)
}

func (s setup) web() *Neighbour { return s.another("web") }

func (s setup) third() *Neighbour { return s.another("third") }

func (s setup) webDuring(kind Kind, site string, stage Stage) {
	running(s.web().Plan, &s.web().Status, kind, site, stage)
}

func (s setup) webAsked(id string, action driver.Action) {
	s.web().Status.Unsettled = []Intent{{Binding: id, Site: s.b(id).Site, Action: action}}
}
