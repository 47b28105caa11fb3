package simulation

import (
	"math"
	"slices"
	"strings"
	"time"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// This file is what must always hold. It judges by the world's truth, and not by what the engine believes.

func (w *world) checkOneActive() {
	for _, p := range w.plans {
		if active := w.activeSites(p); len(active) > 1 && p.status.Owner != "" && !w.tampered {
			w.violate("in plan %s the sites %s are active together", p.ID, strings.Join(active, " and "))
		}
	}
}

// checkCall judges an action that the leader has confirmed.
func (w *world) checkCall(p *protected, call *engine.Call) {
	switch {
	case call.Epoch != p.status.Epoch:
		w.violate("%s %s was confirmed for epoch %d in epoch %d", call.Action, call.Binding.ID, call.Epoch, p.status.Epoch)
	case !slices.Contains(p.status.Unsettled, call.Intent) && !p.status.Site(call.Site).Retired:
		w.violate("%s %s was confirmed, and its intent is not committed", call.Action, call.Binding.ID)
	case !w.hasQuorum():
		w.violate("%s %s was confirmed without quorum", call.Action, call.Binding.ID)
	case call.Action == driver.Fence || call.Action == driver.Demote:
		w.checkNotInVain(p, call.Site)
		w.checkQuorumIsSpared(call)
	}
}

// checkQuorumIsSpared fails a fence that takes the second of three nodes, unless the first has just gone by itself.
func (w *world) checkQuorumIsSpared(call *engine.Call) {
	if len(call.Binding.StopsVoters) == 0 || call.Binding.Resource != "" || w.disturbedAt > w.now-10*time.Second {
		return
	}
	isAnotherDown := func(n *node) bool { return n.name != call.Site && !n.up }
	if w.hosts[call.Site].carriesNode && w.node(call.Site).up && slices.ContainsFunc(w.nodes, isAnotherDown) {
		w.violate("%s costs the cluster its quorum", call.Binding.ID)
	}
}

// checkPace fails an engine that floods a controller with calls.
func (w *world) checkPace(p *protected, call *engine.Call) {
	const most, within = 300, 10 * time.Second
	if w.now > p.countedSince+within {
		p.countedSince = w.now
		clear(p.calls)
	}
	p.calls[call.Binding.ID]++
	if p.calls[call.Binding.ID] == most {
		w.violate("%s is called %d times within %s", call.Binding.ID, most, within)
	}
}

// checkNotInVain fails a move that stops a working site, when it could have seen that it would not finish.
func (w *world) checkNotInVain(p *protected, victim string) {
	op := p.status.Operation
	if op == nil || op.Kind != engine.Failover && op.Kind != engine.Switchover || p.status.Owes(victim) {
		return
	}
	if !w.isCalmSince(p.startedAt-3*time.Second) || !w.runs(victim) || w.isFenced(p, victim) {
		return
	}
	target, _ := op.Plan.Site(op.Site)
	// Behind a fence, nothing tells a host that hangs from one that is cut off.
	worthTrying := w.isFenced(p, op.Site) && !slices.Contains(w.activeSites(p), victim)
	switch {
	case w.hosts[op.Site].hung && !p.isCold() && !worthTrying:
		w.violate("site %s was stopped for nothing: site %s hangs", victim, op.Site)
	case victim != op.From || victim != p.status.Owner || !w.visiblyServes(p, victim):
	case w.runs(op.Site) && !w.isFenced(p, op.Site) && slices.ContainsFunc(target.With(driver.RoleDeadMan), w.isMute):
		w.violate("site %s was stopped for nothing: the dead-man of site %s does not answer", victim, op.Site)
	case slices.ContainsFunc(p.Services, w.isMute):
		w.violate("site %s was stopped for nothing: a service does not answer", victim)
	case slices.ContainsFunc(op.Plan.Sites, func(site engine.Site) bool { return w.isBeyondProof(p, site) }):
		w.violate("site %s was stopped for nothing: a third site can be neither fenced nor seen", victim)
	}
}

func (w *world) isCalmSince(moment time.Duration) bool {
	allAwake := !slices.ContainsFunc(w.nodes, func(n *node) bool { return !w.awake(n) })
	return w.disturbedAt < moment && len(w.cut) == 0 && allAwake
}

func (w *world) isMute(b engine.Binding) bool {
	return w.faults[b.Controller] == dead || w.faults[b.Controller] == refuses
}

func (w *world) visiblyServes(p *protected, name string) bool {
	site, _ := p.Site(name)
	faulty := func(b engine.Binding) bool {
		return w.faults[b.Controller] != "" && w.faults[b.Controller] != works || b.Resource != ""
	}
	serves := slices.Contains(w.activeSites(p), name) && !p.apps[name].sick && !p.status.OwnerFenced
	return serves && !slices.ContainsFunc(site.Bindings, faulty)
}

func (w *world) isBeyondProof(p *protected, site engine.Site) bool {
	op, known := p.status.Operation, p.status.Site(site.Name)
	if site.Name == op.Site || site.Name == op.From || known.Retired || known.DeadMenArmed {
		return false
	}
	answers := func(b engine.Binding) bool { return !w.isMute(b) }
	proofs := slices.Concat(site.Required(driver.RoleFence), site.With(driver.RoleSwitchover))
	return len(p.status.Attestations) == 0 && !slices.ContainsFunc(proofs, answers)
}

func (w *world) checkTransition(p *protected, next engine.Status) {
	reason := next.BlockReason()
	switch {
	case next.Epoch < p.status.Epoch:
		w.violate("the epoch is %d after %d", next.Epoch, p.status.Epoch)
	case next.Owner != p.status.Owner && next.Epoch <= p.ownedIn:
		w.violate("the owner changed within epoch %d", next.Epoch)
	case (next.State == engine.Blocked) != (reason != nil):
		w.violate("the plan is %s with the reason %q", next.State, next.Blocked)
	case reason != nil && (reason.Code == engine.Unspecified || strings.Contains(reason.Message, "does not apply")):
		w.violate("the plan is blocked with no good reason: %+v", reason)
	case reason != nil && !hasWayOut(p.Plan, next):
		w.violate("the plan is blocked with no way out: %s", next.Blocked)
	}
	if next.Operations != p.status.Operations {
		p.startedAt = w.now
	}
	if next.Owner != p.status.Owner && next.Owner != "" {
		p.ownedIn, p.lastOwner = next.Epoch, next.Owner
		w.checkData(p, next.Owner)
	}
}

func hasWayOut(plan *engine.Plan, status engine.Status) bool {
	_, errAbort := engine.Start(plan, status, engine.Command{Kind: engine.Abort})
	_, errFailover := engine.Start(plan, status, engine.Command{Kind: engine.Failover, Site: status.Owner})
	return errAbort == nil || errFailover == nil
}

// checkData fails a new owner that lacks more writes than were accepted, or than the report says.
func (w *world) checkData(p *protected, owner string) {
	kept := commonLength(p.acknowledged, p.apps[owner].log)
	lost := p.acknowledged[kept:]
	p.acknowledged = p.acknowledged[:kept]
	if len(lost) == 0 || w.tampered {
		return
	}
	allowed := acceptedLoss(p.status.Operation)
	if p.loss != nil && !p.loss.Unknown {
		allowed = min(allowed, p.loss.Seconds)
	}
	span := (lost[len(lost)-1].at - lost[0].at).Seconds()
	if allowed == 0 || span > allowed {
		w.violate("site %s became the owner, and lacks %d writes of %g s; %g s were allowed", owner, len(lost), span, allowed)
	}
}

func acceptedLoss(op *engine.Operation) float64 {
	switch {
	case op.Kind == engine.Switchover:
		return 0
	case op.Override == nil:
		return bindingKinds["replica"].MaxLagSeconds
	case op.Override.UnknownLag:
		return math.Inf(1)
	}
	return max(op.Override.MaxLagSeconds, bindingKinds["replica"].MaxLagSeconds)
}

// audit keeps what the rules and the scenarios ask about a decision.
func (w *world) audit(p *protected, decision engine.Decision) {
	if decision.Ended {
		p.failure = decision.Failure
		w.trace("%s: the operation ends, with the failure %+v", p.ID, p.failure)
	}
	if decision.Started {
		p.outage = decision.Status.Operation.Alarm.After
	}
	if decision.Proof != nil {
		p.loss = decision.Proof.Loss
	}
	for _, note := range decision.Notes {
		p.notes = append(p.notes, note.Text)
		w.trace("%s: %s", p.ID, note.Text)
	}
}
