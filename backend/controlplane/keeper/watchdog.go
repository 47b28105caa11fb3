package keeper

import (
	"context"
	"fmt"

	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/core/audit"
)

// runWatchdog removes, if the watchdog is on, the containers that claim to be a Controller and are not this one.
func (k *Keeper) runWatchdog(ctx context.Context, p *pass) error {
	agent, err := k.config.Agent(ctx)
	if err != nil || !agent.Watchdog {
		return err
	}
	claimants, err := k.config.Engine.Find(ctx, deployment.ControllerLabels())
	if err != nil {
		return err
	}
	for _, c := range claimants {
		if p.id.Owns(c) {
			continue
		}
		// A container that will not go must not keep the node from looking after its own.
		if err := Discard(ctx, k.config.Engine, []docker.Container{c}); err != nil {
			p.logger.Warn("the watchdog could not remove a container", "container", c.Name, "error", err)
			continue
		}
		k.config.Trail.Spool(ctx, audit.Done, audit.Event{
			Action: "remove", Object: "Container " + c.Name,
			Detail: fmt.Sprintf("The watchdog removed it: it ran %s, and claimed to be the Controller.", c.Image),
		})
	}
	return nil
}
