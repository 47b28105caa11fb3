package failover

import (
	"context"
	"strings"
	"sync"
	"time"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// Leases gives a plan's owner, and no other site, permission to start in the active role.
type Leases struct {
	store   *store.Store
	cluster *cluster.Cluster
	auth    *auth.Service
	trail   *audit.Trail
	cache   *state.Cache
	// refusals holds, by token scope, the last refusal that was recorded.
	refusals sync.Map
}

func leaseScope(plan, site string) string { return "leases of plan " + plan + " at site " + site }

// CreateToken makes a token that can ask for one plan's lease at one site, and nothing else.
func (l *Leases) CreateToken(ctx context.Context, id, site string, wanted wire.NewToken) (*wire.IssuedToken, error) {
	if err := identity.RequireOn(ctx, "make a token for leases", identity.Plan(id)); err != nil {
		return nil, err
	}
	plan, _, err := state.ReadPlan(l.store.Reader(ctx), id)
	if err != nil {
		return nil, err
	}
	if err := checkSite(plan, site); err != nil {
		return nil, err
	}
	if wanted.Name == "" {
		wanted.Name = "lease"
	}
	return l.auth.CreateScopedToken(ctx, identity.Plan(id), leaseScope(id, site), wanted)
}

// Grant answers the holder of a lease token, and only with quorum. It records a refusal itself, and only once
// for a caller who keeps asking. One who has waited since before the site rejoined is told to give up, with Conflict.
func (l *Leases) Grant(ctx context.Context, id string, waited time.Duration) (*wire.Lease, error) {
	scope := identity.From(ctx).Scope
	site, bound := strings.CutPrefix(scope, leaseScope(id, ""))
	if !bound {
		return nil, fault.New(fault.Forbidden,
			"a lease takes a token from `holdfast token create --plan %s --site SITE`", id)
	}
	lease, err := l.GrantTo(ctx, id, site)
	if !fault.Is(err, fault.Refused) {
		l.refusals.Delete(scope)
		return lease, err
	}
	if last, _ := l.refusals.Swap(scope, err.Error()); last != err.Error() {
		l.trail.Refuse(ctx, "lease", state.PlanRef(id).String(), err)
	}
	if waited > 0 && l.hasRejoined(ctx, id, site, time.Now().Add(-waited)) {
		return nil, fault.New(fault.Conflict,
			"site %s has rejoined plan %s as a standby, so there is nothing to start", site, id)
	}
	return nil, err
}

// hasRejoined reports whether a warm site has been returned to standby since a time.
func (l *Leases) hasRejoined(ctx context.Context, id, name string, since time.Time) bool {
	p, err := l.cache.Plan(ctx, id)
	if err != nil || p == nil {
		return false
	}
	site, _ := p.Plan.Site(name)
	last, err := store.Get[state.Operation](l.store.Reader(ctx), state.OperationID(id, p.Status.Operations))
	if err != nil || last == nil || last.State != wire.PlanOperationDone || !site.Has(driver.RoleSwitchover) {
		return false
	}
	return last.Site == name && last.Kind.Returns() && last.EndedAt.After(since)
}

// GrantTo is Grant for the node's own use.
func (l *Leases) GrantTo(ctx context.Context, id, site string) (*wire.Lease, error) {
	if err := l.cluster.CatchUp(ctx); err != nil {
		return nil, fault.New(fault.Unavailable, "no lease is given while %s", l.cluster.Trouble())
	}
	_, row, err := state.ReadPlan(l.store.Reader(ctx), id)
	if err != nil {
		return nil, err
	}
	if err := row.Status.Lease(site); err != nil {
		return nil, fault.New(fault.Refused, "site %s gets no lease on plan %s, as %v", site, id, err)
	}
	l.trail.Spool(ctx, audit.Done, audit.Event{
		Action: "lease", Object: state.PlanRef(id).String(), Detail: "Site " + site + " may start in its active role.",
	})
	return &wire.Lease{Plan: id, Site: site, Epoch: row.Status.Epoch}, nil
}
