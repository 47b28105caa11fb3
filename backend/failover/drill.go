package failover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/admission"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/dispatch"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// Drills says what a failover would do now. The leader also drills every plan regularly, and stores the result.
type Drills struct {
	admission  *admission.Limiter
	store      *store.Store
	cluster    *cluster.Cluster
	cache      *state.Cache
	dispatcher *dispatch.Dispatcher
	// automatic says that this node runs with --automatic-failover.
	automatic bool
}

// observation is one binding, as one node sees it.
type observation struct {
	binding engine.Binding
	// from has no name if no node may call the binding's controller.
	from   engine.Voter
	answer driver.Answer
}

// Run observes every binding from every node that may have to call it. It changes nothing, and needs no quorum.
func (d *Drills) Run(ctx context.Context, id string) (*wire.Drill, error) {
	if err := identity.Require(ctx, identity.Viewer, "drill a plan"); err != nil {
		return nil, err
	}
	snapshot, err := d.cache.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	p := snapshot.Plan(id)
	around := snapshot.Surroundings(id, state.Voters(ctx, d.cluster), d.automatic)
	if err := snapshot.Err(); err != nil {
		return nil, err
	}
	if p == nil {
		return nil, catalog.NotFound(state.PlanRef(id))
	}
	drill := &wire.Drill{Plan: id, Time: time.Now().UTC(), Epoch: p.Status.Epoch, Sites: []engine.Rehearsal{}}
	observations := d.observeAll(ctx, p, around)
	for _, o := range observations {
		drill.Observations = append(drill.Observations, wire.DrillObservation{
			Binding: o.binding.ID, Node: o.from.Name,
			State: strings.ToUpper(string(o.answer.State)), Detail: o.answer.Detail,
		})
	}
	answers := answersInAnOutage(observations, p.Status.Owner)
	leader := cmp.Or(d.cluster.Leader(), d.cluster.Name())
	plan := p.PlanRow.Resolved
	isWayOut := func(command engine.Command) bool {
		_, err := engine.Start(plan, p.Status, command)
		return p.Status.State == engine.Blocked && err == nil
	}
	if abort := (engine.Command{Kind: engine.Abort, Site: p.Status.Owner}); isWayOut(abort) {
		drill.Abort = new(engine.Rehearse(plan, p.Status, around, leader, abort, answers))
	}
	for _, site := range plan.Sites {
		failover := engine.Command{Kind: engine.Failover, Site: site.Name}
		if site.Name != p.Status.Owner && !site.NeverPromote || isWayOut(failover) {
			rehearsal := engine.Rehearse(plan, p.Status, around, leader, failover, answers)
			for _, b := range site.With(driver.RoleReadiness) {
				rehearsal.Warnings = append(rehearsal.Warnings, answers[b.ID].Warnings...)
			}
			drill.Sites = append(drill.Sites, rehearsal)
		}
	}
	// The node's own view of quorum can be a timeout behind, so the leader is asked.
	hasQuorum := d.cluster.HasQuorum() && d.cluster.CatchUp(ctx) == nil
	if !hasQuorum {
		return withoutQuorum(*drill, d.cluster.Trouble()), nil
	}
	return drill, nil
}

// withoutQuorum returns the drill of a cluster that could not even begin a failover.
func withoutQuorum(drill wire.Drill, trouble string) *wire.Drill {
	reason := &engine.Reason{Code: engine.NoQuorum, Message: cmp.Or(trouble, "the cluster has no quorum")}
	rehearsed := drill.Sites
	drill.Sites = make([]engine.Rehearsal, len(rehearsed))
	for i, r := range rehearsed {
		drill.Sites[i] = engine.Rehearsal{Site: r.Site}.StoppedBy(reason)
	}
	if drill.Abort != nil {
		drill.Abort = new(engine.Rehearsal{Site: drill.Abort.Site}.StoppedBy(reason))
	}
	return &drill
}

func (d *Drills) observeAll(ctx context.Context, p *state.PlanState, around engine.Surroundings) (all []observation) {
	for _, b := range p.PlanRow.Resolved.Bindings() {
		if b.Role == driver.RoleRecovery {
			continue // it has no state to observe
		}
		before := len(all)
		for _, voter := range around.Voters {
			if around.MayCall(b.Controller, voter) {
				all = append(all, observation{binding: b, from: voter})
			}
		}
		if len(all) == before {
			all = append(all, observation{binding: b})
		}
	}
	var observing sync.WaitGroup
	for i, o := range all {
		observing.Go(func() { all[i].answer = d.dispatcher.Observe(ctx, p, o.binding, o.from.Name) })
	}
	observing.Wait()
	return all
}

