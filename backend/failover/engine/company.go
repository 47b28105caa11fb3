package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// Plans whose owners stop together must move together. Each makes its own check, and commits what that has found.
// This file judges from those records whether all of them will get away.

// sparesNeighbours fails if a fence would stop another plan's owner, unless that plan moves too.
// One that is about to make its check gets the time for that.
func (s *step) sparesNeighbours(b Binding) verdict {
	movers := &company{}
	n := s.objector(b, func(n *Neighbour, theirs Binding) bool {
		awaited := s.watching && n.isChecking(theirs.Site)
		return awaited || n.servesAt(theirs.Site) && !s.getsAway(n, theirs.Site, movers)
	})
	if n == nil {
		return done
	}
	if s.isGettingReady(n) && !s.lasted(timer{what: "awaiting a check", of: n.Plan.ID}, 2*s.plan.Fencing.VerifyTimeout) {
		return pending
	}
	return failedAt(b, SharedTarget, "fence %s would stop the owner of plan %s; %s", b.ID, n.Plan.ID, n.advice(b.Site))
}

func (n *Neighbour) advice(site string) string {
	if n.isLeaving(site) {
		return "its failover must be able to finish too"
	}
	return "fail that plan over too"
}

func (n *Neighbour) servesAt(site string) bool {
	return site == n.Status.Owner || site == n.Status.claimant()
}

// isLeaving reports whether the plan has begun a failover away from a site.
func (n *Neighbour) isLeaving(site string) bool {
	op := n.Status.Operation
	return op != nil && op.Kind == Failover && op.Site != site
}

// getsAway reports whether a plan can do without its owner at a site. A drill starts no follower, so it has to guess.
func (s *step) getsAway(n *Neighbour, site string, movers *company) bool {
	ownerIsGone := site == s.Status.Owner && s.Status.Operation != nil && s.Status.Operation.OwnerIsGone
	if n.isLeaving(site) {
		return ownerIsGone && n.Status.Operation.OwnerIsGone || s.willMove(n, movers)
	}
	return ownerIsGone && s.isFreeToFollow(n) || s.rehearsing && s.willFollow(n)
}

// noteOwnerGone records whether the owner has stopped, and nothing shows that its host is up.
// Plans that all find that have no owner to lose to a fence.
func (s *step) noteOwnerGone() {
	owner := s.owner()
	hostIsUp := s.shownPassive(owner) || slices.ContainsFunc(s.votersAt(owner.Name), func(voter Voter) bool {
		return voter.Refuses || voter.Reached && s.goesDownWith(owner, voter.Name)
	})
	if v := s.ownerHasStopped(); !v.pending() {
		s.Status.Operation.OwnerIsGone = v.holds && !hostIsUp
	}
}

func (s *step) isGettingReady(n *Neighbour) bool {
	own, theirs := s.Status.Operation, n.Status.Operation
	if own == nil || own.Kind != Failover || s.watching {
		return false
	}
	return s.willFollow(n) || theirs != nil && theirs.Stage == check && n.Status.Blocked == ""
}

// company is the plans that have been found willing, and the fences whose users have been added to them.
// It spares a hundred plans on one host from each going through all the others. It is void once a plan has failed.
type company struct {
	plans  map[string]bool
	fences map[Target]bool
}

// willMove reports whether a plan's failover is willing, and so is each that it waits for, however far removed.
func (s *step) willMove(first *Neighbour, movers *company) bool {
	if movers.plans == nil {
		movers.plans, movers.fences = map[string]bool{}, map[Target]bool{}
	}
	for queue := []*Neighbour{first}; len(queue) > 0; queue = queue[1:] {
		n, op := queue[0], queue[0].Status.Operation
		if movers.plans[n.Plan.ID] || n != first && n.Plan.ID == s.plan.ID {
			continue
		}
		movers.plans[n.Plan.ID] = true
		around := s.aroundOf(n)
		sharers, areLeaving := around.sharersAwaitedBy(n, movers.fences)
		dependencies, areMeetable := around.dependenciesAwaitedBy(n)
		// Each plan fences its third sites once all are willing, and its owner once all have done that.
		isBehind := op.ThirdSiteRuns && !s.Status.thirdSiteRuns()
		if !op.Willing || isBehind || !areLeaving || !areMeetable {
			return false
		}
		queue = append(append(queue, sharers...), dependencies...)
	}
	return true
}

func (s *Status) thirdSiteRuns() bool { return s.Operation != nil && s.Operation.ThirdSiteRuns }

func (s *step) asNeighbour() *Neighbour { return &Neighbour{s.plan, s.Status} }

// aroundOf returns the surroundings of another plan, or of this one.
func (s *step) aroundOf(n *Neighbour) *Surroundings {
	around := s.Surroundings
	isAnother := func(other *Neighbour) bool { return other.Plan.ID != n.Plan.ID }
	around.Neighbours = where(append(slices.Clip(s.Neighbours), s.asNeighbour()), isAnother)
	return &around
}

// sharersAwaitedBy lists the plans whose running owners a failover would stop, through fences that are not yet known.
// It reports whether all are leaving.
func (around *Surroundings) sharersAwaitedBy(n *Neighbour, known map[Target]bool) (awaited []*Neighbour, _ bool) {
	for _, fence := range around.harmfulFencesOf(n) {
		if known[fence.TargetOn(around.Devices)] {
			continue
		}
		known[fence.TargetOn(around.Devices)] = true
		for other, theirs := range around.sharing(fence) {
			switch {
			case !other.servesAt(theirs.Site):
			case !other.isLeaving(theirs.Site):
				return nil, false
			case !other.Status.Operation.OwnerIsGone || !n.Status.Operation.OwnerIsGone:
				awaited = append(awaited, other)
			}
		}
	}
	return awaited, true
}

