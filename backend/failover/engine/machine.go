package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// Now is a moment.
type Now struct {
	// Elapsed is on a monotonic clock. Every wait is measured with it.
	Elapsed time.Duration
	// Wall is only written down.
	Wall time.Time
}

// Surroundings is what the leader knows beyond the plan.
type Surroundings struct {
	// Automatic says that the leader may fail plans over unasked.
	Automatic bool
	Voters    []Voter
	// MayCall reports whether a node is one of those that call a controller.
	MayCall func(controller string, voter Voter) bool
	// Forgets reports whether a controller loses its services and shields when it restarts. It may be nil.
	Forgets func(controller string) bool
	// Devices identifies what each controller connects to. Two controllers with the same entry are one device.
	Devices map[string]string
	// Neighbours are the plans that this one depends on or shares a target with, and theirs in turn.
	Neighbours []*Neighbour
}

func (around *Surroundings) reaches(node string) bool {
	return slices.ContainsFunc(around.Voters, func(voter Voter) bool { return voter.Name == node && voter.Reached })
}

// Voter is a voting node, as the leader sees it.
type Voter struct {
	Name, Site string
	// Reached says that it answers the leader, and CanLead that it could take its place.
	Reached, CanLead bool
	// Silence is for how long no node has heard it.
	Silence time.Duration
	// Grace is set from when it announces a clean stop until it has started again. So much silence means nothing.
	Grace time.Duration
	// Refuses says that its host is up, and refuses connections to it.
	Refuses bool
}

// Note is a line for people.
type Note struct {
	Text    string
	Trouble bool
	// Alert has it announced even in the middle of an operation.
	Alert bool
}

// Decision is what to do next: commit Status, and then make the Calls.
type Decision struct {
	Status Status
	Notes  []Note
	// Ended says that the operation is over, and Failure why, if it did not succeed.
	Ended   bool
	Failure *Reason

	// Started says that the leader has begun Status.Operation by itself, in the place of any other.
	Started bool
	// Proof is what the operation rests on. It is set by the step that has just checked all of it.
	Proof *Proof
	// Serving says that the operation's site is active, and the services point at it.
	Serving bool
	// HandOverTo names the node that must lead before this one is fenced.
	HandOverTo string

	Calls []*Call
	// Wait is how long until the next Step, unless a call ends, or the status or the surroundings change first.
	Wait time.Duration
}

// Machine is what one leader, in one term, knows of a plan beyond its Status. A new leader
// starts with a new Machine, so it observes again and begins every wait afresh.
type Machine struct {
	node string
	term uint64
	born time.Duration
	// rehearsing is set in a drill, which plays one operation and nothing else.
	rehearsing bool

	trackers map[string]*tracker // by binding
	open     map[Intent]*openCall
	timers   map[timer]*lap
	steps    uint64
	// flying holds the calls that have not ended.
	flying map[CallID]*Call
	serial uint64

	highestEpoch uint64
	log          ownerLog
	// downSince, if set, is since when the owner downAt has been seen down.
	// ownerAnsweredAt is when a standby last heard its server while its nodes were gone.
	downAt                     string
	downSince, ownerAnsweredAt time.Duration
	// ownerPassiveAt is when the owner was last found not to serve, by its own word.
	ownerPassiveAt time.Duration
	// deathWasRefuted is set from when a failover is called off for the owner's life, until it shows none.
	deathWasRefuted bool
	// silenceCountsFrom is when the owner took over, or by when the host that was switched on for that must have booted.
	silenceCountsFrom time.Duration
	// checked is when a failover last passed its check.
	checked moment

	// The trackers were learned under this plan, with these identities of its sites, and in this context.
	plan    *Plan
	sites   []siteIdentity
	context context
}

// moment is a time during an operation.
type moment struct {
	operation uint64
	at        time.Duration
}

// tracker is what the leader knows of one binding.
type tracker struct {
	// identity names the thing that it acts on, and device is the controller's part of that.
	identity, device string
	// seen is the observation to go by, and last the latest of any age.
	seen, last *observation
	// lastKnown is the latest state that was not unknown.
	lastKnown driver.State
	looking   *Call
	acting    *Call
	attempt   *attempt
	feeding   feeding
	// misses counts the calls that failed. Each makes the next go through another node.
	misses int

	// liftedWithQuorum is true if this fence was recently seen released while the owner's site had quorum.
	liftedWithQuorum bool
	// outlivedAt, if set, is when its site was seen running though this fence read fenced.
	outlivedAt time.Duration
	// brokeAt, if set, is when this leader found that fence broken. alive is when its site last showed life.
	brokeAt time.Duration
	alive   moment
	// furthest is the highest position that this readiness binding has reported under the present owner.
	furthest uint64
	// givesOwnerSign is set once it has said what it hears of the owner, which not every controller does.
	givesOwnerSign bool
	// progress is the last that was noted of its rebuild.
	progress string
}