// answersInAnOutage takes the best answer for each binding. The nodes at the owner's site would be lost with it,
// so their answers count only for a binding that no other node may call.
func answersInAnOutage(observations []observation, owner string) map[string]driver.Answer {
	seenElsewhere := map[string]bool{}
	for _, o := range observations {
		if o.from.Site != owner {
			seenElsewhere[o.binding.ID] = true
		}
	}
	answers := map[string]driver.Answer{}
	for _, o := range observations {
		id := o.binding.ID
		if o.from.Site == owner && seenElsewhere[id] {
			continue
		}
		if known, has := answers[id]; !has || known.State == driver.Unknown {
			answers[id] = o.answer
		}
	}
	return answers
}

const (
	// calmBeforeDrill keeps drills out of the way of operations.
	calmBeforeDrill = time.Second
	leastDrillPause = 10 * time.Second
)

func (d *Drills) start(queue *reconcile.Queue) {
	loop := queue.Register(reconcile.Reconciler{
		Name: "drills", Pass: d.pass, Keys: state.IDs(d.store, state.PlansTable), Workers: 2,
	})
	wakeOne := func(change store.Change) { loop.Wake(change.ID) }
	d.store.Watch(wakeOne, state.PlansTable, state.StatusesTable)
	d.cluster.Watch(func(cluster.Event) { loop.Wake("") })
	d.store.Watch(func(store.Change) { loop.Wake("") }, state.ControllersTable, state.FailuresTable)
}

// pass is the leader's reconciler that finds a dead BMC before the outage does.
func (d *Drills) pass(ctx context.Context, id string) (reconcile.Result, error) {
	p, err := d.cache.Plan(ctx, id)
	if err != nil {
		return reconcile.Done, err
	}
	if p == nil || p.Status.Operation != nil || !d.cluster.IsLeader() {
		return reconcile.Done, nil
	}
	if left := calmBeforeDrill - d.admission.SincePlanStep(); left > 0 {
		return reconcile.After(left), nil
	}
	next := reconcile.After(max(p.Plan.Fencing.Recheck, leastDrillPause))
	drill, err := d.Run(ctx, id)
	if err != nil {
		return next, err
	}
	stored, err := store.Get[state.Drill](d.store.Reader(ctx), id)
	if err != nil {
		return next, err
	}
	if stored != nil && gist(&stored.Drill) == gist(drill) {
		return next, nil
	}
	return next, d.store.Update(ctx, func(tx *store.Tx) error {
		if !p.Unchanged(tx) {
			return nil // the change has woken this pass again
		}
		tx.Put(&state.Drill{Row: store.Row{ID: id}, Drill: *drill})
		for _, site := range newlyBlocked(stored, drill) {
			event := state.Alert(id, "drill", wouldBlock(site))
			event.Reason = site.Reason
			audit.Write(ctx, tx, event)
		}
		return nil
	})
}

// gist is what makes two drills differ. It leaves out the controllers' own text, which may change at every look.
func gist(drill *wire.Drill) string {
	var gist strings.Builder
	for _, site := range drill.Sites {
		reason := cmp.Or(site.Reason, &engine.Reason{})
		fmt.Fprintln(&gist, drill.Epoch, site.Site, site.Steps, site.Warnings, reason.Code, reason.Site, reason.Binding)
	}
	for _, o := range drill.Observations {
		fmt.Fprintln(&gist, o.Binding, o.Node, o.State)
	}
	return gist.String()
}

// newlyBlocked lists the failovers that would block now, and would not have at the last drill of the same epoch.
func newlyBlocked(last *state.Drill, drill *wire.Drill) (blocked []engine.Rehearsal) {
	if last == nil || last.Drill.Epoch != drill.Epoch {
		return nil
	}
	for _, site := range drill.Sites {
		wasClear := func(before engine.Rehearsal) bool { return before.Site == site.Site && before.Blocked == "" }
		if site.Blocked != "" && slices.ContainsFunc(last.Drill.Sites, wasClear) {
			blocked = append(blocked, site)
		}
	}
	return blocked
}

func wouldBlock(r engine.Rehearsal) string {
	return fmt.Sprintf("A failover to site %s would not finish: %s.", r.Site, r.Blocked)
}
