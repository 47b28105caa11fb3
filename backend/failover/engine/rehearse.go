package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"holdfast/backend/failover/driver"
)

// Rehearsal is what a failover to a site would do now.
type Rehearsal struct {
	Site  string   `json:"site"`
	Steps []string `json:"steps"`
	// Blocked is the message of Reason, which says why it would get no further than the steps.
	// Both are absent if it would finish.
	Blocked string  `json:"blocked,omitempty"`
	Reason  *Reason `json:"reason,omitempty"`
	// Warnings say what would not survive the site's promotion.
	Warnings []string `json:"warnings,omitempty"`
}

// StoppedBy returns the rehearsal of a failover that would not get past a reason, if there is one.
func (r Rehearsal) StoppedBy(reason *Reason) Rehearsal {
	if r.Steps == nil {
		r.Steps = []string{}
	}
	if reason != nil {
		r.Blocked, r.Reason = reason.Message, reason
	}
	return r
}

// standIn plays the controllers. It answers as they just did, and takes one that answers to do as it is told.
type standIn struct {
	Rehearsal
	plan *Plan
	// known is the status before the drill.
	known   Status
	answers map[string]driver.Answer
}

// Rehearse runs the engine itself through a failover or an abort, so a drill cannot disagree with the real thing.
// The answers are by binding.
func Rehearse(
	plan *Plan, status Status, around Surroundings, leader string, command Command, answers map[string]driver.Answer,
) Rehearsal {
	u := &standIn{Rehearsal: Rehearsal{Site: command.Site}, plan: plan, known: status, answers: maps.Clone(answers)}
	if status.State != Blocked { // a blocked operation gives way, and one that runs is taken to be over
		status.Operation = nil
		status.unblock()
	}
	status, err := Start(plan, status, command)
	if err != nil {
		return u.StoppedBy(&Reason{Code: Refused, Message: err.Error(), Site: command.Site})
	}
	if status.Operation == nil {
		return u.StoppedBy(nil) // an abort with nothing to undo
	}
	around.Voters = slices.Clone(around.Voters)
	now, patience := Now{}, patienceFor(plan)
	machine := newRehearsal(now, leader, 1)
	for now.Elapsed < patience {
		decision := machine.Step(now, plan, status, around)
		u.hear(status, decision)
		status = decision.Status
		if decision.Ended {
			return u.StoppedBy(decision.Failure)
		}
		for _, call := range decision.Calls {
			machine.Answer(now, call, u.play(call, &around))
		}
		if decision.HandOverTo != "" {
			machine = newRehearsal(now, decision.HandOverTo, machine.term+1)
		}
		now.Elapsed += time.Millisecond
		if len(decision.Calls) == 0 && decision.Wait > 0 {
			now.Elapsed += max(decision.Wait, patience/200)
		}
	}
	waiting := &Reason{Code: Waiting, Message: "it would wait for another plan, or for a call that may not be over"}
	return u.StoppedBy(cmp.Or(status.BlockReason(), waiting))
}

func newRehearsal(now Now, leader string, term uint64) *Machine {
	machine := NewMachine(now, leader, term)
	machine.rehearsing = true
	return machine
}

func patienceFor(plan *Plan) time.Duration {
	f := plan.Fencing
	patience := time.Minute + 10*(f.FenceTimeout+f.VerifyTimeout) + f.SecondaryTimeout
	if f.SelfFence.BacksFailover {
		patience += 6 * f.SelfFence.After
	}
	return patience
}

func (u *standIn) say(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(u.Steps, text) {
		u.Steps = append(u.Steps, text)
	}
}

func (u *standIn) hear(before Status, decision Decision) {
	if decision.HandOverTo != "" {
		u.say("Hand leadership to node %s, as a fence would stop the leader", decision.HandOverTo)
	}
	if decision.Status.Epoch != before.Epoch {
		u.say("Find the site ready, and take a new epoch")
		u.change(before.Operation.From, driver.Armed, driver.Tripped)
	}
	if decision.Proof == nil {
		return
	}
	for _, found := range decision.Proof.Evidence {
		if found.State == string(SelfFenced) {
			u.say("Count site %s as self-fenced, once %s", found.Site, found.Detail)
		}
	}
	u.say("Make site %s the owner", before.Operation.Site)
}

