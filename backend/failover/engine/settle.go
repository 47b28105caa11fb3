package engine

import (
	"maps"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// This file accounts for actions that may still take effect. Few targets can refuse an old epoch,
// so a promotion that was asked for and never answered could land after its site was seen as a standby.

const (
	inquireEvery = time.Second
	// longWait is how long an operation waits for a call to be over without saying so.
	longWait = time.Minute
)

// doubt is what the leader knows of an intent.
type doubt struct {
	// until is when the calls that are accounted for are over.
	until time.Duration
	// lost is set while a call is not accounted for, which it has been since lostAt.
	lost   bool
	lostAt time.Duration
	// asking is the inquiry under way, and askAt the time for the next. Once one has failed, the node is mute.
	asking *Call
	askAt  time.Duration
	mute   bool
}

// needsProof reports whether an action that lands late could do worse than stop something. The others are simply waited out.
func needsProof(action driver.Action) bool {
	return action.Activates() || slices.Contains([]driver.Action{driver.Feed, driver.Rejoin, driver.Relax, driver.Lower}, action)
}

// intend commits a call before it is made.
func (s *step) intend(call *Call, delay time.Duration) {
	call.Intent = Intent{
		Binding: call.Binding.ID, Site: call.Binding.Site, Action: call.Action, Epoch: s.Status.Epoch,
		Node: call.Node, Timeout: call.Deadline - call.decided, Delay: delay,
	}
	if call.Node != "" && !slices.Contains(s.Status.Unsettled, call.Intent) {
		s.Status.Unsettled = append(s.Status.Unsettled, call.Intent)
		s.doubts[call.Intent] = &doubt{}
	}
}

func (m *Machine) ended(now Now, i Intent, result Result) {
	switch d := m.doubts[i]; {
	case d == nil:
	case result.Lost:
		d.lost, d.lostAt, d.asking = true, now.Elapsed, nil
	default:
		d.until = max(d.until, now.Elapsed+result.Lingers)
	}
}

func (m *Machine) heardBack(now Now, call *Call, result Result) {
	d := m.doubts[call.Intent]
	if d == nil || d.asking != call {
		return
	}
	d.asking, d.askAt = nil, now.Elapsed+inquireEvery
	if d.mute = result.Failure != ""; !d.mute && !result.Lost && !result.Withdrawn {
		d.lost, d.until = false, max(d.until, now.Elapsed+result.Lingers)
	}
}

// settle strikes out the actions that are over.
func (s *step) settle() {
	s.Status.Unsettled = where(s.Status.Unsettled, func(i Intent) bool {
		if !s.isOver(i) {
			return true
		}
		delete(s.doubts, i)
		if i.Action.Activates() || i.Action == driver.Lower || i.Action == driver.Relax {
			s.forget(i.Site)
		}
		if (i.Action == driver.Unfence || i.Action == driver.Lower) && len(s.Neighbours) > 0 {
			s.Status.Doubts++
		}
		return false
	})
	if len(s.doubts) > len(s.Status.Unsettled) { // their site was retired, or their entry was never committed
		maps.DeleteFunc(s.doubts, func(i Intent, _ *doubt) bool { return !slices.Contains(s.Status.Unsettled, i) })
	}
}

func (s *step) isOver(i Intent) bool {
	if s.doubts[i] == nil {
		s.doubts[i] = &doubt{lost: true, lostAt: s.now.Elapsed} // an earlier leader's
	}
	d, t := s.doubts[i], s.target(i.Binding)
	if d.lost {
		s.trace(i, d)
	}
	inUse := t.acting != nil && t.acting.Intent == i || t.feeding.intent == i && (t.feeding.call != nil || s.isFed(i.Site) && i.Epoch == s.Status.Epoch)
	return !inUse && !d.lost && s.reached(d.until)
}

// trace looks for proof that a lost call is over.
func (s *step) trace(i Intent, d *doubt) {
	isMember := slices.ContainsFunc(s.Voters, func(voter Voter) bool { return voter.Name == i.Node })
	switch seen := s.target(i.Binding).seen; {
	case seen != nil && seen.Epoch > i.Epoch: // the target would refuse it
		d.lost = false
	case !isMember || s.nodeFenced(i.Node, d.lostAt):
		d.lost, d.until = false, max(d.until, s.now.Elapsed+i.span())
	case !needsProof(i.Action) && s.reached(d.lostAt+i.span()):
		d.lost = false
	case d.asking == nil && s.reached(d.askAt):
		d.asking = s.call(Binding{ID: i.Binding}, Inquire, s.plan.Fencing.VerifyTimeout)
		d.asking.Node, d.asking.Intent = i.Node, i
	}
}

// nodeFenced reports whether a node has been seen switched off since a moment. Where a site takes all
// its required fences, so does its node: they may be two power feeds.
func (s *step) nodeFenced(node string, since time.Duration) bool {
	off := false
	for _, b := range where(s.plan.Bindings(), func(b Binding) bool { return isCompute(b) && slices.Contains(b.StopsVoters, node) }) {
		if seen := s.lookEvery(b, refreshEvery); seen != nil && seen.State == driver.Fenced && seen.asked >= since {
			off = true
		} else if b.Required && !s.plan.Fencing.Any {
			return false
		}
	}
	return off
}

// settled holds once none of the matching actions can still take effect.
func (s *step) settled(matches func(Intent) bool) verdict {
	return all(atOnce(where(s.Status.Unsettled, matches), func(i Intent) verdict {
		if s.inLimbo(i) {
			return failed("node %s asked for %s of %s, and has not said that the call is over", i.Node, i.Action, i.Binding)
		} else if d := s.doubts[i]; d != nil && d.until > s.now.Elapsed+longWait {
			return failed("%s of %s got no answer, and may take effect for up to %s", i.Action, i.Binding, i.span().Round(time.Second))
		}
		return pending
	})...)
}

// inLimbo reports whether waiting will not settle an intent, unless its node comes back.
func (s *step) inLimbo(i Intent) bool {
	d := s.doubts[i]
	return d != nil && d.lost && d.mute && needsProof(i.Action)
}

// quiet holds once nothing that was asked of the site can still make it active. Until then, no observation of it is proof.
func (s *step) quiet(site Site) verdict {
	return all(s.settled(func(i Intent) bool { return i.Site == site.Name && i.Action.Activates() }), s.neighboursDone(site, driver.Unfence))
}
