package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// Inquire is no controller's action. It asks a node whether its calls for an intent are over.
const Inquire driver.Action = "inquire"

// CallID is different for each call of a plan's, whoever leads.
type CallID struct {
	Term   uint64 `json:"Term"`
	Serial uint64 `json:"Serial"`
}

// Call is a call to make, once its Decision is committed. Nodes of different versions exchange it as JSON.
type Call struct {
	ID CallID `json:"ID"`
	// Node is the node that makes it, and is empty when none can.
	Node    string        `json:"Node"`
	Binding Binding       `json:"Binding"`
	Action  driver.Action `json:"Action"`
	// Site is the binding's site. For a service, it is the owner.
	Site  string `json:"Site"`
	Owner string `json:"Owner"`
	Epoch uint64 `json:"Epoch"`
	// Sites are those that a service may have to point at.
	Sites []string `json:"Sites,omitempty"`
	// OpenFor is how long a dead-man stays open after this.
	OpenFor time.Duration `json:"OpenFor"`
	// Intent is set for all but an observation.
	Intent Intent `json:"Intent"`
	// Deadline is on the leader's clock.
	Deadline time.Duration `json:"-"`

	decided    time.Duration
	operations uint64
}

// Result is how a call ended. Nodes of different versions exchange it as JSON.
type Result struct {
	driver.Answer
	// Failure says why there is no Answer.
	Failure string `json:"Failure"`
	// Unanswered says that the call failed, and its target may yet act on it.
	Unanswered bool `json:"Unanswered"`
	// Final says that nothing more can come of the call: it was never sent, or its driver waits for its effect.
	Final bool `json:"Final,omitempty"`
	// Lingers is for how much longer the node's calls for the intent can take effect.
	Lingers time.Duration `json:"Lingers"`
	// Lost says that not even that is known, as the node did not answer, or is still at it.
	Lost bool `json:"Lost"`
	// NodeIsAway says that the call did not get to the node that was to make it.
	NodeIsAway bool `json:"-"`
	// Withdrawn says that the call was never made, through no fault of the target's.
	Withdrawn bool `json:"Withdrawn"`
}

func (r Result) accepted() bool { return r.Failure == "" && !r.Withdrawn }

func (s *step) call(b Binding, action driver.Action, timeout time.Duration) *Call {
	s.serial++
	call := &Call{
		ID: CallID{s.term, s.serial}, Node: s.callerOf(b), Binding: b, Action: action,
		Site: cmp.Or(b.Site, s.Status.Owner), Owner: s.Status.Owner, Sites: s.plan.ServedBy(b),
		Deadline: s.now.Elapsed + timeout, decided: s.now.Elapsed,
	}
	s.Calls = append(s.Calls, call)
	s.flying[call.ID] = call
	return call
}

// callerOf chooses among the nodes that may call a binding's controller: the leader itself first,
// and the next after each failure. One that may go down with the call in its hands is the last resort.
func (s *step) callerOf(b Binding) string {
	var able, doomed []string
	for _, voter := range s.Voters {
		switch {
		case !voter.Reached || !s.MayCall(b.Controller, voter):
		case s.mayGoDown(voter, b):
			doomed = append(doomed, voter.Name)
		case voter.Name == s.node:
			able = slices.Insert(able, 0, voter.Name)
		default:
			able = append(able, voter.Name)
		}
	}
	if len(able) == 0 {
		able = doomed
	}
	if len(able) == 0 {
		return ""
	}
	return able[s.tracker(b.ID).misses%len(able)]
}

func (s *step) mayGoDown(voter Voter, b Binding) bool {
	if voter.Grace > 0 || slices.Contains(b.StopsVoters, voter.Name) {
		return true
	}
	site := s.Status.Site(voter.Site)
	return voter.Name != s.node && voter.Site != b.Site && site != nil && site.Excluded
}

// Confirms is the leader's answer, just before a node makes a call, that it is still wanted. The leader must
// first have confirmed that it leads, and then have read the status. So no call begins after a later decision.
func (m *Machine) Confirms(now Now, committed Status, id CallID) bool {
	call := m.flying[id]
	return call != nil && call.Epoch == committed.Epoch && call.operations == committed.Operations &&
		now.Elapsed < min(call.Deadline, call.decided+proofLife)
}

// Answer takes the result of a call. Step must follow.
func (m *Machine) Answer(now Now, call *Call, result Result) {
	delete(m.flying, call.ID)
	if call.Action == Inquire {
		m.heardBack(now, call, result)
		return
	}
	if result.Epoch < largestEpoch {
		m.highestEpoch = max(m.highestEpoch, result.Epoch)
	}
	t := m.tracker(call.Binding.ID)
	if result.Failure != "" || call.Action == driver.Observe && result.State == driver.Unknown {
		t.misses++
	}
	if call.Action != driver.Observe {
		m.ended(now, call.Intent, result)
	}
	switch call {
	case t.looking:
		t.looked(now, result)
	case t.feeding.call:
		t.fed(now, result)
	case t.acting:
		t.acted(now, result)
	}
}

func (t *tracker) looked(now Now, result Result) {
	call := t.looking
	t.looking = nil
	if result.Withdrawn {
		return
	}
	t.seen = newObservation(now, call, result, t.last)
	t.last = t.seen
	t.givesOwnerSign = t.givesOwnerSign || t.seen.OwnerSign != ""
	if t.seen.State != driver.Unknown {
		t.lastKnown = t.seen.State
	}
}

// Ledger is one node's account of the calls that it has made since it started, which is the zero of its clock.
// The zero value is ready. A node opens an action here before it asks the leader to confirm it, so once
// the ledger has said that an intent is over, no call for it can begin unless the present leader wants it.
type Ledger struct {
	accounts map[account]balance
	sweptAt  time.Duration
}

type account struct {
	plan, binding string
	action        driver.Action
}

type balance struct {
	open  int
	until time.Duration
}

func accountOf(plan string, i Intent) account { return account{plan, i.Binding, i.Action} }

// Inquire says for how much longer this node's calls for an intent can take effect.
// The node may have made one just before it started.
func (l *Ledger) Inquire(now Now, plan string, i Intent) Result {
	b := l.accounts[accountOf(plan, i)]
	return Result{Lost: b.open > 0, Lingers: max(0, max(b.until, i.span())-now.Elapsed)}
}

// Open reports whether the call may go ahead.
// A feed waits for the one before, so that each node can be late with one at most.
func (l *Ledger) Open(now Now, plan string, i Intent) bool {
	earlier := l.Inquire(now, plan, i)
	if i.Action == driver.Feed && (earlier.Lost || earlier.Lingers > 0) {
		return false
	}
	if l.accounts == nil {
		l.accounts = map[account]balance{}
	}
	if now.Elapsed >= l.sweptAt+time.Minute { // an account whose calls are over says no more than none does
		l.sweptAt = now.Elapsed
		maps.DeleteFunc(l.accounts, func(_ account, b balance) bool { return b.open == 0 && b.until <= now.Elapsed })
	}
	b := l.accounts[accountOf(plan, i)]
	b.open++
	l.accounts[accountOf(plan, i)] = b
	return true
}

// Close ends an opened call, and returns the result with its Lingers.
func (l *Ledger) Close(now Now, plan string, i Intent, result Result) Result {
	result.Lingers = i.lingersAfter(result)
	b := l.accounts[accountOf(plan, i)]
	b.open--
	b.until = max(b.until, now.Elapsed+result.Lingers)
	l.accounts[accountOf(plan, i)] = b
	return result
}
