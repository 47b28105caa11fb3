package simulation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// heal mends everything, and then takes only the ways out that an operator would.
func (s *simulation) heal() {
	s.tell("all is mended")
	s.chance, s.automatic, s.disturbedAt = nil, false, max(s.disturbedAt, s.now)
	clear(s.faults)
	clear(s.cut)
	for _, site := range s.sites {
		s.switchHost(site, func() { s.hosts[site].hung = false })
		for _, p := range s.plans {
			a := p.apps[site]
			a.sick, a.incurable = false, false
			a.stopped = a.stopped && a.primary // only Holdfast may start a primary
		}
	}
	for _, n := range s.nodes {
		s.start(n)
	}
	s.run(45 * time.Second)
	// Somebody has to plug a host in again, or switch on those that carry a quorum. That is not the engine's to do.
	unplugged := slices.ContainsFunc(s.sites, func(site string) bool { return s.hosts[site].unplugged })
	// This operator knows only how to bring every plan to one site, which must have the data of all.
	hasHome := slices.ContainsFunc(s.sites, func(site string) bool { return !s.isEmptied(site) })
	if !unplugged && s.hasQuorum() && (hasHome || len(s.plans) == 1) {
		s.recover()
	}
}

func (s *simulation) recover() {
	const rounds = 18
	quorumWasInTheWay := false
	for round := range rounds {
		if s.violation != "" || !slices.ContainsFunc(s.plans, s.isUnwell) {
			return
		}
		home := s.plans[0].lastOwner
		if s.isEmptied(home) {
			home = s.plans[len(s.plans)-1].lastOwner
		}
		if round >= rounds/3 && len(s.plans) > 1 {
			home = s.tryAnotherHome(home, s.sites[round/4%len(s.sites)])
		}
		for _, p := range s.plans {
			s.takeWayOut(p, home, round)
		}
		s.runUntilAtRest(10 * time.Second)
		for _, p := range s.plans {
			if p.status.Overridable() {
				s.accept(p, engine.Override{UnknownLag: true})
			}
		}
		s.runUntilAtRest(40 * time.Second)
		quorumWasInTheWay = quorumWasInTheWay || slices.ContainsFunc(s.plans, (*protected).wouldCostQuorum)
		if len(s.plans) == 1 && round > 1 && s.plans[0].wouldCostQuorum() && s.aNodeIsDown() {
			break // each further round would be the same
		}
	}
	// Somebody must then switch on the host of the node that is down.
	if !quorumWasInTheWay || !s.aNodeIsDown() {
		s.giveUpMoving()
	}
}

// tryAnotherHome is for an operator who has got nowhere with bringing every plan to one site.
func (s *simulation) tryAnotherHome(home, next string) string {
	for _, p := range s.plans {
		s.edit(p, func(plan *engine.Plan) { plan.Fencing.UnfenceOnPromote = !p.wouldCostQuorum() })
	}
	return either(s.isEmptied(next), home, next)
}

func (s *simulation) isEmptied(site string) bool {
	return slices.ContainsFunc(s.plans, func(p *protected) bool { return p.status.Site(site).Emptied })
}

// giveUpMoving leaves a plan that no site can take with its owner. One that is unwell after that has no way out.
func (s *simulation) giveUpMoving() {
	for _, p := range s.plans {
		if p.status.State == engine.Blocked {
			s.order(p, engine.Abort, "")
		}
	}
	s.runUntilAtRest(time.Minute)
	for _, p := range s.plans {
		if s.isUnwell(p) {
			const message = "plan %s does not recover: active %v, service at %q, %+v %+v"
			s.violate(message, p.ID, s.activeSites(p), p.pointsAt, p.status, p.status.Operation)
		}
	}
}

// runUntilAtRest ends early once every plan is well, and nothing but a feed is under way.
func (s *simulation) runUntilAtRest(longest time.Duration) {
	busy := func(p *protected) bool {
		acts := slices.ContainsFunc(p.status.Unsettled, func(i engine.Intent) bool { return i.Action != driver.Feed })
		return acts || p.status.Operation != nil || s.isUnwell(p)
	}
	for end := s.now + longest; s.now < end && slices.ContainsFunc(s.plans, busy); {
		s.run(2 * time.Second)
	}
}

func (p *protected) wouldCostQuorum() bool {
	reason := cmp.Or(p.status.BlockReason(), p.failure)
	return reason != nil && strings.Contains(reason.Message, "its quorum")
}

func (w *world) aNodeIsDown() bool {
	return slices.ContainsFunc(w.nodes, func(n *node) bool { return !n.up })
}

func (s *simulation) takeWayOut(p *protected, home string, round int) {
	op := p.status.Operation
	switch {
	case op != nil && op.Kind.LeavesOwner() && round > 0:
		s.order(p, engine.Abort, "")
	case op != nil && p.status.State != engine.Blocked:
	case p.status.Owner == "":
		s.adoptAgain(p, home)
	case s.isUnwell(p) || p.status.Owner != home:
		s.order(p, engine.Failover, home)
	}
}

// adoptAgain first fences what has kept the plan from being adopted. An adoption lifts no fence by default.
func (s *simulation) adoptAgain(p *protected, home string) {
	s.edit(p, func(plan *engine.Plan) { plan.Fencing.UnfenceOnPromote = true })
	kind, site := engine.Adopt, home
	down := slices.IndexFunc(s.nodes, func(n *node) bool { return !n.up && n.site != home })
	switch {
	case p.failure == nil:
	case p.failure.Code == engine.SiteUnproven && p.failure.Site != home:
		kind, site = engine.Fence, p.failure.Site
	case p.failure.Code == engine.CallOpen && down >= 0: // that ends its node's calls
		kind, site = engine.Fence, s.nodes[down].site
	}
	s.command(p, kind, site)
	s.tell("%s: %s %s %s", p.ID, kind, site, s.refusal)
}

func (s *simulation) isUnwell(p *protected) bool {
	// A debt cannot be paid with a fence that would cost quorum.
	owes := len(p.status.Debts) > 0 && !s.aNodeIsDown()
	serves := slices.Equal(s.activeSites(p), []string{p.status.Owner}) && p.pointsAt == p.status.Owner
	return p.status.State != engine.Active || !serves || owes
}