// NewMachine returns the machine for a leader that knows nothing yet.
func NewMachine(now Now, node string, term uint64) *Machine {
	return &Machine{
		node: node, term: term, born: now.Elapsed,
		serial:   uint64(now.Elapsed), // past any that a deleted plan of the same id had
		trackers: map[string]*tracker{},
		open:     map[Intent]*openCall{},
		timers:   map[timer]*lap{},
		flying:   map[CallID]*Call{},
	}
}

// step is one decision in the making.
type step struct {
	*Machine
	Decision
	Surroundings
	now Now
	// configured is the plan as it is now. A running operation keeps the one that it started with.
	configured *Plan
	// committed is the status before this step.
	committed *Status
	// watching is set while the step looks after what no operation has claimed. That takes no fresh proof.
	watching bool
	// attestable and objections are what this step has found of the fences that it is waiting for.
	attestable []string
	objections map[string]string
}

// Step decides what to do next.
func (m *Machine) Step(now Now, plan *Plan, status Status, around Surroundings) Decision {
	s := &step{Machine: m, Surroundings: around, now: now, configured: plan, committed: &status}
	plan = status.InForce(plan)
	s.Decision = Decision{Status: status.Fit(plan), Wait: plan.Fencing.Recheck}
	s.dropStaleEvidence(plan)
	s.settle()
	s.weighObservations()
	s.age()
	if !s.rehearsing {
		s.automate()
	}
	if s.Started {
		s.Wait = 0
	} else {
		s.operate()
		s.watch()
	}
	s.feed()
	s.report()
	s.Status.deriveState()
	s.dropIdleTimers()
	for _, call := range s.Calls {
		call.Epoch, call.operations = s.Status.Epoch, s.Status.Operations
	}
	return s.Decision
}

func (m *Machine) tracker(binding string) *tracker {
	t := m.trackers[binding]
	if t == nil {
		t = &tracker{}
		m.trackers[binding] = t
	}
	return t
}

func (s *step) site(name string) Site {
	site, _ := s.plan.Site(name)
	return site
}

func (s *step) owner() Site { return s.site(s.Status.Owner) }

// isSince reports whether a moment is of the latest operation, and no earlier than a time.
func (s *step) isSince(m moment, since time.Duration) bool {
	return m.operation == s.Status.Operations && m.at >= since
}

func (s *step) note(format string, args ...any) {
	s.Notes = append(s.Notes, Note{Text: fmt.Sprintf(format, args...)})
}

// trouble notes what has gone wrong. What the watch finds is no part of an operation, so it is an alert.
func (s *step) trouble(format string, args ...any) {
	s.Notes = append(s.Notes, Note{Text: fmt.Sprintf(format, args...), Trouble: true, Alert: s.watching})
}

func (s *step) alert(format string, args ...any) {
	s.Notes = append(s.Notes, Note{Text: fmt.Sprintf(format, args...), Trouble: true, Alert: true})
}

// timer names something that has been so for a while.
// It starts when a step first asks for it, and is gone when one does not.
type timer struct {
	what, of string
	number   uint64
}

type lap struct {
	start time.Duration
	step  uint64
}

// since returns when a timer started.
func (s *step) since(t timer) time.Duration {
	running := s.timers[t]
	if running == nil {
		running = &lap{start: s.now.Elapsed}
		s.timers[t] = running
	}
	running.step = s.steps
	return running.start
}

// sinceSeen is since for a timer that starts when an observation was asked for, as a hang shows only at its end.
func (s *step) sinceSeen(t timer, seen *observation) time.Duration {
	if s.timers[t] == nil {
		s.timers[t] = &lap{start: seen.asked}
	}
	return s.since(t)
}

// keep lets a timer run on, if it runs.
func (s *step) keep(t timer) {
	if running := s.timers[t]; running != nil {
		running.step = s.steps
	}
}

// lasted reports whether a timer has run for a time. If not, it asks for a step then.
func (s *step) lasted(t timer, length time.Duration) bool { return s.reached(s.since(t) + length) }

// reached reports whether a moment has come. If not, it asks for a step then.
func (s *step) reached(moment time.Duration) bool {
	left := moment - s.now.Elapsed
	if left > 0 {
		s.Wait = min(s.Wait, left)
	}
	return left <= 0
}

func (s *step) dropIdleTimers() {
	maps.DeleteFunc(s.timers, func(_ timer, running *lap) bool { return running.step != s.steps })
	s.steps++
}
