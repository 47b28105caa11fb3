package simulation

import (
	"fmt"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// This file is the hosts and the controllers.

type host struct {
	// hung is a host that has power and does nothing. unplugged is an operator's doing, which no controller can undo.
	hung, unplugged, carriesNode bool
	// off is whether it has no power, and booting whether it has not yet started with the power that it has.
	off, booting bool
	bootTime     time.Duration
	boots        int
	rate         float64
}

type deadMan struct {
	site     string
	state    driver.State
	closesAt time.Duration
}

// The ways in which a controller misbehaves.
const (
	works    = "works"
	lies     = "accepts and does nothing"
	dead     = "is dead"
	refuses  = "refuses"
	watches  = "answers observations alone"
	late     = "acts at the deadline and never answers"
	slow     = "answers first and acts 4s later"
	dawdles  = "answers first and acts at the deadline"
	grumbles = "fails, and acts at the deadline"
	crawls   = "takes 4s to answer"
	// Only scenarios use these.
	stalls     = "acts at the deadline and then answers"
	obstructed = "reports an obstacle"
)

var allFaults = []string{works, lies, dead, refuses, watches, late, slow, dawdles, grumbles, crawls}

// A fence's resource is empty, unless it is bound to the wrong thing.
const (
	missingOutlet = "a missing outlet" // always reads fenced
	otherOutlet   = "another outlet"   // works, and feeds something else
)

func (w *world) runs(site string) bool {
	h := w.hosts[site]
	return !h.off && !h.hung && !h.booting
}

// switchHost makes a change, and then lets the host stop or boot as that calls for.
func (w *world) switchHost(site string, change func()) {
	h, ran := w.hosts[site], w.runs(site)
	wasOff := h.off
	change()
	h.off = w.engaged["power-"+site] || w.engaged["pdu-"+site] || h.unplugged
	if h.off {
		h.hung, h.booting = false, false
	} else if wasOff && h.bootTime > 0 {
		w.bootSlowly(site)
	}
	switch {
	case ran && !w.runs(site) && h.carriesNode:
		w.node(site).up = false
	case !ran && w.runs(site):
		w.boot(site)
	}
	w.checkOneActive()
}

func (w *world) bootSlowly(site string) {
	h := w.hosts[site]
	h.booting = true
	h.boots++
	boot := h.boots
	w.after(h.bootTime, func() {
		if h.boots == boot {
			w.disturbedAt = w.now
			w.switchHost(site, func() { h.booting = false })
		}
	})
}

func (w *world) boot(site string) {
	for _, d := range w.deadMen {
		if d.site == site {
			d.state = driver.Tripped
		}
	}
	for _, p := range w.plans {
		p.apps[site].leased, p.apps[site].stopped, p.apps[site].shutDown = false, false, false
	}
	for _, p := range w.plans {
		w.askForLease(p, site)
	}
	if w.hosts[site].carriesNode {
		w.start(w.node(site))
	}
}

func (w *world) askForLease(p *protected, site string) {
	a := p.apps[site]
	if !p.Fencing.BootsFenced || a.leased || !w.runs(site) || !a.primary && !a.queue && !p.isCold() {
		return
	}
	if w.hasQuorum() && w.linked(site, w.term.leader.name) && p.status.Lease(site) == nil {
		a.leased = true
		w.checkOneActive()
		return
	}
	w.after(time.Second, func() { w.askForLease(p, site) })
}

func (p *protected) isCold() bool { return !p.Sites[0].Has(driver.RoleSwitchover) }

func (w *world) stateOf(d *deadMan) driver.State {
	if d.state == driver.Armed && w.now >= d.closesAt {
		d.state = driver.Tripped
	}
	return d.state
}

// isFenced reports whether any of a site's fences is really on.
func (w *world) isFenced(p *protected, name string) bool {
	site, _ := p.Site(name)
	for _, b := range site.With(driver.RoleFence) {
		if w.engaged[b.Controller] {
			return true
		}
	}
	return false
}

// activeSites lists the sites that would acknowledge a write.
func (w *world) activeSites(p *protected) (sites []string) {
	for _, site := range p.Sites {
		a := p.apps[site.Name]
		started := (a.primary || a.queue || p.isCold()) && (a.leased || !p.Fencing.BootsFenced)
		if !started || a.stopped || !w.runs(site.Name) || w.isFenced(p, site.Name) {
			continue
		}
		closed := func(b engine.Binding) bool { return w.stateOf(w.deadMen[b.Controller]) == driver.Tripped }
		if !slices.ContainsFunc(site.With(driver.RoleDeadMan), closed) {
			sites = append(sites, site.Name)
		}
	}
	return sites
}

// inSight says whether a node can connect to a controller.
func (w *world) inSight(n *node, b engine.Binding) bool {
	if isOffHost(b.Capability) {
		return !w.cut[n.name] || b.Site == n.name
	}
	return w.linked(n.name, b.Site) && w.runs(b.Site)
}

// mayLandLate lists the actions that Holdfast does not take to be over once they have been answered.
func mayLandLate(action driver.Action, accepted bool) bool {
	opens := action.Activates() || action == driver.Lower || action == driver.Relax
	return opens || accepted && (action == driver.Fence || action == driver.Demote)
}

// contact is a node's call to a controller.
func (w *world) contact(n *node, p *protected, call *engine.Call, left time.Duration, reply func(engine.Result)) {
	b, action, life := call.Binding, call.Action, n.life
	answer := func(delay time.Duration, result engine.Result) {
		if n.life == life { // or the node has started again since, and knows nothing of the call
			w.on(n, delay, func() { reply(result) })
		}
	}
	actIn := func(delay time.Duration) { w.after(delay, func() { w.carryOut(p, call) }) }
	silence := engine.Result{Failure: "no answer", Unanswered: true}
	if action != driver.Observe && action != driver.Feed && w.strict {
		w.actions = append(w.actions, fmt.Sprintf("%s %s", action, b.Controller))
	}
	switch fault := w.faults[b.Controller]; {
	case !w.inSight(n, b):
		answer(min(left, 100*time.Millisecond), engine.Result{Failure: "cannot connect", Final: true})
	case fault == dead, fault == crawls && left < 4*time.Second:
		answer(n.trueTime(left), silence)
	case fault == refuses, fault == lies && action == driver.Rejoin && !p.apps[b.Site].primary:
		// No observation tells whom a standby follows, so that is the one answer that must be true.
		answer(transit, engine.Result{Failure: "refused"})
	case (fault == watches || fault == obstructed) && action != driver.Observe:
		answer(transit, engine.Result{Failure: "not allowed", Final: true})
	case fault == crawls:
		w.after(transit, func() { answer(4*time.Second, w.carryOut(p, call)) })
	case fault == stalls && action != driver.Observe:
		w.after(left*9/10, func() { answer(0, w.carryOut(p, call)) })
	case fault == lies && action != driver.Observe:
		answer(transit, engine.Result{Answer: driver.Answer{State: driver.Fenced}})
	case fault == late && action != driver.Observe:
		actIn(left + 500*time.Millisecond)
		answer(transit, silence)
	case fault == slow && action == driver.Fence:
		actIn(4 * time.Second)
		answer(transit, engine.Result{})
	case fault == dawdles && mayLandLate(action, true):
		actIn(left * 9 / 10)
		answer(transit, engine.Result{})
	case fault == grumbles && mayLandLate(action, false):
		actIn(left * 9 / 10)
		answer(transit, engine.Result{Failure: "internal error"})
	default:
		w.after(5*transit, func() { answer(0, w.carryOut(p, call)) })
	}
}

func (w *world) carryOut(p *protected, call *engine.Call) engine.Result {
	b := call.Binding
	if !isOffHost(b.Capability) && !w.runs(b.Site) {
		return engine.Result{Failure: "the connection broke", Unanswered: true}
	}
	if call.Action == driver.Observe {
		answer := w.observe(p, b)
		answer.Epoch = p.epochs[b.Controller]
		return engine.Result{Answer: answer}
	}
	if newest, remembers := p.epochs[b.Controller]; remembers {
		if call.Epoch < newest {
			w.actions = append(w.actions, b.Controller+" refuses an old epoch")
			return engine.Result{Failure: "it holds a newer epoch"}
		}
		p.epochs[b.Controller] = call.Epoch
	}
	if call.Action != driver.Feed {
		w.trace("%s takes %s of epoch %d from node %s", b.Controller, call.Action, call.Epoch, call.Node)
	}
	defer w.checkOneActive()
	switch b.Role {
	case driver.RoleFence, driver.RoleShield:
		on := call.Action == driver.Fence || call.Action == driver.Raise
		w.switchHost(b.Site, func() { w.engaged[b.Controller+b.Resource] = on })
	case driver.RoleSwitchover:
		return w.changeRole(p, call)
	case driver.RoleDeadMan:
		return w.open(w.deadMen[b.Controller], call)
	case driver.RoleRecovery:
		if b.Capability == "reset" {
			w.switchHost(b.Site, func() { w.engaged["power-"+b.Site] = false })
		}
		a := p.apps[b.Site]
		a.sick, a.stopped, a.shutDown = a.sick && a.incurable, a.stopped && a.incurable, false
	case driver.RoleReadiness:
		p.apps[b.Site].replication = either(call.Action == driver.Relax, driver.Relaxed, driver.Synchronous)
	case driver.RoleService:
		p.pointsAt = call.Site
	}
	return engine.Result{}
}

func (w *world) changeRole(p *protected, call *engine.Call) engine.Result {
	a := p.apps[call.Site]
	switch {
	case call.Binding.Capability == "queue":
		a.queue = call.Action == driver.Promote
	case call.Action == driver.Promote:
		if a.rebuiltAt > 0 {
			return engine.Result{Failure: "it has no data", Final: true}
		}
		a.primary, a.partedAt, a.impostor, a.oblivious = true, 0, false, false
		a.stopped, a.shutDown = false, false
	case call.Action == driver.Rebuild:
		w.rebuild(p, call.Site)
	case call.Action == driver.Demote:
		w.demote(p, call.Site)
	default:
		return w.rejoin(p, call.Site, call.Owner)
	}
	w.askForLease(p, call.Site)
	return engine.Result{}
}

// open has a feed arm one that is disarmed, as the nftables dead-man does.
func (w *world) open(d *deadMan, call *engine.Call) engine.Result {
	switch {
	case call.Action == driver.Disarm:
		d.state = driver.Disarmed
	case call.Action == driver.Arm || w.stateOf(d) != driver.Tripped:
		d.state = driver.Armed
		d.closesAt = w.now + time.Duration(float64(call.OpenFor)/w.hosts[d.site].rate)
	}
	return engine.Result{Answer: driver.Answer{State: d.state}}
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func (w *world) observe(p *protected, b engine.Binding) (answer driver.Answer) {
	a := p.apps[b.Site]
	answer.Obstacle = either(w.faults[b.Controller] == obstructed, "it is locked", "")
	switch b.Role {
	case driver.RoleService:
		answer.State, answer.Site = either(p.pointsAt != "", driver.Pointed, driver.Unknown), p.pointsAt
	case driver.RoleFence:
		fenced := w.engaged[b.Controller+b.Resource] || b.Resource == missingOutlet
		answer.State = either(fenced, driver.Fenced, driver.Unfenced)
		if w.strict {
			answer.Detail = "as of " + w.now.String()
		}
	case driver.RoleShield:
		answer.State = either(w.engaged[b.Controller], driver.Raised, driver.Lowered)
	case driver.RoleHealth:
		answer.State = either(a.sick || a.stopped, driver.Unhealthy, driver.Healthy)
		answer.Fatal = a.stopped && a.incurable
	case driver.RoleDeadMan:
		answer.State = w.stateOf(w.deadMen[b.Controller])
	case driver.RoleReadiness:
		files := driver.Answer{State: driver.Ready, LagSeconds: new(a.filesLag), Position: new(uint64(1 << 40))}
		return either(b.Capability == "files", files, w.readinessOf(p, b.Site))
	default:
		started := either(a.leased || !p.Fencing.BootsFenced, driver.Active, driver.Stopped)
		answer.State = either(either(b.Capability == "queue", a.queue, a.primary), started, driver.Standby)
		answer.Position = p.position(a)
		if a.stopped && b.Capability != "queue" {
			answer.State = driver.Stopped
		}
		if w.now < a.rebuiltAt {
			answer.Progress = fmt.Sprintf("less than %s is left", (a.rebuiltAt-w.now).Truncate(10*time.Second)+10*time.Second)
		}
	}
	return answer
}
