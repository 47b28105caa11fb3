package engine_test

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// This file is the hosts, what runs on them, and the controllers.

type host struct {
	// hung is a host that has power and does nothing. unplugged is an operator's doing, which no controller can undo.
	hung, unplugged, carriesNode bool
	rate                         float64
}

// app keeps its role across a power cut, as a database does.
type app struct {
	// primary is its role. It is leased once it may act on that.
	primary, leased, sick, incurable bool
	lag                              *float64
	// stuck keeps it from catching up. partedAt, if set, is when it last heard the owner.
	stuck    bool
	partedAt time.Duration

	replication driver.Replication
	deadMan     driver.State
	closesAt    time.Duration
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

func (w *world) isOff(site string) bool {
	return w.engaged["power-"+site] || w.engaged["pdu-"+site] || w.hosts[site].unplugged
}

func (w *world) runs(site string) bool { return !w.isOff(site) && !w.hosts[site].hung }

// switchHost makes a change, and then lets the host stop or boot as that calls for.
func (w *world) switchHost(site string, change func()) {
	h, ran := w.hosts[site], w.runs(site)
	if change(); w.isOff(site) {
		h.hung = false
	}
	switch n := w.node(site); {
	case ran && !w.runs(site):
		n.up = n.up && !h.carriesNode
	case !ran && w.runs(site):
		for _, p := range w.plans {
			a := p.apps[site]
			a.leased, a.deadMan = false, driver.Tripped
		}
		for _, p := range w.plans {
			w.askForLease(p, site)
		}
		if h.carriesNode {
			w.start(n)
		}
	}
	w.checkOneActive()
}

func (w *world) askForLease(p *protected, site string) {
	if a := p.apps[site]; !p.Fencing.BootsFenced || a.leased || !w.runs(site) || !a.primary && !p.isCold() {
		return
	} else if w.hasQuorum() && w.linked(site, w.term.leader.name) && p.status.Lease(site) == nil {
		a.leased = true
		w.checkOneActive()
	} else {
		w.after(time.Second, func() { w.askForLease(p, site) })
	}
}

func (p *protected) isCold() bool { return !p.Sites[0].Has(driver.RoleSwitchover) }

func (w *world) deadManOf(a *app) driver.State {
	if a.deadMan == driver.Armed && w.now >= a.closesAt {
		a.deadMan = driver.Tripped
	}
	return a.deadMan
}

// activeSites lists the sites that would acknowledge a write.
func (w *world) activeSites(p *protected) (sites []string) {
	for _, site := range p.Sites {
		a := p.apps[site.Name]
		fenced := slices.ContainsFunc(site.Bindings, func(b engine.Binding) bool { return b.Role == driver.RoleFence && w.engaged[b.Controller] })
		closed := site.Has(driver.RoleDeadMan) && w.deadManOf(a) == driver.Tripped
		if w.runs(site.Name) && !fenced && !closed && (a.primary || p.isCold()) && (a.leased || !p.Fencing.BootsFenced) {
			sites = append(sites, site.Name)
		}
	}
	return sites
}

// inSight says whether a node can connect to a controller. Those of a host's fences and shields are on a network of their own.
func (w *world) inSight(n *node, b engine.Binding) bool {
	if b.Role == driver.RoleService || slices.Contains(shareable, b.Capability) {
		return !w.cut[n.name] || b.Site == n.name
	}
	return w.linked(n.name, b.Site) && w.runs(b.Site)
}

// contact is a node's call to a controller.
func (w *world) contact(n *node, p *protected, call *engine.Call, left time.Duration, reply func(engine.Result)) {
	b := call.Binding
	answer := func(delay time.Duration, result engine.Result) { w.on(n, delay, func() { reply(result) }) }
	act := func(then func(engine.Result)) func() {
		return func() { then(w.carryOut(p, call)) }
	}
	ignore, silence := func(engine.Result) {}, engine.Result{Failure: "no answer", Unanswered: true}
	if call.Action != driver.Observe && call.Action != driver.Feed && w.strict {
		w.actions = append(w.actions, fmt.Sprintf("%s %s", call.Action, b.Controller))
	}
	switch fault := w.faults[b.Controller]; {
	case !w.inSight(n, b):
		answer(min(left, 100*time.Millisecond), engine.Result{Failure: "cannot connect"})
	case fault == dead, fault == crawls && left < 4*time.Second:
		answer(n.trueTime(left), silence)
	case fault == refuses:
		answer(transit, engine.Result{Failure: "refused"})
	case fault == crawls:
		w.after(transit, act(func(result engine.Result) { answer(4*time.Second, result) }))
	case fault == lies && call.Action != driver.Observe:
		answer(transit, engine.Result{Answer: driver.Answer{State: driver.Fenced}})
	case fault == late && call.Action != driver.Observe:
		w.after(left+500*time.Millisecond, act(ignore))
		answer(transit, silence)
	case fault == slow && call.Action == driver.Fence:
		w.after(4*time.Second, act(ignore))
		answer(transit, engine.Result{})
	default:
		w.after(5*transit, act(func(result engine.Result) { answer(0, result) }))
	}
}

func (w *world) carryOut(p *protected, call *engine.Call) engine.Result {
	b, a := call.Binding, p.apps[call.Site]
	if b.Role != driver.RoleService && !slices.Contains(shareable, b.Capability) && !w.runs(b.Site) {
		return engine.Result{Failure: "the connection broke", Unanswered: true}
	}
	if call.Action != driver.Observe {
		w.trace("%s takes %s of epoch %d from node %s", b.Controller, call.Action, call.Epoch, call.Node)
		defer w.checkOneActive()
	}
	switch call.Action {
	case driver.Observe:
		return engine.Result{Answer: w.observe(p, b)}
	case driver.Fence, driver.Unfence, driver.Raise, driver.Lower:
		w.switchHost(b.Site, func() { w.engaged[b.Controller] = call.Action == driver.Fence || call.Action == driver.Raise })
	case driver.Promote:
		a.primary = true
		w.askForLease(p, b.Site)
	case driver.Demote, driver.Rejoin:
		a.primary, a.leased = false, false
		for _, other := range p.apps {
			if !other.stuck && other.lag != nil && call.Action == driver.Demote {
				other.lag = new(0.0)
			}
		}
	case driver.Recover:
		a.sick = a.sick && a.incurable
	case driver.Arm, driver.Feed:
		if call.Action == driver.Arm || w.deadManOf(a) == driver.Armed {
			a.deadMan, a.closesAt = driver.Armed, w.now+time.Duration(float64(call.OpenFor)/w.hosts[b.Site].rate)
		}
		return engine.Result{Answer: driver.Answer{State: a.deadMan}}
	case driver.Disarm:
		a.deadMan = driver.Disarmed
	case driver.Relax:
		a.replication = driver.Relaxed
	case driver.Tighten:
		a.replication = driver.Synchronous
	case driver.Point:
		if call.Epoch < p.dnsEpoch {
			w.actions = append(w.actions, "dns refuses an old epoch")
			return engine.Result{Failure: "it holds a newer epoch"}
		}
		p.pointsAt, p.dnsEpoch = call.Site, call.Epoch
	}
	return engine.Result{}
}

func (w *world) observe(p *protected, b engine.Binding) driver.Answer {
	either := func(is bool, yes, no driver.State) driver.Answer {
		return driver.Answer{State: map[bool]driver.State{true: yes, false: no}[is]}
	}
	switch a := p.apps[b.Site]; b.Role {
	case driver.RoleService:
		return driver.Answer{State: either(p.pointsAt != "", driver.Pointed, driver.Unknown).State, Site: p.pointsAt, Epoch: p.dnsEpoch}
	case driver.RoleFence:
		answer := either(w.engaged[b.Controller], driver.Fenced, driver.Unfenced)
		if w.strict {
			answer.Detail = "as of " + w.now.String()
		}
		return answer
	case driver.RoleShield:
		return either(w.engaged[b.Controller], driver.Raised, driver.Lowered)
	case driver.RoleHealth:
		return either(a.sick, driver.Unhealthy, driver.Healthy)
	case driver.RoleDeadMan:
		return driver.Answer{State: w.deadManOf(a)}
	case driver.RoleReadiness:
		return w.readinessOf(p, a)
	default:
		return either(a.primary, either(a.leased || !p.Fencing.BootsFenced, driver.Active, driver.Stopped).State, driver.Standby)
	}
}

func (w *world) readinessOf(p *protected, a *app) driver.Answer {
	answer := driver.Answer{State: driver.Ready, LagSeconds: a.lag}
	if a.partedAt > 0 {
		answer.LagSeconds, answer.LagUntilNow = new((w.now - a.partedAt).Seconds()), true
	}
	if a.primary && a.replication != "" {
		for _, site := range p.Sites {
			if other := p.apps[site.Name]; other != a && other.partedAt == 0 && w.runs(site.Name) {
				answer.Standbys = append(answer.Standbys, site.Name)
			}
		}
		answer.Replication = cmp.Or(map[bool]driver.Replication{true: driver.Stalled}[a.replication == driver.Synchronous && answer.Standbys == nil], a.replication)
	}
	return answer
}
