package simulation

import (
	"slices"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// An incident is a run of events that chance alone would seldom bring together, or that can be judged only while
// nothing else goes wrong. It opens a random history, in a random estate that has what it needs.
type incident struct {
	name                       string
	threeSites, twoPlans, cold bool
	kinds                      string
	needs                      func(*simulation, *protected)
	play                       func(*simulation, *protected)
}

var incidents = []incident{
	{name: "two plans share a dead-man", twoPlans: true, kinds: "gate", needs: twin, play: (*simulation).starveOnePlan},
	{name: "a dead-man is disarmed during the wait", kinds: "deadman", play: (*simulation).disarmDuringTheWait},
	{name: "a synchronous standby is replaced", kinds: "replica", needs: synchronous, play: (*simulation).replaceStandby},
	{name: "a synchronous owner is replaced", kinds: "replica", needs: synchronous, play: (*simulation).moveTwice},
	{name: "the former owner boots", kinds: "replica", needs: bootsFenced, play: (*simulation).bootFormerOwner},
	{name: "a standby loses data", kinds: "replica", needs: withPositions, play: (*simulation).loseStandbysData},
	{name: "a standby cannot catch up", kinds: "replica", needs: withPositions, play: (*simulation).switchToLaggard},
	{name: "a power-on lands late", cold: true, play: (*simulation).failBackAtOnce},
	{name: "a power-on is lost", cold: true, needs: patient, play: (*simulation).losePowerOn},
	{name: "a target holds a higher epoch", play: (*simulation).meetHigherEpoch},
	{name: "a fence is bound to the wrong outlet", play: (*simulation).miswire},
	{name: "a running site is attested", kinds: "shield", play: (*simulation).attestWrongly},
	{name: "half of a third site is active", threeSites: true, kinds: "queue", play: (*simulation).promoteHalf},
	{name: "a failover could not finish", threeSites: true, kinds: "deadman", play: (*simulation).moveIntoObstacle},
	{name: "the plan is failed back to its dead owner", play: (*simulation).failBackToTheDead},
	{name: "a stale standby is adopted", kinds: "replica", play: (*simulation).adoptStaleStandby},
	{name: "the owner's node is stopped", kinds: "deadman", play: (*simulation).maintainOwner},
	{name: "a dead-man is emptied", kinds: "deadman", needs: recovers, play: (*simulation).emptyDeadMan},
	{name: "the owner is powered off", kinds: "health restart", needs: failsOver, play: (*simulation).powerOwnerOff},
	{name: "a site drifts during a slow boot", threeSites: true, needs: bootsFenced, play: (*simulation).driftDuringBoot},
	{name: "the owner dies", threeSites: true, kinds: "replica", needs: failsOver, play: (*simulation).killOwner},
}

func synchronous(s *simulation, p *protected) { s.makeSynchronous(p, 0) }

// twin has the first plan reach site a's dead-man through a controller of its own. The second has its own fences.
func twin(s *simulation, p *protected) {
	if p == s.plans[0] {
		s.editBindings(p, "gate-a", func(b *engine.Binding) { b.Controller = "twin" })
		s.reach["twin"] = s.reach["gate-a"]
		return
	}
	for _, site := range s.sites {
		s.reach["port-"+site] = s.reach["power-"+site]
		s.editBindings(p, "power-"+site, func(b *engine.Binding) {
			b.Controller, b.Capability, b.Class = "port-"+site, "port", driver.Network
		})
	}
	s.deadMen["twin"] = s.deadMen["gate-a"]
	s.devices = map[string]string{"twin": "the gate", "gate-a": "the gate"}
}

func patient(_ *simulation, p *protected) {
	p.Fencing.FenceTimeout, p.Fencing.BootsFenced = 20*time.Second, false
}

func withPositions(_ *simulation, p *protected) { p.positions = true }

func bootsFenced(_ *simulation, p *protected) {
	p.Fencing.BootsFenced, p.Fencing.ReturnToStandby = true, false
}

func failsOver(_ *simulation, p *protected) {
	p.Automatic.Failover, p.Fencing.ReturnToStandby = true, false
	if p.Automatic.Health != nil {
		p.Automatic.Health.FailOver = true
	}
}

func recovers(s *simulation, p *protected) {
	failsOver(s, p)
	p.Fencing.SelfFence.AutoRecover, p.Automatic.Cooldown = true, 10*time.Minute
}

// expectActive lets time pass, after which one site must be the only active one.
func (s *simulation) expectActive(p *protected, site string, within time.Duration, otherwise string) {
	s.run(within)
	if active := s.activeSites(p); !slices.Equal(active, []string{site}) {
		s.violate("%s: the active sites are %v, and the plan is %s %s", otherwise, active, p.status.State, p.status.Blocked)
	}
}

// runUntilBlocked also returns if the operation ends, or a minute has passed.
func (s *simulation) runUntilBlocked(p *protected) {
	for end := s.now + time.Minute; p.status.State != engine.Blocked && p.status.Operation != nil && s.now < end; {
		s.run(100 * time.Millisecond)
	}
}

func (s *simulation) kill(site string) {
	s.tell("site %s dies", site)
	s.disturbedAt = s.now
	s.switchHost(site, func() { s.hosts[site].hung, s.node(site).up = true, false })
}

func (s *simulation) starveOnePlan(p *protected) {
	s.setFault("twin", pick(s.r, works, dead))
	s.setFault("power-a", dead)
	s.setFault("role-a", pick(s.r, works, refuses))
	s.order(p, engine.Failover, "b")
	s.run(50 * time.Second)
}

func (s *simulation) disarmDuringTheWait(p *protected) {
	s.setFault("power-a", dead)
	s.order(p, engine.Failover, "b")
	s.run(pick[time.Duration](s.r, 1, 8, 15, 20) * time.Second)
	s.tell("deadman-a is disarmed by hand")
	s.deadMen["deadman-a"].state = driver.Disarmed
	s.run(30 * time.Second)
}

func (s *simulation) replaceStandby(p *protected) {
	s.run(20 * time.Second)
	s.replaceServer(p, "b")
	if s.often() {
		s.readdress("replica-b", "new")
	} else {
		s.editBindings(p, "replica-b", func(b *engine.Binding) { b.Resource = "new" })
	}
	s.run(pick(s.r, 0, 30*time.Second))
	s.order(p, engine.Failover, "b")
	s.run(10 * time.Second)
}

// moveTwice has the record of one owner's synchronous standbys meet an owner that waits for none.
func (s *simulation) moveTwice(p *protected) {
	last := s.sites[len(s.sites)-1]
	p.apps["b"].replication = ""
	s.setFault("replica-b", works)
	s.order(p, engine.Switchover, "b")
	s.run(60 * time.Millisecond)
	for p.status.Owner == "a" && s.now < time.Minute {
		s.run(5 * time.Millisecond)
	}
	s.setFault("replica-b", refuses)
	s.run(5 * time.Second)
	s.setLag(p, last, new(60.0))
	s.run(20 * time.Second)
	s.order(p, engine.Failover, last)
	s.run(10 * time.Second)
}

func (s *simulation) bootFormerOwner(p *protected) {
	s.order(p, engine.Failover, "b")
	s.run(20 * time.Second)
	s.tell("site a is powered on by hand")
	s.switchHost("a", func() { s.engaged["power-a"] = false })
	s.run(10 * time.Second)
	s.order(p, engine.Failover, "a")
	s.run(10 * time.Second)
}

func (s *simulation) loseStandbysData(p *protected) {
	s.run(30 * time.Second)
	s.loseData(p, "b")
	s.run(pick(s.r, 0, 45*time.Second))
	s.order(p, engine.Failover, "b")
	s.run(10 * time.Second)
	s.order(p, engine.Abort, "")
	p.apps["b"].oblivious = false
	s.run(time.Second)
}

func (s *simulation) switchToLaggard(p *protected) {
	p.apps["b"].stuck = true
	s.setLag(p, "b", new(60.0))
	s.run(3 * time.Second)
	p.apps["b"].lag, p.apps["b"].oblivious = new(3.0), true
	s.order(p, engine.Switchover, "b")
	s.run(15 * time.Second)
	p.apps["b"].oblivious = false
	s.run(time.Second)
}

func (s *simulation) failBackAtOnce(p *protected) {
	s.setFault("power-b", pick(s.r, dawdles, grumbles))
	s.order(p, engine.Failover, "b")
	s.runUntilBlocked(p)
	s.setFault("power-b", works)
	s.order(p, engine.Failover, "a")
	s.run(30 * time.Second)
}

// losePowerOn kills the node that asked for one, at a target that holds that very epoch and so would not refuse it.
func (s *simulation) losePowerOn(p *protected) {
	s.setFault("power-b", late)
	s.order(p, engine.Failover, "b")
	asked := func(i engine.Intent) bool { return i.Action == driver.Unfence }
	for !slices.ContainsFunc(p.status.Unsettled, asked) && s.now < time.Minute {
		s.run(time.Millisecond)
	}
	s.run(time.Millisecond)
	p.epochs["power-b"] = p.status.Epoch
	s.setFault("power-b", watches)
	s.setFault("power-a", watches) // or the next leader's fence of it would hold site a back until the power-on has landed
	leader := s.term.leader
	leader.up = false
	s.elect(s.node("a"))
	s.runUntilBlocked(p)
	s.setFault("power-a", works)
	s.order(p, engine.Failover, "a")
	s.run(30 * time.Second)
	s.start(leader)
}

func (s *simulation) meetHigherEpoch(p *protected) {
	p.epochs[pick(s.r, "role-b", "dns", "power-a")] = 50
	s.order(p, engine.Failover, "b")
	s.expectActive(p, "b", 20*time.Second, "a higher epoch stopped the failover")
}

func (s *simulation) miswire(p *protected) {
	outlet := pick(s.r, missingOutlet, missingOutlet, otherOutlet)
	s.tell("power-a is bound to %s", outlet)
	s.editBindings(p, "power-a", func(b *engine.Binding) { b.Resource = outlet })
	s.run(time.Second)
	if outlet == missingOutlet && s.r.IntN(4) > 0 {
		s.tell("site a is cut off")
		s.cut["a"] = true
	}
	s.order(p, engine.Failover, "b")
	s.run(15 * time.Second)
	clear(s.cut)
	s.editBindings(p, "power-a", func(b *engine.Binding) { b.Resource = "" })
	s.order(p, engine.Failover, "b")
	s.run(20 * time.Second)
}

func (s *simulation) attestWrongly(p *protected) {
	s.setFault("power-a", lies)
	s.order(p, engine.Failover, "b")
	s.run(12 * time.Second)
	s.attest(p, "power-a")
	s.run(5 * time.Second)
}

func (s *simulation) promoteHalf(p *protected) {
	s.tell("the queue of site c is promoted by hand, and the owner is not yet serving")
	s.kill("a")
	p.apps["c"].queue, p.apps["c"].leased = true, true
	s.order(p, engine.Failover, "b")
	s.run(20 * time.Second)
}

func (s *simulation) moveIntoObstacle(p *protected) {
	for _, controller := range pick(s.r, []string{"deadman-b"}, []string{"dns"}, []string{"role-c", "power-c"}) {
		s.setFault(controller, pick(s.r, dead, refuses))
	}
	s.run(4 * time.Second)
	s.order(p, pick(s.r, engine.Failover, engine.Switchover), "b")
	s.expectActive(p, "a", 20*time.Second, "the owner was stopped for nothing")
}

func (s *simulation) failBackToTheDead(p *protected) {
	s.edit(p, func(plan *engine.Plan) {
		plan.Fencing.UnfenceOnPromote, plan.Fencing.SelfFence.BacksFailover = true, false
	})
	s.switchHost("a", func() { s.hosts["a"].hung = true })
	s.setFault("power-a", pick(s.r, dead, lies))
	s.order(p, engine.Failover, "b")
	s.run(20 * time.Second)
	s.order(p, engine.Failover, "a")
	s.run(10 * time.Second)
	if !s.runs("b") {
		s.violate("site b was stopped for nothing: the plan was failed back to its dead owner")
	}
}

func (s *simulation) adoptStaleStandby(p *protected) {
	s.setLag(p, "b", new(60.0))
	s.run(30 * time.Second)
	s.switchHost("a", func() { s.engaged["power-a"] = true })
	s.restore()
	s.command(p, engine.Adopt, "b")
	s.run(10 * time.Second)
	s.accept(p, engine.Override{MaxLagSeconds: 90})
	s.expectActive(p, "b", 10*time.Second, "an override did not let the adoption go on")
}

func (s *simulation) maintainOwner(p *protected) {
	s.reach["deadman-a"] = []string{"a"}
	n := s.node("a")
	if s.often() {
		s.pause(p, 5*time.Minute)
		s.run(time.Second)
		n.up = false
	} else {
		s.stopCleanly(n, 0)
	}
	s.expectActive(p, "a", 40*time.Second, "maintenance stopped the owner")
	s.start(n)
	s.run(time.Second)
	s.pause(p, 0)
	s.expectActive(p, "a", 20*time.Second, "the end of maintenance stopped the owner")
	if s.stateOf(s.deadMen["deadman-a"]) != driver.Armed {
		s.violate("the dead-man is not armed after maintenance")
	}
}

func (s *simulation) emptyDeadMan(p *protected) {
	s.kill("a")
	s.run(12 * time.Second)
	s.start(s.node("a"))
	owner := p.status.Owner
	s.deadMen["deadman-"+owner].state = driver.Tripped
	s.expectActive(p, owner, 15*time.Second, "a cooldown kept the owner down")
}

func (s *simulation) powerOwnerOff(p *protected) {
	s.edit(p, func(plan *engine.Plan) { plan.Fencing.SelfFence.Enabled = true })
	s.run(time.Second)
	s.switchHost("a", func() { s.engaged["power-a"] = true })
	s.run(40 * time.Second)
	if len(s.activeSites(p)) == 0 {
		s.violate("no failover followed the owner's death")
	}
}

func (s *simulation) driftDuringBoot(p *protected) {
	s.edit(p, func(plan *engine.Plan) { plan.Fencing.FenceOnDrift = true })
	s.order(p, engine.Fence, "c")
	s.run(10 * time.Second)
	s.hosts["c"].bootTime = 2 * time.Minute
	s.order(p, engine.Return, "c")
	s.run(5 * time.Second)
	s.tampered, s.hosts["c"].bootTime = true, 0
	p.apps["b"].primary, p.apps["b"].leased = true, true
	s.deadMenOf("b", driver.Disarmed)
	s.expectActive(p, "a", 30*time.Second, "drift went unnoticed during an operation")
	s.tampered = false
}

func (s *simulation) deadMenOf(site string, state driver.State) {
	for _, d := range s.deadMen {
		if d.site == site {
			d.state = state
		}
	}
}

// killOwner wants the standby that is further to take over, even past a blocked failover, and the other to follow it.
func (s *simulation) killOwner(p *protected) {
	best, other := "c", "b"
	if s.often() {
		best, other = other, best
	}
	s.setLag(p, other, new(pick(s.r, 3.0, 60.0)))
	s.run(10 * time.Second)
	if *p.apps[other].lag > 5 {
		s.order(p, engine.Failover, other)
		s.run(2 * time.Second)
	}
	s.kill("a")
	s.expectActive(p, best, 15*time.Second, "the best standby did not take over")
	if p.apps[other].follows != best {
		s.violate("site %s does not follow the new owner", other)
	}
}
