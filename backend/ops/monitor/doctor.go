package monitor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/failover/driver"
	"holdfast/backend/wire"
)

// The results of a check are those of `controller check`.
const (
	Passed = driver.Passed
	Warned = driver.Warned
	Failed = driver.Failed
)

// findings collects those of one check.
type findings []wire.CheckupFinding

func (f *findings) pass(format string, args ...any) { f.add(Passed, "", format, args...) }

func (f *findings) add(result, remedy, format string, args ...any) {
	*f = append(*f, wire.CheckupFinding{Result: result, Detail: fmt.Sprintf(format, args...), Remedy: remedy})
}

// patience bounds the checks, which run side by side.
const patience = time.Minute

// Doctor checks this node. It has every controller observed, so it takes an operator.
func (m *Monitor) Doctor(ctx context.Context) (*wire.Checkup, error) {
	if err := identity.Require(ctx, identity.Operator, "run the doctor"); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	checks := []struct {
		name string
		run  func(context.Context, *findings) error
	}{
		{"engine", m.checkEngine},
		{"disk", m.checkDisk},
		{"clock", m.checkClock},
		{"certificates", m.checkCertificates},
		{"quorum", m.checkQuorum},
		{"state", m.checkState},
		{"keys", m.checkKeys},
		{"controllers", m.checkControllers},
		{"backup", m.checkBackup},
		{"people", m.checkPeople},
	}
	found := make([]findings, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() {
			if err := check.run(ctx, &found[i]); err != nil {
				m.Logger.Error("a check of the doctor's failed", "check", check.name, "error", err)
				found[i].add(Failed, "Read the node's log.", "It could not be checked: %s.", fault.Public(err).Message)
			}
			for j := range found[i] {
				found[i][j].Check = check.name
			}
		})
	}
	running.Wait()
	return &wire.Checkup{Node: m.Cluster.Name(), Findings: slices.Concat(found...)}, nil
}
