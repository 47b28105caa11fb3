package nftables

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"holdfast/backend/failover/driver"
)

type firewall struct{ spared []uint16 }

func open(settings driver.Settings) (driver.Driver, error) {
	return firewall{settings.Host.ClusterPorts}, nil
}

// findTable returns nil for one that is missing, or dormant and so of no effect.
func findTable(conn *nftables.Conn, name string) (*nftables.Table, error) {
	tables, err := conn.ListTablesOfFamily(nftables.TableFamilyINet)
	if errors.Is(err, fs.ErrPermission) {
		return nil, errors.New("this node may not use the firewall; give it CAP_NET_ADMIN")
	}
	// The library reads the flags in the host's byte order, and the kernel writes them in the network's.
	const dormant = unix.NFT_TABLE_F_DORMANT | unix.NFT_TABLE_F_DORMANT<<24
	if at := slices.IndexFunc(tables, func(t *nftables.Table) bool { return t.Name == name && t.Flags&dormant == 0 }); at >= 0 {
		return tables[at], nil
	}
	return nil, err
}

func verdictOf(rule *nftables.Rule) (expr.VerdictKind, bool) {
	for _, e := range rule.Exprs {
		if verdict, is := e.(*expr.Verdict); is {
			return verdict.Kind, true
		}
	}
	return 0, false
}

func (firewall) Validate(context.Context) (driver.Validation, error) {
	conn := &nftables.Conn{}
	table, err := findTable(conn, deadManTable)
	if err == nil && table == nil {
		return driver.Validation{Unfit: map[string]string{"dead-man": errNoDeadMan.Error()}}, nil
	}
	return driver.Validation{}, err
}

func (firewall) Resources(context.Context) (found []driver.Discovered, err error) {
	d, err := findDeadMan(&nftables.Conn{})
	if errors.Is(err, errNoDeadMan) {
		return nil, nil
	}
	for _, port := range d.guarded {
		found = append(found, driver.Discovered{ID: strconv.Itoa(int(port)), Name: "a port that the dead-man guards"})
	}
	return found, err
}

func (f firewall) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return driver.Answer{}, fmt.Errorf("cannot open the firewall: %w", err)
	}
	defer func() { _ = conn.CloseLasting() }()
	if call.Capability == "dead-man" {
		return callDeadMan(ctx, conn, call)
	}
	return f.blockOf(call).call(ctx, conn, call)
}

// commit sends all that is queued as one transaction, unless it is too late for that.
func commit(ctx context.Context, conn *nftables.Conn) error {
	if deadline, has := ctx.Deadline(); has && time.Now().After(deadline) { // the context of a process that was frozen may not know yet
		return context.DeadlineExceeded
	}
	return conn.Flush()
}
