package failover

import (
	"context"
	"errors"

	"holdfast/backend/access/credential"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/cluster"
	"holdfast/backend/failover/driver"
)

// Resources asks a controller what bindings can name.
func (s *Service) Resources(ctx context.Context, id string) (found []*driver.Discovered, err error) {
	if err := identity.Require(ctx, identity.Operator, "list a controller's resources"); err != nil {
		return nil, err
	}
	if _, err := s.Controller(ctx, id); err != nil {
		return nil, err
	}
	config, err := s.callable(ctx, id)
	if err != nil {
		return nil, fault.New(fault.Refused, "%v", err)
	}
	err = fault.New(fault.Unavailable, "%s", s.whyNoCaller(ctx, config))
	for _, node := range s.callersOf(ctx, config) {
		if found, err = cluster.Ask[[]*driver.Discovered](ctx, s.cluster, node, "list-resources", config); err == nil {
			return append([]*driver.Discovered{}, found...), nil
		} else if errors.Is(err, cluster.ErrNoAnswer) {
			err = fault.New(fault.Unavailable, "%v", err)
		}
	}
	return nil, err
}

func (s *Service) discoverHere(ctx context.Context, _ string, config *ControllerConfig) (found []driver.Discovered, err error) {
	ctx, cancel := context.WithTimeout(ctx, validationTimeout)
	defer cancel()
	controller, err := s.open(ctx, config, "", credential.Remembered)
	if err == nil {
		found, err = controller.Resources(ctx)
	}
	switch {
	case errors.Is(err, driver.ErrNoDiscovery):
		return nil, fault.New(fault.Refused, "controller %s: %v", config.ID, err)
	case err != nil:
		return nil, fault.New(fault.Unavailable, "controller %s: %v", config.ID, err)
	}
	return found, nil
}
