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
	// Blocked says why it would get no further than the steps. It is empty if it would finish.
	Blocked string `json:"blocked,omitempty"`
}

// understudy plays the controllers. It answers as they just did, and takes one that answers to do as it is told.
type understudy struct {
	plan    *Plan
	answers map[string]driver.Answer
	steps   []string
}

// Rehearse runs the engine itself through a failover, so a drill cannot disagree with the real thing. The answers are by binding.
func Rehearse(plan *Plan, status Status, around Surroundings, leader, site string, answers map[string]driver.Answer) Rehearsal {
	status.Operation, status.Blocked = nil, ""
	status, err := Start(plan, status, Command{Failover, site})
	if err != nil {
		return Rehearsal{Site: site, Steps: []string{}, Blocked: err.Error()}
	}
	u := &understudy{plan: plan, answers: maps.Clone(answers), steps: []string{}}
	now, machine := Now{}, NewMachine(Now{}, leader, 1)
	patience := time.Minute + 10*(plan.Fencing.FenceTimeout+plan.Fencing.VerifyTimeout) + plan.Fencing.SecondaryTimeout
	if plan.Fencing.SelfFence.BacksFailover {
		patience += 4 * plan.Fencing.SelfFence.After
	}
	for now.Elapsed < patience {
		decision := machine.Step(now, plan, status, around)
		u.hear(status, decision)
		if status = decision.Status; decision.Ended {
			return Rehearsal{Site: site, Steps: u.steps, Blocked: decision.Failure}
		}
		for _, call := range decision.Calls {
			machine.Answer(now, call, u.play(call))
		}
		if decision.HandOverTo != "" {
			machine = NewMachine(now, decision.HandOverTo, machine.term+1)
		}
		if now.Elapsed += time.Millisecond; len(decision.Calls) == 0 {
			now.Elapsed += max(decision.Wait, patience/200)
		}
	}
	return Rehearsal{Site: site, Steps: u.steps, Blocked: cmp.Or(status.Blocked, "it would wait for another plan, or for a call that may not be over")}
}

func (u *understudy) say(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(u.steps, text) {
		u.steps = append(u.steps, text)
	}
}

func (u *understudy) hear(before Status, decision Decision) {
	if decision.HandOverTo != "" {
		u.say("Hand leadership to node %s, as a fence would stop the leader", decision.HandOverTo)
	}
	if decision.Status.Epoch != before.Epoch {
		u.say("Find the site ready, and take a new epoch")
	}
	if t := decision.Testimony; t != nil {
		for _, found := range t.Evidence {
			if found.State == string(SelfFenced) {
				u.say("Count site %s as self-fenced, once %s", found.Site, found.Detail)
			}
		}
		u.say("Make site %s the owner", before.Operation.Site)
	}
}

var actionWords = map[driver.Action]string{
	driver.Fence: "Fence %s at site %s", driver.Unfence: "Unfence %s at site %s", driver.Raise: "Raise the shield %s at site %s",
	driver.Arm: "Arm the dead-man %s at site %s", driver.Disarm: "Disarm the dead-man %s at site %s",
	driver.Promote: "Promote %s at site %s", driver.Point: "Point %s at site %s",
}

func (u *understudy) play(call *Call) Result {
	b, answer := call.Binding, u.answers[call.Binding.ID]
	dead := answer.State == driver.Unknown || answer.State == ""
	switch words := actionWords[call.Action]; {
	case call.Action == driver.Observe:
		return Result{Answer: answer}
	case words == "":
		return Result{}
	case dead:
		u.say(words+", which fails", b.ID, call.Site)
		return Result{Failure: answer.Detail}
	default:
		u.say(words, b.ID, call.Site)
	}
	if isCompute(b) && call.Action == driver.Unfence && answer.State == driver.Fenced {
		u.boot(b.Site)
	}
	u.answers[b.ID] = driver.Answer{State: outcomes[call.Action], Site: call.Site}
	return Result{}
}

// boot presumes that what could not answer while its host was off does so now.
func (u *understudy) boot(name string) {
	site, _ := u.plan.Site(name)
	asBooted := map[driver.Role]driver.State{driver.RoleFence: driver.Unfenced, driver.RoleSwitchover: driver.Stopped, driver.RoleDeadMan: driver.Tripped}
	for _, b := range site.Bindings {
		if state := asBooted[b.Role]; state != "" && !isCompute(b) && u.answers[b.ID].State == driver.Unknown {
			u.answers[b.ID] = driver.Answer{State: state}
		}
	}
}
