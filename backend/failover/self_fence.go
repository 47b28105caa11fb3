package failover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// guard fences this node's own site once it has been without quorum for too long. It is the one actor
// that needs no leader: it writes to the node's own journal first, and tells the cluster when it can.
type guard struct {
	*Service
	// done holds the plans whose fences have all verified during this loss of quorum.
	done sync.Map
}

type selfFence struct {
	Plan     string `gorm:"primaryKey"`
	Epoch    uint64
	At       time.Time
	Verified bool
	Outcome  string
}

func (selfFence) TableName() string { return "self_fences" }

func (g *guard) pass(ctx context.Context) (reconcile.Result, error) {
	if g.cluster.HasQuorum() {
		g.done.Clear()
		if err := g.flush(ctx); err != nil {
			g.config.Logger.Warn("the cluster has not been told of a self-fence yet", "error", err)
			return reconcile.After(time.Second), nil
		}
		return reconcile.Done, nil
	}
	graph, err := g.graphs.Get(ctx)
	if err != nil {
		return reconcile.Done, err
	}
	view, next := g.newView(ctx, graph), 5*time.Second
	var fencing sync.WaitGroup
	defer fencing.Wait()
	for _, id := range graph.ids {
		p := view.plan(id)
		if _, done := g.done.Load(id); done || p == nil || !p.Plan.Fencing.SelfFence.Enabled || p.Status.Owner == "" {
			continue
		}
		site, here := p.Plan.Site(g.cluster.Site())
		if left := p.Plan.Fencing.SelfFence.After - g.cluster.WithoutQuorum(); here && left > 0 {
			next = min(next, left)
		} else if here {
			neighbours := view.surroundings(id).Neighbours
			fencing.Go(func() { g.fence(ctx, p, site, neighbours) })
		}
	}
	return reconcile.After(next), view.err
}

// shoutPatience is how long the alert has before a fence may stop this node.
const shoutPatience = time.Second

func (g *guard) fence(ctx context.Context, p *viewed, site engine.Site, neighbours []*engine.Neighbour) {
	entry := &selfFence{Plan: p.row.ID, Epoch: p.Status.Epoch, At: time.Now().UTC(), Outcome: "the node stopped before it knew the outcome"}
	// A full disk must not keep the site running.
	if fresh := g.store.Local(ctx).FirstOrCreate(entry, "plan = ?", entry.Plan); fresh.Error != nil || fresh.RowsAffected > 0 {
		detail := fmt.Sprintf("Node %s has had no quorum for %s, and is fencing its own site, %s.", g.cluster.Name(), p.Plan.Fencing.SelfFence.After, site.Name)
		g.config.Logger.Error(detail, "plan", entry.Plan)
		brief, cancel := context.WithTimeout(ctx, shoutPatience)
		g.config.Shout(brief, audit.Event{Action: "self-fence", Object: planRef(entry.Plan).String(), Detail: detail, Topic: audit.Alerts})
		cancel()
	}
	var outcomes []string
	complete := true
	for _, b := range site.SelfFenceOrder() {
		if g.cluster.HasQuorum() {
			outcomes = append(outcomes, "quorum came back before "+b.ID)
			complete = false // it may go again before the next pass
			break
		}
		outcome, verified, final := g.useFence(ctx, p, b, neighbours)
		outcomes, entry.Verified, complete = append(outcomes, b.ID+" "+outcome), entry.Verified || verified, complete && final
	}
	if entry.Outcome = strings.Join(outcomes, "; "); complete {
		g.done.Store(entry.Plan, true)
	}
	if err := g.store.Local(ctx).Save(entry).Error; err != nil {
		g.config.Logger.Error("cannot journal a self-fence", "plan", entry.Plan, "outcome", entry.Outcome, "error", err)
	}
}

// useFence says how a fence went, and whether that is final or worth another try.
func (g *guard) useFence(ctx context.Context, p *viewed, b engine.Binding, neighbours []*engine.Neighbour) (outcome string, verified, final bool) {
	for _, n := range neighbours {
		owner, _ := n.Plan.Site(n.Status.Owner)
		if !n.Plan.Fencing.SelfFence.Enabled && slices.ContainsFunc(owner.Bindings, func(theirs engine.Binding) bool { return theirs.Target() == b.Target() }) {
			return "was spared, as it would stop plan " + n.Plan.ID + ", which does not fence itself", false, true
		}
	}
	config, err := g.callable(ctx, b.Controller)
	if err != nil || !config.callableBy(g.cluster.Name(), b.Site) {
		return "cannot be called from this node", false, true
	}
	call := func(action driver.Action, timeout time.Duration) engine.Result {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return g.callHere(ctx, errand{Plan: p.row.ID, Controller: config, Call: &engine.Call{Binding: b, Action: action, Site: b.Site, Epoch: p.Status.Epoch}}, nil)
	}
	if result := call(driver.Fence, p.Plan.Fencing.FenceTimeout); result.Failure != "" {
		return "failed: " + result.Failure, false, false
	}
	for deadline := time.Now().Add(p.Plan.Fencing.VerifyTimeout); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		if call(driver.Observe, time.Until(deadline)).State == driver.Fenced {
			return "is verified fenced", true, true
		}
	}
	return "was not verified", false, false
}

// flush commits the journal. After a crash it may do so twice, which does no harm.
func (g *guard) flush(ctx context.Context) error {
	var journal []selfFence
	if err := g.store.Local(ctx).Find(&journal).Error; err != nil || len(journal) == 0 {
		return err
	}
	err := g.store.UpdateUrgently(ctx, func(tx *store.Tx) error {
		for _, entry := range journal {
			row, err := store.Get[statusRow](tx, entry.Plan)
			if tx.Fail(err); row != nil {
				row.Status = row.Status.SelfFencedAt(g.cluster.Site(), entry.Epoch, entry.Verified)
				tx.Put(row)
			}
			detail := fmt.Sprintf("Without quorum, node %s fenced site %s at %s: %s.", g.cluster.Name(), g.cluster.Site(), entry.At.Format(time.RFC3339), entry.Outcome)
			audit.Write(ctx, tx, audit.Event{Action: "self-fence", Object: planRef(entry.Plan).String(), Detail: detail, Topic: audit.Alerts})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return g.store.Local(ctx).Delete(&journal).Error
}
