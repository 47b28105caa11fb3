package graph

import (
	"context"

	"holdfast/backend/access/auth"
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/view"
	"holdfast/backend/wire"
	"holdfast/graph/generated"
	"holdfast/graph/generated/model"
)

func (q query) HostImpact(ctx context.Context, inputs []*model.FileInput) (*wire.HostImpact, error) {
	uploaded, err := filesOf(inputs...)
	if err != nil {
		return nil, err
	}
	return q.services.IPAM.Documents.Impact(ctx, uploaded)
}

func (q query) ExportHosts(
	ctx context.Context, filter *view.HostFilter, format, domain, nameServer, network string,
) (string, error) {
	how := wire.HostExport{Format: format, Domain: domain, NameServer: nameServer, Network: network}
	content, err := q.services.IPAM.Hosts.Export(ctx, orZero(filter), how)
	return string(content), err
}

func (q query) ImportColumns(ctx context.Context, file model.FileInput, mapping []string) (*wire.ImportColumns, error) {
	sheet, err := fileOf(&file)
	if err != nil {
		return nil, err
	}
	return q.services.IPAM.Documents.ImportColumns(ctx, sheet, mapping)
}

func (q query) Rollouts(ctx context.Context) ([]*wire.Rollout, error) {
	return q.services.IPAM.Rollouts.List(ctx)
}

func (q query) Rollout(ctx context.Context, id string) (*wire.Rollout, error) {
	return orNull(q.services.IPAM.Rollouts.Get(ctx, id))
}

func (m mutation) ImportHosts(
	ctx context.Context, file model.FileInput, namespace string, dryRun bool, reason string, mapping []string,
) (*catalog.Result, error) {
	sheet, err := fileOf(&file)
	if err != nil {
		return nil, err
	}
	edit := wire.Edit{DryRun: dryRun, Reason: reason}
	return m.services.IPAM.Documents.Import(ctx, sheet, wire.Import{Namespace: namespace, Map: mapping, Edit: edit})
}

func (m mutation) RenameHost(
	ctx context.Context, namespace, name, newName, newNamespace string, dryRun bool, reason string,
) (*catalog.Result, error) {
	request := wire.HostRename{Name: newName, Namespace: newNamespace, Edit: wire.Edit{DryRun: dryRun, Reason: reason}}
	return m.services.IPAM.Documents.RenameHost(ctx, namespace, name, request)
}

func (m mutation) SplitSubnet(
	ctx context.Context, namespace, name, newName, gateway string, dryRun bool, reason string,
) (*catalog.Result, error) {
	request := wire.SubnetSplit{Name: newName, Gateway: gateway, Edit: wire.Edit{DryRun: dryRun, Reason: reason}}
	return m.services.IPAM.Documents.SplitSubnet(ctx, namespace, name, request)
}

func (m mutation) MergeSubnets(
	ctx context.Context, namespace, name, other string, dryRun bool, reason string,
) (*catalog.Result, error) {
	request := wire.SubnetMerge{Other: other, Edit: wire.Edit{DryRun: dryRun, Reason: reason}}
	return m.services.IPAM.Documents.MergeSubnets(ctx, namespace, name, request)
}

func (m mutation) AllocateAddress(
	ctx context.Context, namespace, subnet, name, description string,
) (*wire.Allocation, error) {
	return m.services.IPAM.Addresses.Allocate(ctx, namespace, subnet,
		wire.AllocationRequest{Name: name, Description: description})
}

func (m mutation) CreateAgentToken(ctx context.Context, namespace, name, expires string) (*auth.IssuedToken, error) {
	return m.services.IPAM.Agents.CreateToken(ctx, namespace, name, auth.NewToken{Expires: expires})
}

func (m mutation) PauseRollout(ctx context.Context, id string) (*wire.Rollout, error) {
	return m.services.IPAM.Rollouts.Pause(ctx, id)
}

func (m mutation) ResumeRollout(ctx context.Context, id string) (*wire.Rollout, error) {
	return m.services.IPAM.Rollouts.Resume(ctx, id)
}

func (m mutation) CancelRollout(ctx context.Context, id string) (*wire.Rollout, error) {
	return m.services.IPAM.Rollouts.Cancel(ctx, id)
}

type rolloutFields resolver

func (r resolver) Rollout() generated.RolloutResolver { return rolloutFields(r) }

func (r rolloutFields) Steps(
	ctx context.Context, rollout *wire.Rollout, first int, after *string,
) (*model.StepPage, error) {
	limit, err := pageLimit(first)
	if err != nil {
		return nil, err
	}
	steps, err := r.services.IPAM.Rollouts.Steps(ctx, rollout.ID, orZero(after), limit)
	nodes, info := pageOf(steps, first, func(step *wire.RolloutStep) string { return step.ID })
	return &model.StepPage{Nodes: nodes, PageInfo: info}, err
}
