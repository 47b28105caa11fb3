package ipam

import (
	"cmp"
	"context"
	"strings"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/wire"
)

// RenameHost gives a host another name, and perhaps another namespace. It keeps every address.
func (d *Documents) RenameHost(
	ctx context.Context, namespace, name string, request wire.HostRename,
) (*catalog.Result, error) {
	to := spec.ID(cmp.Or(request.Namespace, namespace), request.Name)
	return d.change(ctx, "rename a host", request.Edit, func(t *transaction) ([]catalog.Change, error) {
		return t.stage.hosts.Rename(spec.ID(namespace, name), to)
	}, spec.ID(namespace, name), to)
}

// SplitSubnet cuts a Subnet into its halves. Every holder keeps its address.
func (d *Documents) SplitSubnet(
	ctx context.Context, namespace, name string, request wire.SubnetSplit,
) (*catalog.Result, error) {
	return d.change(ctx, "split a Subnet", request.Edit, func(t *transaction) ([]catalog.Change, error) {
		return t.stage.subnets.Split(spec.ID(namespace, name), request)
	}, spec.ID(namespace, name))
}

// MergeSubnets makes a Subnet take in another. Every holder keeps its address.
func (d *Documents) MergeSubnets(
	ctx context.Context, namespace, name string, request wire.SubnetMerge,
) (*catalog.Result, error) {
	other := request.Other
	if !strings.Contains(other, "/") {
		other = spec.ID(namespace, other)
	}
	return d.change(ctx, "merge Subnets", request.Edit, func(t *transaction) ([]catalog.Change, error) {
		return t.stage.subnets.Merge(spec.ID(namespace, name), other)
	}, spec.ID(namespace, name), other)
}

// change stores or tries out what a stage does, as an apply would.
// The ids are of the objects that it is known to change.
func (d *Documents) change(
	ctx context.Context, action string, edit wire.Edit, stage func(*transaction) ([]catalog.Change, error), ids ...string,
) (*catalog.Result, error) {
	if err := identity.RequireOn(ctx, action, lists.Map(ids, spec.TargetOf)...); err != nil {
		return nil, err
	}
	err := d.transactions.rehearse(ctx, func(t *transaction) error {
		_, err := stage(t)
		return err
	})
	if err != nil {
		return nil, err
	}
	options := catalog.Options{DryRun: edit.DryRun, Reason: edit.Reason}
	return d.catalog.ApplyStage(ctx, options, func(tx *store.Tx) (changes []catalog.Change, err error) {
		err = d.transactions.join(ctx, tx, func(t *transaction) (err error) {
			changes, err = stage(t)
			if err != nil || !edit.DryRun {
				return err
			}
			return forecast(t, changes)
		})
		return changes, err
	})
}
