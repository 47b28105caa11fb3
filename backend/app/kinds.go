package app

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"holdfast/backend/api"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/wire"
)

// kinds lists every kind of object. An apply stages its documents in this order, so a kind comes after those that
// it refers to: a ControlPlane names a Registry, and a plan takes addresses from a Subnet.
func kinds(s *api.Services) []catalog.Group {
	return []catalog.Group{
		// Registries and ControlPlanes.
		s.Images.Kinds(),
		s.ControlPlane.Kinds(),

		// Hosts and addresses.
		s.IPAM.Kinds(),

		// Plans and controllers.
		s.Failover.Kinds(),

		// The team's rules, and what the node itself keeps.
		s.Policy.Kinds(),
		s.Teams.Kinds(),
		s.Webhooks.Kinds(),
		{Kinds: []catalog.Kind{approvalKind(s.Approvals), nodeKind(s.Cluster), eventKind(s.Audit), s.Secrets.Kind()}},
		{Kinds: s.Auth.Kinds()},
	}
}

func approvalKind(approvals *approval.Service) catalog.Kind {
	item := func(r *approval.Request) catalog.Item {
		return catalog.Item{Name: r.ID, Object: r.Wire(), Cells: []string{
			r.Kind,
			string(r.State),
			fmt.Sprintf("%d/%d", len(r.Approvers()), r.Required),
			r.RequestedBy,
			r.RequestedAt.Format(time.RFC3339),
			r.Summary,
		}}
	}
	return catalog.Kind{
		Names:   catalog.Names{Name: "Approval", Plural: "approvals"},
		Columns: []string{"KIND", "STATE", "APPROVALS", "ASKED BY", "ASKED", "SUMMARY"},
		List: func(ctx context.Context, _, id string) ([]catalog.Item, error) {
			if id == "" {
				requests, _, err := approvals.List(ctx, approval.Filter{})
				return catalog.Items(requests, "", item), err
			}
			request, err := approvals.Get(ctx, id)
			if err != nil {
				return nil, err
			}
			return []catalog.Item{item(request)}, nil
		},
	}
}

func nodeKind(members *cluster.Cluster) catalog.Kind {
	return catalog.Kind{
		Names:   catalog.Names{Name: "Node", Plural: "nodes"},
		Columns: []string{"SITE", "LEADER", "STATE", "ADDRESS", "VERSION"},
		List: func(ctx context.Context, _, name string) ([]catalog.Item, error) {
			status, err := members.Status(ctx)
			if err != nil {
				return nil, err
			}
			return catalog.Items(status.Nodes, name, func(m *wire.Member) catalog.Item {
				return catalog.Item{
					Name:   m.Name,
					Object: m,
					Cells:  []string{m.Site, strconv.FormatBool(m.Leader), m.State(), m.Address, m.Version},
				}
			}), nil
		},
	}
}

// recentEvents is how many audit records `get events` lists.
const recentEvents = 500

func eventKind(trail *audit.Trail) catalog.Kind {
	return catalog.Kind{
		Names:   catalog.Names{Name: "Event", Plural: "events"},
		Columns: []string{"TIME", "ACTOR", "ACTION", "OBJECT", "OUTCOME", "DETAIL"},
		List: func(ctx context.Context, _, name string) ([]catalog.Item, error) {
			before := uint64(0)
			limit := recentEvents
			if seq, err := strconv.ParseUint(name, 10, 62); err == nil {
				before = seq + 1
				limit = 1
			}
			records, err := trail.List(ctx, audit.Filter{}, before, limit)
			slices.Reverse(records)
			return catalog.Items(records, name, func(r *audit.Record) catalog.Item {
				return catalog.Item{
					Name: strconv.FormatUint(r.Seq, 10), Object: r,
					Cells: []string{r.Time.Format(time.RFC3339), r.Actor, r.Action, r.Object, string(r.Outcome), r.Detail},
				}
			}), err
		},
	}
}