var stepFormats = map[driver.Action]string{
	driver.Fence:   "Fence %s at site %s",
	driver.Unfence: "Unfence %s at site %s",
	driver.Raise:   "Raise the shield %s at site %s",
	driver.Arm:     "Arm the dead-man %s at site %s",
	driver.Disarm:  "Disarm the dead-man %s at site %s",
	driver.Promote: "Promote %s at site %s",
	driver.Point:   "Point %s at site %s",
}

func (u *standIn) play(call *Call, around *Surroundings) Result {
	b, answer, format := call.Binding, u.answers[call.Binding.ID], stepFormats[call.Action]
	if call.Node == "" {
		answer = driver.Answer{State: driver.Unknown, Detail: "no node that may call it answers"}
	}
	switch {
	case call.Action == driver.Observe:
		return Result{Answer: answer}
	case call.Action == Inquire && !around.reaches(call.Node):
		return Result{Failure: "no answer"}
	case format == "":
		return Result{}
	case answer.State == driver.Unknown || answer.State == "":
		u.say(format+", which fails", b.ID, call.Site)
		return Result{Failure: cmp.Or(answer.Detail, "no answer")}
	case answer.Obstacle != "" && (answer.State != outcomes[call.Action] || call.Action == driver.Point):
		u.say(format+", which fails", b.ID, call.Site)
		return Result{Failure: answer.Obstacle}
	}
	u.say(format, b.ID, call.Site)
	switch {
	case call.Action == driver.Unfence && answer.State == driver.Fenced && isCompute(b):
		u.boot(b.Site)
		setReached(around.Voters, true, func(voter Voter) bool { return voter.Site == b.Site })
	case call.Action == driver.Fence && answer.State == driver.Unfenced && u.known.binding(b).Outlived == "":
		setReached(around.Voters, false, func(voter Voter) bool { return slices.Contains(b.StopsVoters, voter.Name) })
		u.stop(b, call.Owner)
	}
	u.answers[b.ID] = driver.Answer{State: outcomes[call.Action], Site: call.Site}
	return Result{}
}

func setReached(voters []Voter, reached bool, concerned func(Voter) bool) {
	for i, voter := range voters {
		if concerned(voter) {
			voters[i].Reached = reached
		}
	}
}

// stop has a site cease to show life, if that is what its fence does.
func (u *standIn) stop(fence Binding, owner string) {
	if stopsSite(fence) {
		u.change(fence.Site, driver.Active, driver.Stopped)
		u.change(fence.Site, driver.Healthy, driver.Unhealthy)
		u.silence(fence.Site, owner)
	}
}

// silence has the standbys cease to hear a site, if it is the owner.
func (u *standIn) silence(site, owner string) {
	if site != owner {
		return
	}
	for id, answer := range u.answers {
		answer.OwnerSign = ""
		u.answers[id] = answer
	}
}

// change puts each of a site's bindings that is in one state into another.
func (u *standIn) change(name string, from, to driver.State) {
	site, _ := u.plan.Site(name)
	for _, b := range site.Bindings {
		if u.answers[b.ID].State == from {
			u.answers[b.ID] = driver.Answer{State: to}
		}
	}
}

var statesAtBoot = map[driver.Role]driver.State{
	driver.RoleFence: driver.Unfenced, driver.RoleSwitchover: driver.Stopped, driver.RoleDeadMan: driver.Tripped,
}

// boot presumes that what could not answer while its host was off does so now.
func (u *standIn) boot(name string) {
	site, _ := u.plan.Site(name)
	for _, b := range site.Bindings {
		state := statesAtBoot[b.Role]
		if state != "" && !isCompute(b) && u.answers[b.ID].State == driver.Unknown {
			u.answers[b.ID] = driver.Answer{State: state}
		}
	}
}