// harmfulFencesOf lists the fences that a plan's failover cannot do without, and that would stop another's owner.
func (around *Surroundings) harmfulFencesOf(n *Neighbour) (harmful []Binding) {
	stopsOne := func(fence Binding) bool {
		serves := func(other *Neighbour, theirs Binding) bool { return other.servesAt(theirs.Site) }
		return !n.Status.binding(fence).Held && around.objector(fence, serves) != nil
	}
	for _, site := range n.Status.sitesToFence(n.Plan, n.Status.Operation.Site) {
		fences := site.Required(driver.RoleFence)
		if !n.Plan.Fencing.Any || every(where(fences, n.Plan.Confirms), stopsOne) {
			harmful = append(harmful, where(fences, stopsOne)...)
		}
	}
	return harmful
}

// dependenciesAwaitedBy lists a failover's dependencies that are failing over too.
// It reports whether those are going where it needs them, and the others are there.
func (around *Surroundings) dependenciesAwaitedBy(n *Neighbour) (awaited []*Neighbour, areMeetable bool) {
	op := n.Status.Operation
	if op.Stage != check {
		return nil, true
	}
	for _, d := range n.Plan.DependsOn {
		other := around.neighbour(d.ID)
		if other == nil {
			return nil, false
		}
		state, site, theirs := other.Status.State, other.Status.Owner, other.Status.Operation
		switch {
		case theirs == nil:
		case other.keepsItsOwner():
			state = Active
		case theirs.Kind == Failover:
			state, site, awaited = Active, theirs.Site, append(awaited, other)
		}
		if state != d.State || d.SameSite && site != op.Site {
			return nil, false
		}
	}
	return awaited, true
}

// isFreeToFollow reports whether a neighbour is set to follow this failover, or to follow a plan that is.
func (s *step) isFreeToFollow(n *Neighbour) bool {
	op, theirs := s.Status.Operation, n.Status.Operation
	isFree := (theirs == nil || theirs.aside()) && s.gate(&n.Status) == ""
	return op != nil && op.Kind == Failover && isFree && s.isFollowedBy(n, len(s.Neighbours))
}

// willFollow adds that it has a site there. While the owner shows life, that must have been able to take over.
func (s *step) willFollow(n *Neighbour) bool {
	if !s.isFreeToFollow(n) {
		return false
	}
	op := s.Status.Operation
	site, has := n.Plan.Site(op.Site)
	known := n.Status.Site(op.Site)
	if !has || known == nil || site.NeverPromote || known.Retired {
		return false
	}
	if op.Stage != check || s.latestLife(s.owner()) == nil {
		return true
	}
	return !known.Behind && (known.State == Standby || known.State == SiteFenced && n.Plan.Fencing.UnfenceOnPromote)
}

// isFollowedBy looks through a number of plans at most: the configurations in force may be of different ages,
// and so form a cycle.
func (s *step) isFollowedBy(n *Neighbour, most int) bool {
	return most > 0 && slices.ContainsFunc(n.Plan.DependsOn, func(d Dependency) bool {
		between := s.neighbour(d.ID)
		return d.Follow && (d.ID == s.plan.ID || between != nil && s.isFollowedBy(between, most-1))
	})
}

// feedersWouldLeave holds if the owner can be fenced, or else each plan that keeps its dead-men open will get away.
func (s *step) feedersWouldLeave() verdict {
	owner, movers := s.owner(), &company{}
	stays := func(n *Neighbour, theirs Binding) bool {
		return n.keepsOpen(theirs) && (!n.isLeaving(theirs.Site) || !s.willMove(n, movers))
	}
	deadMen := owner.With(driver.RoleDeadMan)
	starved := untilFailure(deadMen, func(b Binding) verdict { return fedBy(s.objector(b, stays), b) })
	return anyOf(starved, s.canBeFenced(owner))
}

// partsCompany reports whether to choose a site would clash with where another plan is going:
// this one must be at the same site, or one of the two would fence the other's.
func (s *step) partsCompany(site Site) bool {
	return slices.ContainsFunc(s.Neighbours, func(n *Neighbour) bool {
		op := n.Status.Operation
		if op == nil || op.Kind != Failover || !op.Willing || op.Site == site.Name {
			return false
		}
		together := slices.ContainsFunc(s.plan.DependsOn, func(d Dependency) bool { return d.ID == n.Plan.ID && d.SameSite })
		fencesTheirs := s.plan.Fencing.UnfenceOnPromote && s.shares(n, s.site(op.Site), driver.RoleFence)
		fencesThis := n.Plan.Fencing.UnfenceOnPromote && s.shares(n, site, driver.RoleFence)
		return together || fencesTheirs || fencesThis
	})
}

// shares reports whether another plan binds the target of one of the site's bindings with a role.
func (s *step) shares(n *Neighbour, site Site, role driver.Role) bool {
	return slices.ContainsFunc(site.With(role), func(b Binding) bool {
		return s.objector(b, func(other *Neighbour, _ Binding) bool { return other == n }) != nil
	})
}
