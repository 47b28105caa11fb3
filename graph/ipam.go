package graph

import (
	"cmp"
	"context"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/approval"
	"holdfast/backend/ipam"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/view"
	"holdfast/backend/wire"
	"holdfast/graph/generated/model"
)

func (q query) Hosts(ctx context.Context, filter *view.HostFilter, first int, after *string) (*model.HostPage, error) {
	limit, err := pageLimit(first)
	if err != nil {
		return nil, err
	}
	hosts, total, err := q.services.IPAM.Hosts.List(ctx, orZero(filter), orZero(after), limit)
	nodes, info := pageOf(hosts, first, func(h *wire.Host) string { return h.ID })
	return &model.HostPage{Nodes: nodes, TotalCount: total, PageInfo: info}, err
}

func (q query) Host(ctx context.Context, namespace, name string) (*wire.Host, error) {
	return orNull(q.services.IPAM.Hosts.Get(ctx, namespace, name))
}

func (q query) HostCounts(ctx context.Context) ([]*view.HostCount, error) {
	return q.services.IPAM.Hosts.Counts(ctx)
}

func (q query) HostHistory(ctx context.Context, namespace, name string) ([]*wire.HostRevision, error) {
	return q.services.IPAM.Hosts.History(ctx, namespace, name)
}

func (q query) HostReview(ctx context.Context, namespace, selector string) (*wire.HostReview, error) {
	return q.services.IPAM.Reviews.Waiting(ctx, namespace, selector)
}

func (q query) Subnets(ctx context.Context, namespace string) ([]*view.Subnet, error) {
	return q.services.IPAM.Layout.Subnets(ctx, namespace, "")
}

func (q query) Subnet(ctx context.Context, namespace, name string) (*view.Subnet, error) {
	found, err := q.services.IPAM.Layout.Subnets(ctx, cmp.Or(namespace, manifest.DefaultNamespace), name)
	if len(found) == 0 || name == "" {
		return nil, err
	}
	return found[0], err
}

func (q query) SubnetAddresses(
	ctx context.Context, namespace, name string, first int, after *string,
) (*model.HeldAddressPage, error) {
	limit, err := pageLimit(first)
	if err != nil {
		return nil, err
	}
	held, err := q.services.IPAM.Layout.HeldAddresses(ctx, namespace, name, orZero(after), limit)
	nodes, info := pageOf(held, first, func(a *allocator.HeldAddress) string { return a.ID })
	return &model.HeldAddressPage{Nodes: nodes, PageInfo: info}, err
}

func (q query) SubnetPools(ctx context.Context, namespace string) ([]*view.SubnetPool, error) {
	return q.services.IPAM.Layout.Pools(ctx, namespace)
}

func (q query) L2Templates(ctx context.Context, namespace string) ([]*view.Template, error) {
	return q.services.IPAM.Layout.Templates(ctx, namespace)
}

func (m mutation) ApproveHost(
	ctx context.Context, namespace, name, hash string, acceptRisk bool, comment string,
) (*wire.HostDecision, error) {
	return m.services.IPAM.Reviews.Approve(ctx, namespace, name, hash,
		approval.Consent{AcceptRisk: acceptRisk, Comment: comment})
}

func (m mutation) ApproveHosts(
	ctx context.Context, namespace, selector, hash string, acceptRisk bool, comment string, pace *wire.RolloutPace,
) (*wire.FleetDecision, error) {
	selection := wire.HostSelection{Namespace: namespace, Selector: selector, Hash: hash}
	return m.services.IPAM.Reviews.ApproveAll(ctx, selection, approval.Consent{AcceptRisk: acceptRisk, Comment: comment},
		orZero(pace))
}

func (m mutation) RejectHosts(
	ctx context.Context, namespace, selector, hash, comment string,
) (*wire.FleetDecision, error) {
	selection := wire.HostSelection{Namespace: namespace, Selector: selector, Hash: hash}
	return m.services.IPAM.Reviews.RejectAll(ctx, wire.FleetRejection{HostSelection: selection, Comment: comment})
}

func (m mutation) RollBackHost(
	ctx context.Context, namespace, name string, revision int, acceptRisk bool, comment string, dryRun bool,
	reason string,
) (*wire.HostDecision, error) {
	consent := approval.Consent{AcceptRisk: acceptRisk, Comment: comment}
	wanted := wire.HostRollback{Revision: revision, DryRun: dryRun, Reason: reason, Consent: consent}
	return m.services.IPAM.Reviews.RollBack(ctx, namespace, name, wanted)
}

func (q query) AddressMap(ctx context.Context, namespace, name string) ([]*view.Cell, error) {
	return q.services.IPAM.Layout.AddressMap(ctx, namespace, name)
}

func (q query) TryTemplate(ctx context.Context, file model.FileInput, host string) (*ipam.Trial, error) {
	uploaded, err := filesOf(&file)
	if err != nil {
		return nil, err
	}
	return q.services.IPAM.Documents.TryTemplate(ctx, uploaded[0], host)
}
