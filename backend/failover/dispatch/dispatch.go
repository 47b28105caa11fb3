// Package dispatch gets a call to a node that may make it, and makes it there.
//
// Only a node at a controller's site, or in its reach, calls the controller and reads its secret.
// The Dispatcher asks such a node, which may be its own. That node's Relay takes the request,
// and its Drivers make the call.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"holdfast/backend/core/cluster"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// relaySlack lets a node report that a call timed out before the asking node gives up on it.
const relaySlack = time.Second

// Dispatcher sends calls to the nodes that may make them.
type Dispatcher struct {
	Cluster *cluster.Cluster
	Cache   *state.Cache
	Types   spec.Types
}

// Call has a call's node make it.
// It uses the controller as it is configured now, so that correcting an address unblocks an operation.
func (d *Dispatcher) Call(ctx context.Context, plan string, call *engine.Call, left time.Duration) engine.Result {
	ctx, cancel := context.WithTimeout(ctx, left+relaySlack)
	defer cancel()
	request := callRequest{Plan: plan, Call: call, TimeLeft: left}
	if call.Action == engine.Inquire {
		return d.send(ctx, call.Node, request)
	}
	config, err := d.Callable(ctx, call.Binding.Controller)
	if err != nil {
		return engine.Result{Failure: err.Error()}
	}
	if call.Node == "" {
		return engine.Result{Failure: d.whyNoCaller(ctx, config)}
	}
	request.Controller = config
	if d.Types[config.Type].Spread {
		return d.spread(ctx, request)
	}
	return d.send(ctx, call.Node, request)
}

// Observe has a node observe one of a plan's bindings, outside the engine. A call that fails gives the state unknown.
func (d *Dispatcher) Observe(ctx context.Context, p *state.PlanState, b engine.Binding, node string) driver.Answer {
	call := &engine.Call{
		Node: node, Binding: b, Action: driver.Observe, Sites: p.PlanRow.Resolved.ServedBy(b),
		Site: cmp.Or(b.Site, p.Status.Owner), Owner: p.Status.Owner, Epoch: p.Status.Epoch,
	}
	return d.Call(ctx, p.PlanRow.ID, call, p.Plan.Fencing.VerifyTimeout).Observed(b.Role)
}

func (d *Dispatcher) send(ctx context.Context, node string, request callRequest) engine.Result {
	ctx, stop := d.Cluster.WhileReached(ctx, node)
	defer stop()
	result, err := cluster.Ask[engine.Result](ctx, d.Cluster, node, callMethod, request)
	if err != nil {
		lost := errors.Is(err, cluster.ErrNoAnswer) || node == d.Cluster.Name()
		return engine.Result{Failure: err.Error(), Lost: lost, NodeIsAway: !lost}
	}
	return result
}

// Callable returns a controller's configuration, or why it may not be called.
// A controller that was failing may be tried, unless it is no longer the thing that was registered.
func (d *Dispatcher) Callable(ctx context.Context, id string) (*wire.ControllerConfig, error) {
	controller, err := d.Cache.Controller(ctx, id)
	if err != nil {
		return nil, err
	}
	if controller == nil {
		return nil, fmt.Errorf("controller %s has been deleted", id)
	}
	if !controller.Config.IsEnabled() {
		return nil, fmt.Errorf("controller %s is disabled", id)
	}
	changed, err := d.Cache.ChangedManifests(ctx)
	if err != nil {
		return nil, err
	}
	if reason, failing := changed[id]; failing {
		return nil, fmt.Errorf("controller %s is failing: %s", id, reason)
	}
	return &controller.Config, nil
}

// callers lists the nodes that may call a controller.
func (d *Dispatcher) callers(ctx context.Context, config *wire.ControllerConfig) (nodes []cluster.Voter) {
	for _, voter := range d.Cluster.Voters(ctx) {
		if config.CallableBy(voter.Name, voter.Site) {
			nodes = append(nodes, voter)
		}
	}
	return nodes
}

// reachedCallers lists the nodes that may call a controller, and that answer this node.
func (d *Dispatcher) reachedCallers(ctx context.Context, config *wire.ControllerConfig) (nodes []cluster.Voter) {
	for _, voter := range d.callers(ctx, config) {
		if voter.Reached {
			nodes = append(nodes, voter)
		}
	}
	return nodes
}

func (d *Dispatcher) whyNoCaller(ctx context.Context, config *wire.ControllerConfig) string {
	wanted := "one"
	if nodes := config.Nodes(); len(nodes) > 0 {
		wanted = "node " + strings.Join(nodes, " or ")
	}
	wanted += " at site " + strings.Join(config.Sites(), " or ")
	if len(d.callers(ctx, config)) > 0 {
		return fmt.Sprintf("no node that may call controller %s answers; that takes %s", config.ID, wanted)
	}
	return fmt.Sprintf("no node may call controller %s: that takes %s, and node %s is at site %s",
		config.ID, wanted, d.Cluster.Name(), d.Cluster.Site())
}
