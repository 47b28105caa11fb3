package failover

import (
	"context"
	"strings"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/audit"
)

func leaseScope(plan, site string) string { return "leases of plan " + plan + " at site " + site }

// CreateLeaseToken makes a token that can ask for one plan's lease at one site, and nothing else.
func (s *Service) CreateLeaseToken(ctx context.Context, id, site string, wanted auth.NewToken) (*auth.IssuedToken, error) {
	if err := identity.Require(ctx, identity.Operator, "make a token for leases"); err != nil {
		return nil, err
	}
	plan, _, err := readPlan(s.store.Reader(ctx), id)
	if err != nil {
		return nil, err
	}
	if _, known := plan.Resolved.Site(site); !known {
		return nil, fault.New(fault.InvalidArgument, "plan %s has no site %q; its sites are %s", id, site, strings.Join(plan.Config.Sites, ", "))
	}
	if wanted.Name == "" {
		wanted.Name = "lease"
	}
	return s.config.Auth.CreateScopedToken(ctx, leaseScope(id, site), wanted)
}

// Lease is leave to start in the active role now. It is not renewed: what has started is stopped by a fence or a demotion.
type Lease struct {
	Plan  string `json:"plan"`
	Site  string `json:"site"`
	Epoch uint64 `json:"epoch"`
}

// Lease answers the holder of a lease token, and only with quorum.
func (s *Service) Lease(ctx context.Context, id string) (*Lease, error) {
	site, bound := strings.CutPrefix(identity.From(ctx).Scope, leaseScope(id, ""))
	if !bound {
		return nil, fault.New(fault.Forbidden, "a lease takes a token from `holdfast token create --plan %s --site SITE`", id)
	}
	return s.LeaseFor(ctx, id, site)
}

// LeaseFor is Lease for the node's own use.
func (s *Service) LeaseFor(ctx context.Context, id, site string) (*Lease, error) {
	if err := s.cluster.CatchUp(ctx); err != nil {
		return nil, fault.New(fault.Unavailable, "no lease is given while %s", s.cluster.Trouble())
	}
	_, row, err := readPlan(s.store.Reader(ctx), id)
	if err != nil {
		return nil, err
	}
	if err := row.Status.Lease(site); err != nil {
		return nil, fault.New(fault.Refused, "site %s gets no lease on plan %s, as %v", site, id, err)
	}
	s.config.Trail.Spool(ctx, audit.Done, audit.Event{Action: "lease", Object: planRef(id).String(), Detail: "Site " + site + " may start in its active role."})
	return &Lease{id, site, row.Status.Epoch}, nil
}
