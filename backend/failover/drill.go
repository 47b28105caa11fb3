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
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// Drill is what a failover to each site would do, by what the controllers have just said.
type Drill struct {
	Plan string `json:"plan"`
	// Time is when it was made. A stored one is replaced only by one that differs.
	Time         time.Time          `json:"time"`
	Epoch        uint64             `json:"epoch"`
	Sites        []engine.Rehearsal `json:"sites"`
	Observations []Observation      `json:"observations"`
}

// Observation is one binding, as one node sees it.
type Observation struct {
	Binding string `json:"binding"`
	// Node is empty if no node may call its controller.
	Node   string `json:"node"`
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`

	answer driver.Answer
	// atOwner says that the node is at the owner's site, and so would be lost with it.
	atOwner bool
}

type drillRow struct {
	store.Row
	Drill Drill `gorm:"serializer:json"`
}

func (drillRow) TableName() string { return DrillsTable }

// Drill observes every binding from every node that may have to call it. It changes nothing, and needs no quorum.
func (s *Service) Drill(ctx context.Context, id string) (*Drill, error) {
	if err := identity.Require(ctx, identity.Viewer, "drill a plan"); err != nil {
		return nil, err
	}
	graph, err := s.graphs.Get(ctx)
	if err != nil {
		return nil, err
	}
	view := s.newView(ctx, graph)
	p, around := view.plan(id), view.surroundings(id)
	if p == nil || view.err != nil {
		return nil, cmp.Or(view.err, catalog.NotFound(planRef(id)))
	}
	drill := &Drill{Plan: id, Time: time.Now().UTC(), Epoch: p.Status.Epoch, Sites: []engine.Rehearsal{}, Observations: s.observeAll(ctx, p, around)}
	answers, leader := answersInAnOutage(p.row.Resolved, drill.Observations), cmp.Or(s.cluster.Leader(), s.cluster.Name())
	for _, site := range p.row.Resolved.Sites {
		switch {
		case site.Name == p.Status.Owner:
		case !s.cluster.HasQuorum():
			drill.Sites = append(drill.Sites, engine.Rehearsal{Site: site.Name, Steps: []string{}, Blocked: s.cluster.Trouble()})
		default:
			drill.Sites = append(drill.Sites, engine.Rehearse(p.row.Resolved, p.Status, around, leader, site.Name, answers))
		}
	}
	return drill, nil
}

func (s *Service) observeAll(ctx context.Context, p *viewed, around engine.Surroundings) (all []Observation) {
	var calls []*engine.Call
	for _, b := range p.row.Resolved.Bindings() {
		callers := slices.DeleteFunc(slices.Clone(around.Voters), func(v engine.Voter) bool { return !around.MayCall(b.Controller, v) })
		if len(callers) == 0 {
			callers = []engine.Voter{{}}
		}
		for i := 0; i < len(callers) && b.Role != driver.RoleRecovery; i++ {
			all = append(all, Observation{Binding: b.ID, Node: callers[i].Name, atOwner: callers[i].Site == p.Status.Owner})
			calls = append(calls, &engine.Call{
				Node: callers[i].Name, Binding: b, Action: driver.Observe, Site: cmp.Or(b.Site, p.Status.Owner), Owner: p.Status.Owner, Epoch: p.Status.Epoch,
			})
		}
	}
	var observing sync.WaitGroup
	for i, call := range calls {
		observing.Go(func() {
			answer := s.dispatch(ctx, p.row.ID, call, p.Plan.Fencing.VerifyTimeout).Sighted(call.Binding.Role)
			all[i].answer, all[i].State, all[i].Detail = answer, strings.ToUpper(string(answer.State)), answer.Detail
		})
	}
	observing.Wait()
	return all
}

// answersInAnOutage takes the best answer for each binding. The owner's fences count as the other sites see them, if any may.
func answersInAnOutage(plan *engine.Plan, observations []Observation) map[string]driver.Answer {
	answers := map[string]driver.Answer{}
	for _, b := range plan.Bindings() {
		own := slices.DeleteFunc(slices.Clone(observations), func(o Observation) bool { return o.Binding != b.ID })
		if survivors := slices.DeleteFunc(slices.Clone(own), func(o Observation) bool { return o.atOwner }); len(survivors) > 0 {
			own = survivors
		}
		for _, o := range own {
			if known, has := answers[b.ID]; !has || known.State == driver.Unknown {
				answers[b.ID] = o.answer
			}
		}
	}
	return answers
}

// gist leaves out the controllers' own words, which may change at every look.
func (d *Drill) gist() string {
	var gist strings.Builder
	for _, site := range d.Sites {
		reason, _, _ := strings.Cut(site.Blocked, "(")
		fmt.Fprintln(&gist, d.Epoch, site.Site, site.Steps, reason)
	}
	for _, o := range d.Observations {
		fmt.Fprintln(&gist, o.Binding, o.Node, o.State)
	}
	return gist.String()
}

const (
	// calmBeforeDrill keeps drills out of the way of operations.
	calmBeforeDrill = time.Second
	leastDrillPause = 10 * time.Second
)

// keepDrill is the leader's reconciler that finds a dead BMC before the outage does.
func (s *Service) keepDrill(ctx context.Context, id string) (reconcile.Result, error) {
	p := s.newView(ctx, nil).plan(id)
	if p == nil || p.Status.Operation != nil || !s.cluster.IsLeader() {
		return reconcile.Done, nil
	}
	if left := calmBeforeDrill - s.store.SinceUrgency(); left > 0 {
		return reconcile.After(left), nil
	}
	drill, errDrill := s.Drill(ctx, id)
	stored, errStored := store.Get[drillRow](s.store.Reader(ctx), id)
	next := reconcile.After(max(p.Plan.Fencing.Recheck, leastDrillPause))
	if err := cmp.Or(errDrill, errStored); err != nil || stored != nil && stored.Drill.gist() == drill.gist() {
		return next, err
	}
	return next, s.store.Update(ctx, func(tx *store.Tx) error {
		if !tx.Unchanged(p.row) || !tx.Unchanged(p.status) {
			return nil // which has woken this again
		}
		tx.Put(&drillRow{Row: store.Row{ID: id}, Drill: *drill})
		for _, site := range drill.Sites {
			wasClear := func(before engine.Rehearsal) bool { return before.Site == site.Site && before.Blocked == "" }
			if site.Blocked != "" && stored != nil && stored.Drill.Epoch == drill.Epoch && slices.ContainsFunc(stored.Drill.Sites, wasClear) {
				audit.Write(ctx, tx, audit.Event{Action: "drill", Object: planRef(id).String(), Detail: wouldBlock(site), Topic: audit.Alerts})
			}
		}
		return nil
	})
}

func wouldBlock(r engine.Rehearsal) string {
	return fmt.Sprintf("A failover to site %s would not finish: %s.", r.Site, r.Blocked)
}
