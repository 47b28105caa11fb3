package controlplane

import (
	"context"
	"fmt"

	"holdfast/backend/controlplane/engine"
	"holdfast/backend/core/audit"
)

// guard is the watchdog. If it is on, it removes the containers that claim to be a Controller and are not this one.
func (p *pass) guard(ctx context.Context) error {
	agent, err := p.config.Agent(ctx)
	if err != nil || !agent.Watchdog {
		return err
	}
	claimants, err := p.engine.Find(ctx, controllerLabels())
	if err != nil {
		return err
	}
	for _, c := range claimants {
		if p.id.owns(c) {
			continue
		}
		// A container that will not go must not keep the node from looking after its own.
		if err := p.discard(ctx, []engine.Container{c}); err != nil {
			p.config.Logger.Warn("the watchdog could not remove a container", "container", c.Name, "error", err)
			continue
		}
		p.config.Trail.Spool(ctx, audit.Done, audit.Event{
			Action: "remove", Object: "Container " + c.Name, Detail: fmt.Sprintf("The watchdog removed it: it ran %s, and claimed to be the Controller.", c.Image),
		})
	}
	return nil
}
