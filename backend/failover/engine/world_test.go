package engine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/backend/driver"
	"holdfast/backend/failover/engine"
)

// world is sites, their controllers and one leader, on a simulated clock. It does what the real runner does.
type world struct {
	plan    *engine.Plan
	status  engine.Status
	machine *engine.Machine

	now, wakeAt, frozenUntil time.Duration
	wallShift                time.Duration
	events                   []event

	hosts    map[string]*host
	pointsAt string
	faults   map[string]string // by binding

	actions   []string // since the last look at them
	writes    int
	refusal   string
	failure   string
	violation string
}

type event struct {
	at time.Duration
	do func()
}

// host keeps its role across a power cut, as a database does.
type host struct {
	off, active, cutOff, appStopped bool
	lag                             *float64
}

// The ways in which a controller misbehaves.
const (
	works   = "works"
	lies    = "accepts and does nothing"
	dead    = "is dead"
	refuses = "refuses"
	late    = "acts at the deadline and never answers"
	slow    = "answers first and acts 4s later"
	crawls  = "takes 4s to answer"
)

var allFaults = []string{works, lies, dead, refuses, late, slow, crawls}

var bindingKinds = map[string]engine.Binding{
	"power":   {Role: driver.RoleFence, Class: driver.Compute, Required: true},
	"pdu":     {Role: driver.RoleFence, Class: driver.Compute, Required: true},
	"port":    {Role: driver.RoleFence, Class: driver.Network, Required: true},
	"uplink":  {Role: driver.RoleFence, Class: driver.Network},
	"app":     {Role: driver.RoleFence, Class: driver.Application},
	"role":    {Role: driver.RoleSwitchover},
	"replica": {Role: driver.RoleReadiness, MaxLagSeconds: 5},
}

func newWorld(sites, kinds []string) *world {
	w := &world{
		status: engine.Status{}.Reset(), machine: engine.NewMachine("node-1"),
		hosts: map[string]*host{}, faults: map[string]string{},
		plan: &engine.Plan{
			Services: []engine.Binding{{ID: "dns", Role: driver.RoleService, Capability: "dns"}},
			Fencing: engine.Fencing{
				Escalate: true, FenceTimeout: 5 * time.Second, VerifyTimeout: 5 * time.Second,
				SecondaryTimeout: 10 * time.Second, Recheck: time.Minute,
			},
		},
	}
	for _, name := range sites {
		site := engine.Site{Name: name}
		for _, kind := range kinds {
			b := bindingKinds[kind]
			b.ID, b.Site, b.Capability = kind+"-"+name, name, kind
			site.Bindings = append(site.Bindings, b)
		}
		w.plan.Sites, w.hosts[name] = append(w.plan.Sites, site), &host{lag: new(0.0)}
	}
	return w
}

func (w *world) clock() engine.Now {
	return engine.Now{Elapsed: w.now, Wall: time.Unix(0, 0).UTC().Add(w.now + w.wallShift)}
}

func (w *world) command(kind engine.Kind, site string) {
	status, err := engine.Start(w.plan, w.status, engine.Command{Kind: kind, Site: site})
	if w.refusal, w.failure = "", ""; err != nil {
		w.refusal = err.Error()
		return
	}
	w.commit(status)
	w.wakeAt = w.now
}

// commit passes the status through JSON, as the store does.
func (w *world) commit(status engine.Status) {
	before, _ := json.Marshal(w.status)
	after, _ := json.Marshal(status)
	if string(before) == string(after) {
		return
	}
	if status.Epoch < w.status.Epoch || status.Owner != w.status.Owner && status.Epoch == 0 {
		w.violate("the epoch is %d after %d", status.Epoch, w.status.Epoch)
	}
	if (status.State == engine.Blocked) != (status.Blocked != "") {
		w.violate("the plan is %s with the reason %q", status.State, status.Blocked)
	}
	w.writes++
	w.status = engine.Status{}
	_ = json.Unmarshal(after, &w.status)
}

// restart replaces the leader. Its calls still reach their targets, and their answers reach nobody.
func (w *world) restart(node string) { w.machine, w.wakeAt = engine.NewMachine(node), w.now }

