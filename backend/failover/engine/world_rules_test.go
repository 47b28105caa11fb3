package engine_test

import (
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// This file is what must always hold. It judges by the world's truth, and not by what the engine believes.

func (w *world) checkOneActive() {
	for _, p := range w.plans {
		if active := w.activeSites(p); len(active) > 1 && p.status.Owner != "" {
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
	}
}

func (w *world) checkTransition(p *protected, next engine.Status) {
	switch {
	case next.Epoch < p.status.Epoch:
		w.violate("the epoch is %d after %d", next.Epoch, p.status.Epoch)
	case next.Owner != p.status.Owner && next.Epoch <= p.ownedIn:
		w.violate("the owner changed within epoch %d", next.Epoch)
	case (next.State == engine.Blocked) != (next.Blocked != ""):
		w.violate("the plan is %s with the reason %q", next.State, next.Blocked)
	case next.State == engine.Blocked && !hasWayOut(p.Plan, next):
		w.violate("the plan is blocked with no way out: %s", next.Blocked)
	}
	if next.Owner != p.status.Owner {
		p.ownedIn = next.Epoch
		w.checkData(p, next.Owner)
	}
}

func hasWayOut(plan *engine.Plan, status engine.Status) bool {
	_, errAbort := engine.Start(plan, status, engine.Command{Kind: engine.Abort})
	_, errFailover := engine.Start(plan, status, engine.Command{Kind: engine.Failover, Site: status.Owner})
	return errAbort == nil || errFailover == nil
}

// checkData fails a new owner that lacks more than was accepted.
func (w *world) checkData(p *protected, owner string) {
	op, a := p.status.Operation, p.apps[owner]
	if p.status.Owner == "" || !p.Sites[0].Has(driver.RoleReadiness) || slices.Contains(p.status.Synchronous, owner) {
		return
	}
	accepted := map[engine.Kind]float64{engine.Failover: bindingKinds["replica"].MaxLagSeconds}[op.Kind]
	if op.Override != nil {
		accepted = max(accepted, op.Override.MaxLagSeconds)
	}
	if (op.Override == nil || !op.Override.UnknownLag) && (a.lag == nil || *a.lag > accepted) {
		w.violate("site %s became the owner with more than the accepted %g s of lag", owner, accepted)
	}
}

// audit keeps what scenarios ask about a decision.
func (w *world) audit(p *protected, decision engine.Decision) {
	if decision.Ended {
		p.failure = decision.Failure
	}
	if decision.Testimony != nil {
		p.loss = decision.Testimony.Loss
	}
	for _, note := range decision.Notes {
		p.notes = append(p.notes, note.Text)
		w.trace("%s: %s", p.ID, note.Text)
	}
}

// trace tells the whole story of a seed that is replayed by itself.
func (w *world) trace(format string, args ...any) {
	if *seeds == 1 {
		fmt.Printf("%12.3f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}
