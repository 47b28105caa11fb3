package ipam

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/rollout"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/ipam/view"
	"holdfast/backend/wire"
)

// Kinds returns what the service brings to the catalog.
func (s *Service) Kinds() catalog.Group {
	documents := s.Documents
	hosts := documents.kind(spec.Hosts.Kind, state.HostsTable, "PHASE TEMPLATE ADDRESS MESSAGE", s.Hosts.Items)
	hosts.Pages = s.Hosts.Pages
	ipaddrs := documents.kind(spec.IPaddrs.Kind, state.IPaddrsTable, "ADDRESS SUBNET HOST DESCRIPTION", view.ListIPaddrs)
	ipaddrs.Pages = func(ctx context.Context, namespace string) iter.Seq2[[]catalog.Item, error] {
		return view.IPaddrPages(ctx, documents.store, namespace)
	}
	subnets := documents.kind(spec.Subnets.Kind, state.SubnetsTable, "CIDR GATEWAY HELD FREE", view.ListSubnets)
	subnets.List = func(ctx context.Context, namespace, name string) ([]catalog.Item, error) {
		// Each one's status lists all its holders.
		return view.ReadBulk(ctx, documents.store, func(r store.Reader) ([]catalog.Item, error) {
			return view.ListSubnets(r, namespace, name)
		})
	}
	return catalog.Group{
		Kinds: []catalog.Kind{
			hosts,
			subnets,
			documents.kind(spec.Templates.Kind, state.TemplatesTable, "CLUSTER HOSTS", view.ListTemplates),
			documents.kind(spec.Pools.Kind, state.PoolsTable, "CIDR BLOCK CUT FREE", view.ListPools),
			ipaddrs,
			s.Rollouts.kind(),
		},
		Applier: documents,
		Finder:  s.Hosts.Search,
	}
}

// lister returns the objects of a kind as a catalog.Kind's List does.
type lister func(r store.Reader, namespace, name string) ([]catalog.Item, error)

// kind completes a kind with the ways to list and delete its objects.
func (d *Documents) kind(kind catalog.Kind, table, columns string, list lister) catalog.Kind {
	kind.StoredIn = table
	kind.Columns = strings.Fields(columns)
	kind.List = func(ctx context.Context, namespace, name string) ([]catalog.Item, error) {
		return view.Read(ctx, d.store, func(r store.Reader) ([]catalog.Item, error) { return list(r, namespace, name) })
	}
	kind.Delete = func(ctx context.Context, tx *store.Tx, ref catalog.Ref) (change catalog.Change, err error) {
		err = d.transactions.join(ctx, tx, func(t *transaction) (err error) {
			change, err = t.stage.remove(ref)
			return err
		})
		return change, err
	}
	return kind
}

func (s *Rollouts) kind() catalog.Kind {
	return catalog.Kind{
		Names:   catalog.Names{Name: "Rollout", Plural: "rollouts"},
		Columns: []string{"STATE", "APPLIED", "BATCH", "STARTED", "BY", "MESSAGE"},
		List: func(ctx context.Context, _, id string) ([]catalog.Item, error) {
			all, err := view.Read(ctx, s.store, func(r store.Reader) ([]*wire.Rollout, error) { return rollout.List(r, id) })
			return lists.Map(all, rolloutItem), err
		},
	}
}

func rolloutItem(r *wire.Rollout) catalog.Item {
	applied := fmt.Sprintf("%d/%d", r.Count(wire.HostStepApplied), r.Total())
	started := r.StartedAt.UTC().Format(time.RFC3339)
	cells := []string{string(r.State), applied, strconv.Itoa(r.Batch), started, r.StartedBy, r.Message}
	return catalog.Item{Name: r.ID, Object: r, Cells: cells}
}
