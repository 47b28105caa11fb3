package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"holdfast/backend/access/credential"
	"holdfast/backend/core/cluster"
	"holdfast/backend/failover/driver"
	"holdfast/backend/wire"
)

const validationTimeout = 10 * time.Second

// Validations is what several nodes have found of one controller.
type Validations []Validation

// Manifest returns the first manifest that a node was served, or nil.
func (all Validations) Manifest() (served *driver.Manifest) {
	for _, found := range all {
		served = cmp.Or(served, found.Manifest)
	}
	return served
}

// Failures lists why nodes got no answer.
func (all Validations) Failures() (failures []string) {
	for _, found := range all {
		if found.Failure != "" {
			failures = append(failures, found.Failure)
		}
	}
	return failures
}

// Validate has each reachable node that may call a controller check that it answers.
func (d *Dispatcher) Validate(ctx context.Context, config *wire.ControllerConfig) Validations {
	ctx, cancel := context.WithTimeout(ctx, validationTimeout+relaySlack)
	defer cancel()
	nodes := d.reachedCallers(ctx, config)
	if len(nodes) == 0 {
		return Validations{{Failure: d.whyNoCaller(ctx, config)}}
	}
	severalNodes := len(d.Cluster.Voters(ctx)) > 1
	return askEach(nodes, func(node string) Validation {
		found, err := cluster.Ask[Validation](ctx, d.Cluster, node, validateMethod, config)
		if err != nil {
			return Validation{Failure: err.Error()}
		}
		if found.Failure != "" && severalNodes {
			found.Failure = "from node " + node + ": " + found.Failure
		}
		return found
	})
}

func (d *Drivers) serveValidation(ctx context.Context, _ string, config *wire.ControllerConfig) (Validation, error) {
	ctx, cancel := context.WithTimeout(ctx, validationTimeout)
	defer cancel()
	return d.validate(ctx, config), nil
}

// validate also reads each capability's own secret.
func (d *Drivers) validate(ctx context.Context, config *wire.ControllerConfig) Validation {
	for _, capability := range config.Capabilities {
		if capability.Auth == nil {
			continue
		}
		if _, err := d.open(ctx, config, capability.ID, credential.Fresh); err != nil {
			return Validation{Failure: fmt.Sprintf("capability %s: %v", capability.ID, err)}
		}
	}
	controller, err := d.open(ctx, config, "", credential.Fresh)
	if err != nil {
		return Validation{Failure: err.Error()}
	}
	found, err := controller.Validate(ctx)
	if err != nil {
		return Validation{Failure: err.Error()}
	}
	served := cmp.Or(found.Manifest, d.Types[config.Type].Manifest())
	return Validation{Manifest: served, Warnings: found.Warnings, Unfit: found.Unfit}
}
