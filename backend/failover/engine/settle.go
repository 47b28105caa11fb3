package engine

import (
	"maps"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// This file accounts for actions that may still take effect. Few targets can refuse an old epoch, so a promotion
// could land after its site was seen as a standby. Whatever it answered, it is open until its effect is seen.

const (
	inquireEvery = time.Second
	// longWait is how long an operation waits for a call to be over without saying so.
	longWait = time.Minute
)

// Intent is an action, committed before it is asked for. Its JSON names are a stored format.
type Intent struct {
	Binding string        `json:"binding"`
	Site    string        `json:"site,omitempty"`
	Action  driver.Action `json:"action"`
	Epoch   uint64        `json:"epoch"`
	// Of identifies the thing that the binding named at the time.
	Of string `json:"of,omitempty"`
	// Node is the node that makes the call. NodeFences identifies the fences that were said to stop it at the time.
	Node       string        `json:"node"`
	NodeFences string        `json:"node_fences,omitempty"`
	Timeout    time.Duration `json:"timeout"`
	// Delay is how long after its answer the action may take effect, even past its timeout.
	Delay time.Duration `json:"delay,omitempty"`
}

// lifetime is the timeout, with time in transit and a slow clock at the target.
func (i Intent) lifetime() time.Duration { return i.Timeout + i.Timeout/10 + time.Second }

// span is how long after it is sent a call can take effect.
func (i Intent) span() time.Duration { return i.lifetime() + i.Delay }

// lingersAfter is for how long a call that has just ended may still take effect.
func (i Intent) lingersAfter(result Result) time.Duration {
	switch {
	case result.Unanswered:
		return i.span() // a node that was frozen may have sent it only just now
	case result.Withdrawn || result.Final:
		return 0
	case opensSomething(i.Action):
		return i.lifetime()
	case result.accepted() && (i.Action == driver.Fence || i.Action == driver.Demote):
		return max(i.lifetime(), i.Delay)
	}
	return 0
}

// opensSomething reports whether an action takes a safeguard away.
func opensSomething(action driver.Action) bool {
	return action.Activates() || action == driver.Lower || action == driver.Relax
}

// needsProof reports whether an action that lands late could do worse than stop something.
// The others are simply waited out.
func needsProof(action driver.Action) bool {
	return opensSomething(action) || action == driver.Feed || rewrites(action)
}

// rewrites reports whether an action makes a site a standby, and may change its data.
func rewrites(action driver.Action) bool { return action == driver.Rejoin || action == driver.Rebuild }

// openCall is what the leader knows of an intent.
type openCall struct {
	// until is when the calls that are accounted for are over.
	until time.Duration
	// alone says that only its one call can bring its outcome about. Seeing that outcome then ends it.
	alone bool
	// from is the state that the binding was last seen in before the call.
	from driver.State
	// lost is set while a call is not accounted for, which it has been since lostAt.
	lost   bool
	lostAt time.Duration
	// asking is the inquiry under way, and askAt the time for the next. Once one has failed, the node is mute.
	asking *Call
	askAt  time.Duration
	mute   bool
}

// intend commits a call before it is made.
func (s *step) intend(call *Call, delay time.Duration) {
	b, t := call.Binding, s.tracker(call.Binding.ID)
	call.Intent = Intent{
		Binding: b.ID, Site: b.Site, Of: t.identity, Action: call.Action, Epoch: s.Status.Epoch,
		Node: call.Node, Timeout: call.Deadline - call.decided, Delay: delay,
	}
	if call.Node == "" {
		return
	}
	if opensSomething(call.Action) {
		call.Intent.NodeFences = s.identityOfFencesOf(call.Node)
	}
	alone := t.last != nil && t.last.State != driver.Unknown && !s.achieves(b, t.last, call.Action)
	for _, i := range s.Status.Unsettled {
		if i.Binding == b.ID && i.Action == call.Action {
			alone = false
			s.open[i].alone = false
		}
	}
	if !slices.Contains(s.Status.Unsettled, call.Intent) {
		s.Status.Unsettled = append(s.Status.Unsettled, call.Intent)
		s.open[call.Intent] = &openCall{alone: alone, from: t.lastKnown}
	}
}

func (m *Machine) ended(now Now, i Intent, result Result) {
	c := m.open[i]
	if c == nil {
		return
	}
	if result.Lost || result.Unanswered {
		c.alone = false
	}
	if result.Lost {
		c.lost, c.lostAt, c.asking = true, now.Elapsed, nil
		return
	}
	c.until = max(c.until, now.Elapsed+result.Lingers)
}

func (m *Machine) heardBack(now Now, call *Call, result Result) {
	c := m.open[call.Intent]
	if c == nil || c.asking != call {
		return
	}
	c.asking, c.askAt = nil, now.Elapsed+inquireEvery
	c.mute = result.Failure != ""
	if result.accepted() && !result.Lost {
		c.lost = false
		c.until = max(c.until, now.Elapsed+result.Lingers)
	}
}

// settle strikes out the actions that are over.
func (s *step) settle() {
	s.Status.Unsettled = where(s.Status.Unsettled, func(i Intent) bool {
		if s.open[i] == nil {
			s.open[i] = &openCall{lost: true, lostAt: s.now.Elapsed} // an earlier leader's
		}
		landed := s.hasLanded(i)
		if !landed && !s.isOver(i) {
			return true
		}
		s.strikeOut(i, landed)
		return false
	})
	if len(s.open) > len(s.Status.Unsettled) { // their site was retired, or their entry was never committed
		maps.DeleteFunc(s.open, func(i Intent, _ *openCall) bool { return !slices.Contains(s.Status.Unsettled, i) })
	}
}

// strikeOut drops what was observed while the action could still change it.
func (s *step) strikeOut(i Intent, landed bool) {
	delete(s.open, i)
	if !opensSomething(i.Action) {
		return
	}
	t := s.tracker(i.Binding)
	outcome := t.seen
	s.forget(i.Site)
	if landed {
		t.seen = outcome
	}
	if s.concernsNeighbours(i) {
		s.Status.Doubts++
	}
}

// concernsNeighbours reports whether an action may have changed what another plan has observed.
func (s *step) concernsNeighbours(i Intent) bool {
	b, _ := s.plan.Binding(i.Binding)
	switch i.Action {
	case driver.Unfence, driver.Lower:
		return len(s.Neighbours) > 0
	case driver.Recover:
		return slices.ContainsFunc(s.fencesUndoneBy(b), s.isShared)
	case driver.Promote:
		return s.isShared(b)
	}
	return false
}

// hasLanded reports whether the intent's one call has been answered, and its effect seen since.
func (s *step) hasLanded(i Intent) bool {
	c, t := s.open[i], s.tracker(i.Binding)
	if !c.alone {
		return false
	}
	b, _ := s.plan.Binding(i.Binding)
	if i.Of != t.identity || s.neighbourAsks(b, i.Action) != nil || s.mayComeAboutAnyway(b, i.Action, c.from) {
		c.alone = false
		return false
	}
	return t.acting == nil && s.achieves(b, t.seen, i.Action)
}

// mayComeAboutAnyway reports whether something other than an action could give its outcome.
// A server that has stopped may start by itself, and a feed may arm a dead-man.
func (s *step) mayComeAboutAnyway(b Binding, action driver.Action, from driver.State) bool {
	if action == driver.Arm && from == driver.Disarmed {
		return slices.ContainsFunc(s.Status.Unsettled, askedThrough(b, driver.Feed)) || s.neighbourAsks(b, driver.Feed) != nil
	}
	return action == driver.Promote && from == driver.Stopped
}

func (s *step) isOver(i Intent) bool {
	c, t := s.open[i], s.tracker(i.Binding)
	if c.lost {
		s.trace(i, c)
	}
	acting := t.acting != nil && t.acting.Intent == i
	stillFeeding := s.Status.isFed(s.plan, i.Site) && i.Epoch == s.Status.Epoch
	feeding := t.feeding.intent == i && (t.feeding.call != nil || stillFeeding)
	return !acting && !feeding && !c.lost && s.reached(c.until)
}

// trace looks for proof that a lost call is over.
func (s *step) trace(i Intent, c *openCall) {
	isMember := slices.ContainsFunc(s.Voters, func(voter Voter) bool { return voter.Name == i.Node })
	t := s.tracker(i.Binding)
	switch {
	case t.seen != nil && t.seen.Epoch > i.Epoch && !differs(i.Of, t.identity): // the target would refuse it
		c.lost = false
	case !isMember || s.nodeFenced(i, c.lostAt):
		c.lost = false
		c.until = max(c.until, s.now.Elapsed+i.span())
	case !needsProof(i.Action) && s.reached(c.lostAt+i.span()):
		c.lost = false
	case c.asking == nil && s.reached(c.askAt):
		c.asking = s.call(Binding{ID: i.Binding}, Inquire, s.plan.Fencing.VerifyTimeout)
		c.asking.Node, c.asking.Intent = i.Node, i
	}
}

// fencesOf lists those that switch a node off.
func (s *step) fencesOf(node string) []Binding {
	return where(s.plan.Bindings(), func(b Binding) bool { return isCompute(b) && slices.Contains(b.StopsVoters, node) })
}

func (s *step) identityOfFencesOf(node string) string {
	return digest(each(s.fencesOf(node), func(b Binding) string { return identityOf(b, "") }))
}

// nodeFenced reports whether an intent's node has been seen switched off since a moment. Where a site takes all its
// required fences, so does its node: they may be two power feeds. An edit must not do the work of an attestation.
func (s *step) nodeFenced(i Intent, since time.Duration) bool {
	if s.reaches(i.Node) || differs(i.NodeFences, s.identityOfFencesOf(i.Node)) {
		return false
	}
	off := false
	for _, b := range s.fencesOf(i.Node) {
		seen := s.lookEvery(b, refreshEvery)
		if seen.is(driver.Fenced) && seen.asked >= since && s.believed(b).holds {
			off = true
		} else if b.Required && !s.plan.Fencing.Any {
			return false
		}
	}
	return off
}

// settled holds once none of the matching actions can still take effect.
func (s *step) settled(matches func(Intent) bool) verdict {
	return allOf(where(s.Status.Unsettled, matches), func(i Intent) verdict {
		b := Binding{ID: i.Binding, Site: i.Site}
		switch {
		case s.inLimbo(i):
			const message = "node %s asked for %s of %s, and has not said that the call is over"
			return failedAt(b, CallOpen, message, i.Node, i.Action, i.Binding)
		case s.open[i].until > s.now.Elapsed+longWait:
			const message = "%s of %s got no answer, and may take effect for up to %s"
			return failedAt(b, CallOpen, message, i.Action, i.Binding, i.span().Round(time.Second))
		}
		return pending
	})
}

// askedOf matches the intents for some actions at a site.
func askedOf(site string, actions ...driver.Action) func(Intent) bool {
	return func(i Intent) bool { return i.Site == site && slices.Contains(actions, i.Action) }
}

// askedThrough matches the intents for an action of one binding.
func askedThrough(b Binding, action driver.Action) func(Intent) bool {
	return func(i Intent) bool { return i.Binding == b.ID && i.Action == action }
}

// inLimbo reports whether waiting will not settle an intent, unless its node comes back.
func (s *step) inLimbo(i Intent) bool {
	c := s.open[i]
	return c.lost && c.mute && needsProof(i.Action)
}

// quiet holds once nothing that was asked of the site can still make it active.
// Until then, no observation of it is proof.
func (s *step) quiet(site Site) verdict {
	activating := s.settled(func(i Intent) bool { return i.Site == site.Name && i.Action.Activates() })
	return all(activating, s.neighboursQuiet(site))
}