func (w *world) runUntil(end time.Duration) {
	for steps := 0; ; steps++ {
		slices.SortStableFunc(w.events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
		stepAt := max(w.wakeAt, w.frozenUntil)
		switch {
		case steps > 200_000:
			w.violate("the engine spins")
			return
		case len(w.events) > 0 && w.events[0].at <= min(stepAt, end):
			next := w.events[0]
			w.events, w.now = w.events[1:], max(w.now, next.at)
			next.do()
			w.checkOneActive()
		case stepAt <= end:
			w.now = max(w.now, stepAt)
			w.step()
		default:
			w.now = end
			return
		}
	}
}

func (w *world) step() {
	decision := w.machine.Step(w.clock(), w.plan, w.status)
	w.commit(decision.Status)
	w.wakeAt = w.now + max(decision.Wait, time.Microsecond)
	if decision.Ended {
		w.failure = decision.Failure
	}
	for _, call := range decision.Calls {
		w.send(call)
	}
}

func (w *world) send(call *engine.Call) {
	const transit = 10 * time.Millisecond
	if call.Action != driver.Observe {
		w.actions = append(w.actions, fmt.Sprintf("%s %s", call.Action, call.Binding.ID))
		if !slices.ContainsFunc(w.status.Unsettled, func(i engine.Intent) bool { return i.Binding == call.Binding.ID && i.Action == call.Action }) {
			w.violate("%s %s was asked for before it was committed", call.Action, call.Binding.ID)
		}
	}
	caller, soon := w.machine, w.now+transit
	at := func(when time.Duration, do func()) { w.events = append(w.events, event{when, do}) }
	answer := func(when time.Duration, result engine.Result) {
		at(max(when, w.frozenUntil), func() { caller.Answer(w.clock(), call, result); w.wakeAt = w.now })
	}
	act := func() { w.carryOut(call) }
	silence := engine.Result{Failure: "no answer", Unanswered: true}

	switch fault := w.faults[call.Binding.ID]; {
	case fault == dead:
		answer(call.Deadline, silence)
	case fault == refuses:
		answer(soon, engine.Result{Failure: "refused"})
	case fault == crawls:
		at(soon, func() { act(); answer(w.now+4*time.Second, engine.Result{Answer: w.observe(call.Binding)}) })
	case call.Action == driver.Observe:
		at(soon, func() { answer(w.now, engine.Result{Answer: w.observe(call.Binding)}) })
	case fault == lies:
		answer(soon, engine.Result{Answer: driver.Answer{State: driver.Fenced}})
	case fault == late:
		at(call.Deadline+transit, act)
		answer(soon, silence)
	case fault == slow && call.Action == driver.Fence:
		at(soon+4*time.Second, act)
		answer(soon, engine.Result{})
	default:
		at(soon, func() { act(); answer(w.now, engine.Result{}) })
	}
}

func (w *world) carryOut(call *engine.Call) {
	h := w.hosts[call.Binding.Site]
	switch call.Action {
	case driver.Fence, driver.Unfence:
		*h.switchOf(call.Binding) = call.Action == driver.Fence
	case driver.Promote:
		h.active = h.active || !h.off
	case driver.Point:
		w.pointsAt = call.Site
	}
}

func (h *host) switchOf(fence engine.Binding) *bool {
	return map[driver.Class]*bool{driver.Compute: &h.off, driver.Network: &h.cutOff, driver.Application: &h.appStopped}[fence.Class]
}

func (w *world) observe(b engine.Binding) driver.Answer {
	switch h := w.hosts[b.Site]; {
	case b.Role == driver.RoleService && w.pointsAt != "":
		return driver.Answer{State: driver.Pointed, Site: w.pointsAt}
	case b.Role == driver.RoleFence && *h.switchOf(b):
		return driver.Answer{State: driver.Fenced}
	case b.Role == driver.RoleFence:
		return driver.Answer{State: driver.Unfenced, Detail: "up for " + w.now.String()}
	case b.Role == driver.RoleService || h.off:
		return driver.Answer{State: driver.Unknown}
	case b.Role == driver.RoleReadiness:
		return driver.Answer{State: driver.Ready, LagSeconds: h.lag}
	case h.active:
		return driver.Answer{State: driver.Active}
	}
	return driver.Answer{State: driver.Standby}
}

// activeSites lists the sites that would take a write. A network fence counts only in a plan that has nothing better.
func (w *world) activeSites() (sites []string) {
	for _, site := range w.plan.Sites {
		h := w.hosts[site.Name]
		cutOff := h.cutOff && slices.ContainsFunc(site.RequiredFences(), func(b engine.Binding) bool { return b.Class == driver.Network && w.plan.Confirms(b) })
		if !h.off && !cutOff && (h.active || len(site.With(driver.RoleSwitchover)) == 0) {
			sites = append(sites, site.Name)
		}
	}
	return sites
}

func (w *world) checkOneActive() {
	if active := w.activeSites(); len(active) > 1 {
		w.violate("the sites %s are active together", strings.Join(active, " and "))
	}
}

func (w *world) violate(format string, args ...any) {
	w.violation = cmp.Or(w.violation, fmt.Sprintf("at %s: ", w.now)+fmt.Sprintf(format, args...))
}
