package engine

import (
	"fmt"
	"reflect"
	"time"

	"holdfast/backend/driver"
)

// Now is a moment.
type Now struct {
	// Elapsed is on a monotonic clock. Every wait is measured with it.
	Elapsed time.Duration
	// Wall is only written down.
	Wall time.Time
}

// Call is a call to make, once its Decision is committed.
type Call struct {
	Binding Binding
	Action  driver.Action
	// Site is the binding's site. For a service, it is the owner.
	Site  string
	Epoch uint64
	// Operations is the status's count. If it has risen, a command has overtaken the call: withdraw it.
	Operations uint64
	// Deadline is on the clock of Now.Elapsed.
	Deadline time.Duration

	intent Intent
	verify time.Duration
}

// Result is how a call ended.
type Result struct {
	driver.Answer
	// Failure says why there is no Answer.
	Failure string
	// Unanswered says that the call failed, and its target may yet act on it.
	Unanswered bool
}

// Note is a line for people.
type Note struct {
	Text    string
	Trouble bool
}

// Decision is what to do next: commit Status, and then make the Calls.
type Decision struct {
	Status Status
	Notes  []Note
	// Ended says that the operation is over, and Failure why, if it did not succeed.
	Ended   bool
	Failure string

	Calls []*Call
	// Wait is how long until the next Step, unless a call ends or the status changes first.
	Wait time.Duration
}

// Machine is what one leader, in one term, knows of a plan beyond its Status. A new leader
// starts with a new Machine, so it observes again and begins every wait afresh.
type Machine struct {
	node    string
	targets map[string]*target // by binding
	// settles says when each action can take effect no more.
	settles map[Intent]time.Duration

	// What the targets were learned under.
	plan              *Plan
	epoch, operations uint64
	running           bool
}

// target is what is known of one binding.
type target struct {
	seen    *sighting
	looking *Call
	acting  *Call
	attempt *attempt
}

// NewMachine returns the machine for a node that knows nothing yet.
func NewMachine(node string) *Machine {
	return &Machine{node: node, targets: map[string]*target{}, settles: map[Intent]time.Duration{}}
}

// step is one decision in the making.
type step struct {
	*Machine
	Decision
	now Now
}

// Step decides what to do next.
func (m *Machine) Step(now Now, plan *Plan, status Status) Decision {
	if status.Operation != nil {
		plan = status.Operation.Plan
	}
	s := &step{Machine: m, now: now, Decision: Decision{Status: status.Fit(plan), Wait: plan.Fencing.Recheck}}
	s.follow(plan)
	s.settle()
	if s.running {
		s.operate()
	} else {
		s.watch()
	}
	s.report()
	s.Status.deriveState()
	for _, call := range s.Calls {
		call.Epoch, call.Operations = s.Status.Epoch, s.Status.Operations
	}
	return s.Decision
}

// follow forgets what was learned for another operation, epoch or configuration.
func (s *step) follow(plan *Plan) {
	running := s.Status.Operation != nil
	if running != s.running || s.Status.Epoch != s.epoch || s.Status.Operations != s.operations || !reflect.DeepEqual(plan, s.plan) {
		for _, t := range s.targets {
			*t = target{acting: t.acting}
		}
	}
	s.plan, s.epoch, s.operations, s.running = plan, s.Status.Epoch, s.Status.Operations, running
}

// Answer takes the result of a call. Step must follow.
func (m *Machine) Answer(now Now, call *Call, result Result) {
	switch t := m.target(call.Binding.ID); call {
	case t.looking:
		t.looking, t.seen = nil, newSighting(now, call, result)
	case t.acting:
		t.acting = nil
		m.settles[call.intent] = max(m.settles[call.intent], settlesAt(now, call, result))
		if t.attempt != nil && t.attempt.call == call {
			t.attempt.answered(now, result)
		}
	}
}

// Withdraw takes back a call that was never made. Step must follow.
func (m *Machine) Withdraw(call *Call) {
	switch t := m.target(call.Binding.ID); call {
	case t.looking:
		t.looking = nil
	case t.acting:
		t.acting, t.attempt = nil, nil
	}
}

func (m *Machine) target(binding string) *target {
	if m.targets[binding] == nil {
		m.targets[binding] = &target{}
	}
	return m.targets[binding]
}

func (s *step) call(b Binding, action driver.Action, timeout time.Duration) *Call {
	call := &Call{Binding: b, Action: action, Site: b.Site, Deadline: s.now.Elapsed + timeout, verify: s.plan.Fencing.VerifyTimeout}
	if b.Role == driver.RoleService {
		call.Site = s.Status.Owner
	}
	s.Calls = append(s.Calls, call)
	return call
}

// reached reports whether a moment has come. If not, it asks for a step then.
func (s *step) reached(moment time.Duration) bool {
	left := moment - s.now.Elapsed
	if left > 0 {
		s.Wait = min(s.Wait, left)
	}
	return left <= 0
}

func (s *step) note(format string, args ...any) {
	s.Notes = append(s.Notes, Note{Text: fmt.Sprintf(format, args...)})
}

func (s *step) trouble(format string, args ...any) {
	s.Notes = append(s.Notes, Note{Text: fmt.Sprintf(format, args...), Trouble: true})
}
