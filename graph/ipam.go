package graph

import (
	"cmp"
	"context"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/approval"
	"holdfast/backend/ipam"
	"holdfast/graph/generated/model"
)

func (q query) Hosts(ctx context.Context, filter *ipam.HostFilter, first int, after *string) (*model.HostPage, error) {
	limit, err := pageLimit(first)
	if err != nil {
		return nil, err
	}
	hosts, total, err := q.services.IPAM.Hosts(ctx, orZero(filter), orZero(after), limit)
	nodes, info := pageOf(hosts, first, func(h *ipam.Host) string { return h.ID })
	return &model.HostPage{Nodes: nodes, TotalCount: total, PageInfo: info}, err
}

func (q query) Host(ctx context.Context, namespace, name string) (*ipam.Host, error) {
	return orNull(q.services.IPAM.Host(ctx, namespace, name))
}

func (q query) HostCounts(ctx context.Context) ([]*ipam.HostCount, error) {
	return q.services.IPAM.HostCounts(ctx)
}

func (q query) HostHistory(ctx context.Context, namespace, name string) ([]*ipam.Revision, error) {
	return q.services.IPAM.History(ctx, namespace, name)
}

func (q query) HostReview(ctx context.Context, namespace, selector string) (*ipam.Review, error) {
	return q.services.IPAM.Review(ctx, namespace, selector)
}

func (q query) Subnets(ctx context.Context, namespace string) ([]*ipam.Subnet, error) {
	return q.services.IPAM.Subnets(ctx, namespace, "")
}

func (q query) Subnet(ctx context.Context, namespace, name string) (*ipam.Subnet, error) {
	found, err := q.services.IPAM.Subnets(ctx, cmp.Or(namespace, manifest.DefaultNamespace), name)
	if len(found) == 0 || name == "" {
		return nil, err
	}
	return found[0], err
}

func (q query) SubnetAddresses(ctx context.Context, namespace, name string, first int, after *string) (*model.HeldAddressPage, error) {
	limit, err := pageLimit(first)
	if err != nil {
		return nil, err
	}
	held, err := q.services.IPAM.HeldAddresses(ctx, namespace, name, orZero(after), limit)
	nodes, info := pageOf(held, first, func(a *ipam.HeldAddress) string { return a.ID })
	return &model.HeldAddressPage{Nodes: nodes, PageInfo: info}, err
}

func (q query) SubnetPools(ctx context.Context, namespace string) ([]*ipam.SubnetPool, error) {
	return q.services.IPAM.Pools(ctx, namespace)
}

func (q query) L2Templates(ctx context.Context, namespace string) ([]*ipam.Template, error) {
	return q.services.IPAM.Templates(ctx, namespace)
}

func (m mutation) ApproveHost(ctx context.Context, namespace, name, hash string, acceptRisk bool, comment string) (*ipam.Decision, error) {
	return m.services.IPAM.Approve(ctx, namespace, name, hash, approval.Consent{AcceptRisk: acceptRisk, Comment: comment})
}

func (m mutation) ApproveHosts(ctx context.Context, namespace, selector, hash string, acceptRisk bool, comment string, pace *ipam.Pace) (*ipam.FleetDecision, error) {
	selection := ipam.Selection{Namespace: namespace, Selector: selector, Hash: hash}
	return m.services.IPAM.ApproveAll(ctx, selection, approval.Consent{AcceptRisk: acceptRisk, Comment: comment}, orZero(pace))
}

func (m mutation) RollBackHost(ctx context.Context, namespace, name string, revision int, acceptRisk bool, comment string) (*ipam.Decision, error) {
	return m.services.IPAM.RollBack(ctx, namespace, name, revision, approval.Consent{AcceptRisk: acceptRisk, Comment: comment})
}

func (q query) AddressMap(ctx context.Context, namespace, name string) ([]*ipam.Cell, error) {
	return q.services.IPAM.AddressMap(ctx, namespace, name)
}

func (q query) TryTemplate(ctx context.Context, file model.FileInput, host string) (*ipam.Trial, error) {
	uploaded, err := filesOf(&file)
	if err != nil {
		return nil, err
	}
	return q.services.IPAM.TryTemplate(ctx, uploaded[0], host)
}
