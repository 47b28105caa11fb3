package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"holdfast/backend/access/credential"
	"holdfast/backend/core/cluster"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/spec"
	"holdfast/backend/wire"
)

// Drivers calls controllers from this node.
type Drivers struct {
	Cluster *cluster.Cluster
	Secrets *credential.Service
	Types   spec.Types
	// FenceAgents is the folder of `serve --fence-agents-dir`, or "".
	FenceAgents string
}

// Call calls a controller by the context's deadline, without asking the leader.
// Only an observation and a self-fence may do that.
func (d *Drivers) Call(
	ctx context.Context, config *wire.ControllerConfig, plan string, call *engine.Call,
) engine.Result {
	controller, err := d.open(ctx, config, call.Binding.Capability, credential.Remembered)
	if err != nil {
		return engine.Result{Failure: err.Error(), Final: true}
	}
	return callDriver(ctx, controller, d.Types[config.Type], plan, call)
}

func callDriver(
	ctx context.Context, controller driver.Driver, its driver.Type, plan string, call *engine.Call,
) engine.Result {
	deadline, _ := ctx.Deadline()
	timeout := max(time.Until(deadline).Truncate(time.Millisecond), time.Millisecond)
	b := call.Binding
	answer, err := controller.Call(ctx, driver.Call{
		Capability: b.Capability, Action: call.Action, Resource: b.Resource, Params: b.Params, Role: b.Role,
		Plan: plan, Site: call.Site, Sites: call.Sites, Owner: call.Owner, Epoch: call.Epoch,
		DurationSeconds: call.OpenFor.Seconds(), TimeoutSeconds: timeout.Seconds(),
	})
	if err != nil {
		unanswered := errors.Is(err, driver.ErrUnanswered)
		return engine.Result{
			Answer:  driver.Answer{Epoch: answer.Epoch}, // a target that refuses an epoch may say which it holds
			Failure: err.Error(), Unanswered: unanswered,
			Final: !unanswered && (its.ActsAtOnce || errors.Is(err, driver.ErrUnreachable)),
		}
	}
	return engine.Result{Answer: answer, Final: its.ActsAtOnce}
}

// open returns a driver with the controller's credentials, or with a capability's own.
func (d *Drivers) open(
	ctx context.Context, config *wire.ControllerConfig, capability string, freshness credential.Freshness,
) (driver.Driver, error) {
	settings, err := d.Settings(ctx, config, capability, freshness)
	if err != nil {
		return nil, err
	}
	return d.Types[config.Type].Connect(settings)
}

// Settings returns what this node opens a controller with, if it may call that controller.
func (d *Drivers) Settings(
	ctx context.Context, config *wire.ControllerConfig, capability string, freshness credential.Freshness,
) (settings driver.Settings, _ error) {
	node, site := d.Cluster.Name(), d.Cluster.Site()
	controllerType, known := d.Types[config.Type]
	if !known {
		return settings, fmt.Errorf("node %s does not know the controller type %s", node, config.Type)
	}
	if !config.CallableBy(node, site) {
		return settings, fmt.Errorf("node %s is at site %s, which may not call controller %s", node, site, config.ID)
	}
	auth := cmp.Or(config.Capability(capability).Auth, config.Auth, &wire.ControllerAuthConfig{})
	method, _ := controllerType.AuthMethod(auth.Method)
	settings = driver.Settings{
		Controller: config.ID, Connection: config.Connection, AuthMethod: method.Name, Auth: auth.Config,
		Host: driver.Host{Site: site, ClusterPorts: d.Cluster.Ports(ctx), FenceAgents: d.FenceAgents},
	}
	if len(method.Secrets) > 0 {
		secrets, err := d.Secrets.Resolve(ctx, auth.CredentialsRef, method.SecretKeys(auth.Config), freshness)
		if err != nil {
			return settings, err
		}
		settings.Secrets = secrets
	}
	return controllerType.WithDefaults(settings), nil
}
