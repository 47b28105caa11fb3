package dispatch

import (
	"context"
	"errors"

	"holdfast/backend/access/credential"
	"holdfast/backend/base/fault"
	"holdfast/backend/core/cluster"
	"holdfast/backend/failover/driver"
	"holdfast/backend/wire"
)

// Discover asks a controller what bindings can name, through the first node that gets an answer.
func (d *Dispatcher) Discover(ctx context.Context, config *wire.ControllerConfig) ([]*driver.Discovered, error) {
	var failure error = fault.New(fault.Unavailable, "%s", d.whyNoCaller(ctx, config))
	for _, node := range d.reachedCallers(ctx, config) {
		found, err := cluster.Ask[[]*driver.Discovered](ctx, d.Cluster, node.Name, discoverMethod, config)
		if err == nil {
			return append([]*driver.Discovered{}, found...), nil
		}
		failure = err
		if errors.Is(err, cluster.ErrNoAnswer) {
			failure = fault.New(fault.Unavailable, "%v", err)
		}
	}
	return nil, failure
}

func (d *Drivers) serveDiscovery(
	ctx context.Context, _ string, config *wire.ControllerConfig,
) ([]driver.Discovered, error) {
	ctx, cancel := context.WithTimeout(ctx, validationTimeout)
	defer cancel()
	controller, err := d.open(ctx, config, "", credential.Remembered)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "controller %s: %v", config.ID, err)
	}
	found, err := controller.Resources(ctx)
	if errors.Is(err, driver.ErrNoDiscovery) {
		return nil, fault.New(fault.Refused, "controller %s: %v", config.ID, err)
	}
	if err != nil {
		return nil, fault.New(fault.Unavailable, "controller %s: %v", config.ID, err)
	}
	return found, nil
}
