package engine

import (
	"slices"

	"holdfast/backend/failover/driver"
)

// check keeps a failover from stopping the owner when nothing can take its place. Until it holds, nothing has been done.
func (s *step) check(site Site) verdict {
	op := s.Status.Operation
	if why := s.calledOff(); why != "" {
		return s.end(failed("it was called off before anything was fenced, as %s", why))
	}
	if op.Alarm.Trigger == Silence || op.Alarm.Trigger == Unhealthy {
		site = s.chooseSite(site)
	}
	able := done
	if site.Name != op.From {
		promotable := s.promotable(site)
		if promotable.failed() && !op.Supersedes && op.Alarm.Trigger == "" {
			return s.end(promotable)
		}
		able = all(promotable, s.ready(site, s.now.Elapsed, nil))
	}
	if !able.pending() {
		op.Willing = able.holds
	}
	if v := all(s.dependenciesMet(site), able); !v.holds || site.Name == op.From {
		return v
	}
	doomed := []Site{s.site(op.From)}
	if s.plan.Fencing.UnfenceOnPromote {
		doomed = where(s.plan.sitesBut(site.Name), func(other Site) bool { return !s.isGone(other) })
	}
	return s.mayFenceAll(doomed)
}

// chooseSite gives an automatic failover the first site that can take over. It does not wait for one that is as silent as the owner.
func (s *step) chooseSite(current Site) Site {
	candidates := s.candidates()
	verdicts := atOnce(candidates, func(site Site) verdict {
		return all(s.dependenciesMet(site), s.promotable(site), s.ready(site, s.now.Elapsed, nil))
	})
	at := slices.IndexFunc(verdicts, func(v verdict) bool { return !v.failed() })
	if op := s.Status.Operation; at >= 0 && verdicts[at].holds && candidates[at].Name != op.Site {
		op.Site, op.Override = candidates[at].Name, nil
		s.note("Site %s is the one that can take over", op.Site)
		return candidates[at]
	}
	return current
}

// candidates lists the sites that could take the plan from its owner, those whose nodes answer first.
func (s *step) candidates() []Site {
	sites := where(s.plan.sitesBut(s.Status.Owner), func(site Site) bool { return !s.Status.Site(site.Name).Retired })
	silent := func(site Site) bool { return s.silenceOf(site.Name) > 0 }
	return append(slices.DeleteFunc(slices.Clone(sites), silent), where(sites, silent)...)
}

// mayFenceAll holds if enough of the sites' fences may be used to confirm them all.
func (s *step) mayFenceAll(sites []Site) verdict {
	var together []Binding
	for i := 0; i < len(sites) && !s.plan.Fencing.Any; i++ {
		together = append(together, sites[i].Required(driver.RoleFence)...)
	}
	return all(atOnce(sites, func(site Site) verdict {
		return s.confirmed(site, atOnce(site.Required(driver.RoleFence), func(b Binding) verdict { return s.mayFence(b, together) }))
	})...)
}

// dependenciesMet waits quietly for a dependency that is on its way, and fails on one that needs somebody.
func (s *step) dependenciesMet(site Site) verdict {
	return all(atOnce(s.plan.DependsOn, func(d Dependency) verdict {
		n := s.neighbour(d.ID)
		if n == nil {
			return failed("it depends on plan %s, which does not exist", d.ID)
		}
		state, op := n.Status.State, n.Status.Operation
		if op != nil && op.aside() && n.Status.Owner != "" && !n.Status.OwnerFenced {
			state, op = Active, nil
		}
		switch aboutToMove := state == Active && n.Plan.Automatic.Failover && s.silenceOf(n.Status.Owner) > 0 && s.gate(&n.Status) == ""; {
		case state == d.State && (!d.SameSite || n.Status.Owner == site.Name) && !aboutToMove:
			return done
		case aboutToMove, op != nil && state != Blocked:
			return pending
		case state == d.State:
			return failed("it waits for plan %s to be %s at site %s", d.ID, d.State, site.Name)
		}
		return failed("it waits for plan %s to be %s", d.ID, d.State)
	})...)
}
