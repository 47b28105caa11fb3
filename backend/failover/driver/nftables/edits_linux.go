package nftables

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/nftables"

	"holdfast/backend/failover/driver"
)

// A table is named after its addresses and ports, so an edit of either makes its binding mean another table.
// The keeper then moves what it holds: the new table comes before the old one goes.

func holderOf(binding driver.Bound) string {
	return strings.Join([]string{binding.Plan, binding.Site, binding.ID, binding.Capability}, " ")
}

// followEdits notes which bindings each block stands for, and replaces a block whose bindings have been edited.
// One whose binding is gone stays, as only an operator can know that it is safe to lift.
func (k *Keeper) followEdits(ctx context.Context, conn *nftables.Conn) (all error) {
	if len(k.journal.blocks) == 0 {
		return nil
	}
	bindings, err := k.config.Bindings(ctx)
	if err != nil {
		return err
	}
	for _, held := range slices.Collect(maps.Values(k.journal.blocks)) {
		all = errors.Join(all, k.followEdit(ctx, conn, held, bindings))
	}
	return all
}

func (k *Keeper) followEdit(ctx context.Context, conn *nftables.Conn, held block, bindings []driver.Bound) error {
	var holders []string
	for _, binding := range bindings {
		if blockOf(binding.Call, nil).name() == held.name() {
			holders = append(holders, holderOf(binding))
		}
	}
	slices.Sort(holders)
	holders = slices.Compact(holders)
	replaced := false
	for _, binding := range bindings {
		holder := holderOf(binding)
		if !slices.Contains(held.Holders, holder) || slices.Contains(holders, holder) {
			continue
		}
		successor := blockOf(binding.Call, k.config.ClusterPorts(ctx))
		if err := k.setBlock(ctx, conn, successor); err != nil {
			return fmt.Errorf("cannot follow the edit of %s: %w", binding.ID, err)
		}
		successor.Holders = append(k.journal.blocks[successor.name()].Holders, holder)
		k.journal.putBlock(successor)
		k.config.Logger.Info("a "+held.Capability+" has followed its edit", "binding", binding.ID, "table", successor.name())
		replaced = true
	}
	if replaced && len(holders) == 0 {
		return k.liftBlock(ctx, conn, held)
	}
	if !slices.Equal(holders, held.Holders) {
		held.Holders = holders
		k.journal.putBlock(held)
	}
	return nil
}

// leftovers names the tables of fences and shields that no plan binds.
func (k *Keeper) leftovers(ctx context.Context, conn *nftables.Conn) (names []string, _ error) {
	tables, errTables := conn.ListTablesOfFamily(nftables.TableFamilyINet)
	bindings, errBindings := k.config.Bindings(ctx)
	if err := errors.Join(errTables, errBindings); err != nil {
		return nil, err
	}
	for _, table := range tables {
		isBlock := strings.HasPrefix(table.Name, "holdfast-"+fenceCapability) ||
			strings.HasPrefix(table.Name, "holdfast-"+shieldCapability)
		binds := func(binding driver.Bound) bool { return blockOf(binding.Call, nil).name() == table.Name }
		if isBlock && !slices.ContainsFunc(bindings, binds) {
			names = append(names, table.Name)
		}
	}
	return names, nil
}
