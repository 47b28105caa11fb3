package engine

import "slices"

// Stage is how far an operation has come. The names are a stored format.
type Stage string

const (
	check       Stage = "check"
	prove       Stage = "prove"
	newEpoch    Stage = "new-epoch"
	fenceOthers Stage = "fence-others"
	recheck     Stage = "recheck"
	takeOver    Stage = "take-over"
	awaitFences Stage = "await-fences"
	unfence     Stage = "unfence"
	promote     Stage = "promote"
	point       Stage = "point"
	fenceOne    Stage = "fence"
)

var stagesOf = map[Kind][]Stage{
	Adopt:    {prove, newEpoch, takeOver, awaitFences, unfence, promote, point},
	Failover: {check, newEpoch, fenceOthers, recheck, takeOver, awaitFences, unfence, promote, point},
	Abort:    {awaitFences, unfence, promote, point},
	Fence:    {fenceOne},
}

// stages holds what each stage does for the operation's site. A stage is run
// at every step until it holds, and again by a new leader, so each may be repeated.
var stages = map[Stage]func(*step, Site) verdict{
	check:       (*step).check,
	prove:       (*step).prove,
	newEpoch:    (*step).newEpoch,
	fenceOthers: func(s *step, _ Site) verdict { return s.othersStopped() },
	recheck:     (*step).recheck,
	takeOver:    (*step).takeOver,
	awaitFences: (*step).awaitFences,
	unfence:     (*step).unfence,
	promote:     (*step).promote,
	point:       (*step).point,
	fenceOne:    (*step).fenceOne,
}

// operate takes the operation as far as it can go now.
func (s *step) operate() {
	op := s.Status.Operation
	site, _ := s.plan.Site(op.Site)
	order := stagesOf[op.Kind]
	for {
		v := stages[op.Stage](s, site)
		if v.failed() && !s.Ended && v.failure != s.Status.Blocked {
			s.Status.Blocked = v.failure
			s.trouble("Blocked: %s", v.failure)
		}
		if !v.holds {
			return
		}
		s.report()
		s.Status.Blocked = ""
		next := slices.Index(order, op.Stage) + 1
		if next == len(order) {
			s.end(done)
			return
		}
		op.Stage = order[next]
		// What was true of the site before this stage says nothing now.
		s.forget(site.Name)
	}
}

func (s *step) end(v verdict) verdict {
	s.Status.Operation, s.Status.Blocked = nil, ""
	s.Ended, s.Failure, s.Wait = true, v.failure, 0
	return v
}

// endIfFailed gives the operation up, for a stage that leaves nothing half done.
func (s *step) endIfFailed(v verdict) verdict {
	if v.failed() {
		return s.end(v)
	}
	return v
}

// check keeps a failover from stopping the owner when nothing can take its place.
func (s *step) check(site Site) verdict {
	op := s.Status.Operation
	if site.Name == op.From {
		return done
	}
	promotable, ready := s.promotable(site), s.seenReady(site)
	if promotable.failed() && !op.Supersedes {
		return s.end(promotable)
	}
	return all(promotable, ready)
}

func (s *step) prove(site Site) verdict {
	return s.endIfFailed(all(s.othersStopped(), s.promotable(site)))
}

func (s *step) newEpoch(Site) verdict {
	s.Status.Epoch++
	s.note("Epoch %d begins", s.Status.Epoch)
	s.follow(s.plan)
	return done
}

// recheck asks again whether the site has the data, now that the old owner can write no more.
func (s *step) recheck(site Site) verdict {
	stopped := s.othersStopped()
	if site.Name == s.Status.Operation.From {
		return stopped
	}
	if !stopped.holds {
		s.forget(site.Name)
		return stopped
	}
	return s.seenReady(site)
}

func (s *step) takeOver(site Site) verdict {
	s.Status.Owner = site.Name
	s.Status.forgive(site.Name)
	s.note("Site %s is the owner", site.Name)
	return done
}

func (s *step) fenceOne(site Site) verdict {
	v := s.fenceSite(site)
	if v.holds {
		s.Status.forgive(site.Name)
	}
	return s.endIfFailed(v)
}
