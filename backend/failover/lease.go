package failover

import (
	"context"
	"strings"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// Leases gives a plan's owner, and no other site, permission to start in the active role.
type Leases struct {
	store   *store.Store
	cluster *cluster.Cluster
	auth    *auth.Service
	trail   *audit.Trail
}

func leaseScope(plan, site string) string { return "leases of plan " + plan + " at site " + site }

// CreateToken makes a token that can ask for one plan's lease at one site, and nothing else.
func (l *Leases) CreateToken(ctx context.Context, id, site string, wanted wire.NewToken) (*wire.IssuedToken, error) {
	if err := identity.Require(ctx, identity.Operator, "make a token for leases"); err != nil {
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
	return l.auth.CreateScopedToken(ctx, leaseScope(id, site), wanted)
}

// Grant answers the holder of a lease token, and only with quorum.
func (l *Leases) Grant(ctx context.Context, id string) (*wire.Lease, error) {
	site, bound := strings.CutPrefix(identity.From(ctx).Scope, leaseScope(id, ""))
	if !bound {
		return nil, fault.New(fault.Forbidden,
			"a lease takes a token from `holdfast token create --plan %s --site SITE`", id)
	}
	return l.GrantTo(ctx, id, site)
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
