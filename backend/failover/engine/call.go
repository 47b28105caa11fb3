package engine

import (
	"cmp"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// Inquire is no controller's action. It asks a node whether its calls for an intent are over.
const Inquire driver.Action = "inquire"

// CallID is different for each call of a plan's, whoever leads.
type CallID struct{ Term, Serial uint64 }

// Call is a call to make, once its Decision is committed.
type Call struct {
	ID CallID
	// Node is the node that makes it, and is empty when none can.
	Node    string
	Binding Binding
	Action  driver.Action
	// Site is the binding's site. For a service, it is the owner.
	Site, Owner string
	Epoch       uint64
	// OpenFor is how long a dead-man stays open after this.
	OpenFor time.Duration
	// Intent is set for all but an observation.
	Intent Intent
	// Deadline is on the leader's clock.
	Deadline time.Duration `json:"-"`

	decided    time.Duration
	operations uint64
}

// Result is how a call ended.
type Result struct {
	driver.Answer
	// Failure says why there is no Answer.
	Failure string
	// Unanswered says that the call failed, and its target may yet act on it.
	Unanswered bool
	// Lingers is for how much longer the node's calls for the intent can take effect.
	Lingers time.Duration
	// Lost says that not even that is known, as the node gave no word, or is still at it.
	Lost bool
	// Withdrawn says that the call was never made, through no fault of the target's.
	Withdrawn bool
}

func (s *step) call(b Binding, action driver.Action, timeout time.Duration) *Call {
	s.serial++
	call := &Call{
		ID: CallID{s.term, s.serial}, Node: s.callerOf(b), Binding: b, Action: action, Site: cmp.Or(b.Site, s.Status.Owner), Owner: s.Status.Owner,
		Deadline: s.now.Elapsed + timeout, decided: s.now.Elapsed,
	}
	s.Calls, s.flying[call.ID] = append(s.Calls, call), call
	return call
}

// callerOf chooses among the nodes that may call a binding's controller: the leader itself first, and the next
// after each failure. One that a fence may take down with the call in its hands is the last resort.
func (s *step) callerOf(b Binding) string {
	var able, doomed []string
	for _, voter := range s.Voters {
		switch site := s.Status.Site(voter.Site); {
		case !voter.Reached || !s.MayCall(b.Controller, voter):
		case slices.Contains(b.StopsVoters, voter.Name), voter.Name != s.node && voter.Site != b.Site && site != nil && site.Banished:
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
	return able[s.target(b.ID).misses%len(able)]
}

// Confirms is the leader's word, just before a node makes a call, that it is still wanted. The leader must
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
	t := m.target(call.Binding.ID)
	if result.Failure != "" || call.Action == driver.Observe && result.State == driver.Unknown {
		t.misses++
	}
	if call.Action != driver.Observe {
		m.ended(now, call.Intent, result)
	}
	switch call {
	case t.looking:
		if t.looking = nil; !result.Withdrawn {
			t.seen = newSighting(now, call, result, t.last)
			t.last = t.seen
		}
	case t.feeding.call:
		t.fed(now, result)
	case t.acting:
		t.acting = nil
		if a := t.attempt; a != nil && a.call == call && result.Withdrawn && a.failsAt == 0 {
			t.attempt = nil
		} else if a != nil && a.call == call {
			a.answered(now, result)
		}
	}
}
