package dispatch

import (
	"context"
	"slices"
	"time"

	"holdfast/backend/access/credential"
	"holdfast/backend/base/fault"
	"holdfast/backend/core/cluster"
	"holdfast/backend/failover/driver"
	"holdfast/backend/wire"
)

const inspectionTimeout = 50 * time.Second

// Inspect runs the read-only part of the conformance suite on a controller, from every node that may call it.
func (d *Dispatcher) Inspect(
	ctx context.Context, config *wire.ControllerConfig, probes []driver.Call,
) ([]*wire.ControllerFinding, error) {
	ctx, cancel := context.WithTimeout(ctx, inspectionTimeout+relaySlack)
	defer cancel()
	nodes := d.callers(ctx, config)
	if len(nodes) == 0 {
		return nil, fault.New(fault.Unavailable, "%s", d.whyNoCaller(ctx, config))
	}
	request := inspection{Controller: config, Probes: probes}
	byNode := askEach(nodes, func(node string) (all []*wire.ControllerFinding) {
		findings, err := cluster.Ask[[]driver.Finding](ctx, d.Cluster, node, inspectMethod, request)
		if err != nil {
			findings = noAnswer(err)
		}
		for _, finding := range findings {
			all = append(all, &wire.ControllerFinding{Node: node, Finding: finding})
		}
		return all
	})
	return slices.Concat(byNode...), nil
}

func noAnswer(cause error) []driver.Finding {
	return []driver.Finding{{Check: "answers", Result: driver.Failed, Detail: cause.Error()}}
}

func (d *Drivers) serveInspection(ctx context.Context, _ string, request inspection) ([]driver.Finding, error) {
	ctx, cancel := context.WithTimeout(ctx, inspectionTimeout)
	defer cancel()
	controller, err := d.open(ctx, request.Controller, "", credential.Fresh)
	if err != nil {
		return noAnswer(err), nil
	}
	return driver.Inspect(ctx, perCapability{controller, d, request.Controller}, request.Probes), nil
}

// perCapability makes each call with that capability's own credentials.
type perCapability struct {
	driver.Driver
	drivers *Drivers
	config  *wire.ControllerConfig
}

func (p perCapability) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	controller, err := p.drivers.open(ctx, p.config, call.Capability, credential.Remembered)
	if err != nil {
		return driver.Answer{}, err
	}
	return controller.Call(ctx, call)
}
