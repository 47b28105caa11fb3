package nftables

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"holdfast/backend/failover/driver"
)

// firewall is the driver.
type firewall struct {
	keeper *Keeper
	spared []uint16
	// nodeLoads lets a dead-man be armed before its table is there.
	nodeLoads bool
}

func (k *Keeper) open(settings driver.Settings) (driver.Driver, error) {
	nodeLoads := settings.Connection[NodeLoads.Name] == "true"
	return firewall{keeper: k, spared: settings.Host.ClusterPorts, nodeLoads: nodeLoads}, nil
}

func (f firewall) Validate(ctx context.Context) (found driver.Validation, _ error) {
	conn := &nftables.Conn{}
	table, err := findTable(conn, deadManTable.Name)
	if err != nil {
		return found, err
	}
	if table == nil && !f.nodeLoads {
		found.Unfit = map[string]string{deadManCapability: errNoDeadMan.Error()}
	}
	left, err := f.keeper.leftovers(ctx, conn)
	for _, name := range left {
		found.Warnings = append(found.Warnings, fmt.Sprintf("the table %s drops traffic, and no plan binds it any more; "+
			"once that is safe, run `nft delete table inet %[1]s` on that host", name))
	}
	return found, err
}

func (firewall) Resources(context.Context) (found []driver.Discovered, _ error) {
	guarded, err := guardedPorts(&nftables.Conn{})
	if errors.Is(err, errNoDeadMan) {
		return nil, nil
	}
	for _, port := range guarded {
		found = append(found, driver.Discovered{ID: strconv.Itoa(int(port)), Name: "a port that the dead-man guards"})
	}
	return found, err
}

func (f firewall) Call(ctx context.Context, call driver.Call) (answer driver.Answer, err error) {
	err = f.keeper.withFirewall(func(conn *nftables.Conn) error {
		if f.nodeLoads && call.Action == driver.Arm {
			if err := f.keeper.guardOpen(ctx, conn, call); err != nil {
				return err
			}
		}
		if call.Capability == deadManCapability {
			answer, err = f.keeper.callDeadMan(ctx, conn, call)
		} else {
			answer, err = f.keeper.callBlock(ctx, conn, blockOf(call, f.spared), call)
		}
		return err
	})
	return answer, err
}

// hooks are the chains of each of Holdfast's tables: one before connection tracking, and one after everything else.
var hooks = []nftables.Chain{{
	Name: "in", Type: nftables.ChainTypeFilter,
	Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityRaw,
}, {
	Name: "out", Type: nftables.ChainTypeFilter,
	Hooknum: nftables.ChainHookPostrouting, Priority: nftables.ChainPriorityRef(300),
}}

// findTable returns nil for one that is missing, or dormant and so of no effect.
func findTable(conn *nftables.Conn, name string) (*nftables.Table, error) {
	tables, err := conn.ListTablesOfFamily(nftables.TableFamilyINet)
	if errors.Is(err, fs.ErrPermission) {
		return nil, errors.New("this node may not use the firewall; give it CAP_NET_ADMIN")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the firewall: %w", err)
	}
	// The library reads the flags in the host's byte order, and the kernel writes them in the network's.
	const dormant = unix.NFT_TABLE_F_DORMANT | unix.NFT_TABLE_F_DORMANT<<24
	for _, table := range tables {
		if table.Name == name && table.Flags&dormant == 0 {
			return table, nil
		}
	}
	return nil, nil
}

// hookedRules returns a chain's rules. It returns none if the chain is missing, or is not hooked in where it should be.
func hookedRules(conn *nftables.Conn, table *nftables.Table, wanted nftables.Chain) []*nftables.Rule {
	chain, err := conn.ListChain(table, wanted.Name)
	if err != nil || chain.Hooknum == nil || *chain.Hooknum != *wanted.Hooknum {
		return nil
	}
	rules, err := conn.GetRules(table, chain)
	if err != nil {
		return nil
	}
	return rules
}

func drops(rule []expr.Any) bool {
	for _, e := range rule {
		if verdict, is := e.(*expr.Verdict); is {
			return verdict.Kind == expr.VerdictDrop
		}
	}
	return false
}

// commit sends all that is queued as one transaction, unless it is too late for that.
func commit(ctx context.Context, conn *nftables.Conn) error {
	// Not ctx.Err: the context of a process that was frozen may not know yet.
	deadline, has := ctx.Deadline()
	if has && time.Now().After(deadline) {
		return context.DeadlineExceeded
	}
	return conn.Flush()
}
