// Package controlplane lets a plan protect the ioFog Controller that a node runs.
package controlplane

import (
	"context"
	"slices"

	"holdfast/backend/failover/driver"
)

// Name is the type's.
const Name = "controlplane"

// Local is the node's own ControlPlane. It starts only with a lease, and while it has no mark.
type Local interface {
	// Mark sets or clears a lasting reason not to run. Once one is set, no container is left.
	Mark(ctx context.Context, mark string, set bool) error
	// Look waits for any start that is under way.
	Look(ctx context.Context) (running, answers bool, marks []string, err error)
	// Bounce replaces the container.
	Bounce(ctx context.Context) error
}

func offer(id string, role driver.Role, class driver.Class, help string) driver.Offer {
	capability := driver.Capability{ID: id, Roles: []driver.Role{role}, Class: class}
	return driver.Offer{Capability: capability, Help: help}
}

// Type returns the controller type "controlplane".
func Type(local Local) driver.Type {
	return driver.Type{
		Name: Name, Help: "A node's ControlPlane. Once a plan uses this, each of its starts needs a lease.",
		Connection:  []driver.Field{driver.Node.Needed()},
		AuthMethods: []driver.AuthMethod{driver.NoAuth},
		Offers: []driver.Offer{
			offer("role", driver.RoleSwitchover, "", "Starts the container, or removes it. A standby has none."),
			offer("stop", driver.RoleFence, driver.Compute, "Removes the container, and keeps it from starting. "+
				"Its node must answer, so a site also needs a fence that another can call."),
			offer("health", driver.RoleHealth, "", "Healthy while the Controller's API answers."),
			offer("restart", driver.RoleRecovery, "", "Replaces the container."),
		},
		Locate: func(connection map[string]string, _ driver.Call) []driver.Location {
			return []driver.Location{{Family: Name, Node: connection[driver.Node.Name]}}
		},
		ActsAtOnce: true,
		Open:       func(driver.Settings) (driver.Driver, error) { return plane{local}, nil },
	}
}

type plane struct{ Local }

func (p plane) Validate(ctx context.Context) (driver.Validation, error) {
	_, _, _, err := p.Look(ctx)
	return driver.Validation{}, err
}

func (plane) Resources(context.Context) ([]driver.Discovered, error) {
	return nil, driver.ErrNoDiscovery
}

const fenced, demoted = "fenced", "demoted"

func (p plane) Call(ctx context.Context, call driver.Call) (answer driver.Answer, err error) {
	switch call.Action {
	case driver.Observe:
		return p.observe(ctx, call)
	case driver.Fence, driver.Unfence:
		err = p.Mark(ctx, fenced, call.Action == driver.Fence)
	case driver.Promote, driver.Demote, driver.Rejoin:
		err = p.Mark(ctx, demoted, call.Action != driver.Promote)
	case driver.Recover:
		err = p.Bounce(ctx)
	default:
		err = driver.Unsupported(call)
	}
	return answer, err
}

func (p plane) observe(ctx context.Context, call driver.Call) (driver.Answer, error) {
	running, answers, marks, err := p.Look(ctx)
	switch {
	case err != nil:
		return driver.Answer{}, err
	case call.Capability == "health":
		return driver.Either(answers, driver.Healthy, driver.Unhealthy, ""), nil
	case call.Capability == "stop":
		return driver.Either(!running && slices.Contains(marks, fenced), driver.Fenced, driver.Unfenced, ""), nil
	case running:
		return driver.Answer{State: driver.Active}, nil
	}
	// The owner may start at any moment, unless it is demoted. No other site gets a lease.
	cannotStart := slices.Contains(marks, demoted) || call.Site != call.Owner
	return driver.Either(cannotStart, driver.Standby, driver.Stopped, "there is no container"), nil
}
