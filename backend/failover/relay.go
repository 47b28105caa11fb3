package failover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/backend/access/credential"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// Only a node at a controller's site, or in its reach, calls it and reads its secret. The leader asks such a node, which may be itself.

// relaySlack lets a node's word that a call timed out arrive before the leader gives up on that node.
const relaySlack = time.Second

// errand is a call as the leader hands it over.
type errand struct {
	Plan       string
	Call       *engine.Call
	Left       time.Duration
	Controller *ControllerConfig
}

// dispatch has a call's node make it. It uses the controller as it is configured now, so that mending an address unblocks an operation.
func (s *Service) dispatch(ctx context.Context, plan string, call *engine.Call, left time.Duration) engine.Result {
	ctx, cancel := context.WithTimeout(ctx, left+relaySlack)
	defer cancel()
	asked := errand{Plan: plan, Call: call, Left: left}
	if call.Action != engine.Inquire {
		var err error
		if asked.Controller, err = s.callable(ctx, call.Binding.Controller); err != nil {
			return engine.Result{Failure: err.Error()}
		} else if call.Node == "" {
			return engine.Result{Failure: s.whyNoCaller(ctx, asked.Controller)}
		} else if s.types[asked.Controller.Type].Spread {
			return s.spread(ctx, asked)
		}
	}
	return s.sendErrand(ctx, call.Node, asked)
}

func (s *Service) sendErrand(ctx context.Context, node string, asked errand) engine.Result {
	ctx, stop := s.cluster.WhileReached(ctx, node)
	defer stop()
	result, err := cluster.Ask[engine.Result](ctx, s.cluster, node, "call-controller", asked)
	if err != nil {
		return engine.Result{Failure: err.Error(), Lost: errors.Is(err, cluster.ErrNoAnswer) || node == s.cluster.Name()}
	}
	return result
}

// callable lets a controller that was failing be tried, unless it is no longer the thing that was registered.
func (s *Service) callable(ctx context.Context, id string) (*ControllerConfig, error) {
	controller, errController := s.controllers.Get(ctx, id)
	changed, errFailures := s.changedManifests.Get(ctx)
	reason, failing := changed[id]
	switch err := errors.Join(errController, errFailures); {
	case err != nil:
		return nil, err
	case controller == nil:
		return nil, fmt.Errorf("controller %s has been deleted", id)
	case !controller.Config.enabled():
		return nil, fmt.Errorf("controller %s is disabled", id)
	case failing:
		return nil, fmt.Errorf("controller %s is failing: %s", id, reason)
	}
	return &controller.Config, nil
}

// readChangedManifests gives, by id, why controllers that no longer offer what was registered are failing.
func readChangedManifests(r store.Reader) (map[string]string, error) {
	failures, err := store.Select[failureRow](r, nil)
	reasons := map[string]string{}
	for _, failure := range failures {
		if failure.ManifestChanged {
			reasons[failure.ID] = failure.Reason
		}
	}
	return reasons, err
}

// callersOf lists the nodes that may call a controller, and answer this one.
func (s *Service) callersOf(ctx context.Context, config *ControllerConfig) (nodes []string) {
	for _, voter := range s.cluster.Voters(ctx) {
		if voter.Reached && config.callableBy(voter.Name, voter.Site) {
			nodes = append(nodes, voter.Name)
		}
	}
	return nodes
}

func (s *Service) whyNoCaller(ctx context.Context, config *ControllerConfig) string {
	wanted := "one"
	if nodes := config.nodes(); len(nodes) > 0 {
		wanted = "node " + strings.Join(nodes, " or ")
	}
	wanted += " at site " + strings.Join(config.sites(), " or ")
	if slices.ContainsFunc(s.cluster.Voters(ctx), func(voter cluster.Voter) bool { return config.callableBy(voter.Name, voter.Site) }) {
		return fmt.Sprintf("no node that may call controller %s answers; that takes %s", config.ID, wanted)
	}
	return fmt.Sprintf("no node may call controller %s: that takes %s, and node %s is at site %s", config.ID, wanted, s.cluster.Name(), s.cluster.Site())
}

// relay makes a call for the leader. An action is opened in the ledger, then confirmed, and only then sent.
func (s *Service) relay(ctx context.Context, leader string, asked errand) (engine.Result, error) {
	call := asked.Call
	if call.Action != driver.Observe {
		ctx = context.WithoutCancel(ctx) // to break an action off would only leave its outcome in doubt
	}
	ctx, cancel := context.WithTimeout(ctx, asked.Left)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	if call.Action == driver.Observe {
		return s.callHere(ctx, asked, nil), nil
	}
	s.ledgerLock.Lock()
	defer s.ledgerLock.Unlock()
	if call.Action == engine.Inquire {
		return s.ledger.Inquire(s.now(), asked.Plan, call.Intent), nil
	} else if !s.ledger.Open(s.now(), asked.Plan, call.Intent) {
		return engine.Result{Withdrawn: true}, nil
	}
	result := func() engine.Result {
		s.ledgerLock.Unlock()
		defer s.ledgerLock.Lock()
		return s.callHere(ctx, asked, func() bool {
			confirmed, _ := cluster.Ask[bool](ctx, s.cluster, leader, "confirm-call", confirmation{asked.Plan, call.ID})
			return confirmed
		})
	}()
	return s.ledger.Close(s.now(), asked.Plan, call.Intent, result), nil
}

// callHere calls a controller from this node, by the context's deadline. With confirm, it does so only if that agrees at the last moment.
func (s *Service) callHere(ctx context.Context, asked errand, confirm func() bool) engine.Result {
	call, b := asked.Call, asked.Call.Binding
	controller, err := s.open(ctx, asked.Controller, b.Capability, credential.Remembered)
	if err != nil {
		return engine.Result{Failure: err.Error()}
	}
	deadline, _ := ctx.Deadline()
	if confirm != nil && (!confirm() || time.Until(deadline) <= 0) {
		return engine.Result{Withdrawn: true}
	}
	request := driver.Call{
		Capability: b.Capability, Action: call.Action, Resource: b.Resource, Params: b.Params, Role: b.Role,
		Plan: asked.Plan, Site: call.Site, Owner: call.Owner, Epoch: call.Epoch, DurationSeconds: call.OpenFor.Seconds(),
		TimeoutSeconds: max(time.Until(deadline).Truncate(time.Millisecond), time.Millisecond).Seconds(),
	}
	answer, err := controller.Call(ctx, request)
	if err != nil {
		return engine.Result{Failure: err.Error(), Unanswered: errors.Is(err, driver.ErrUnanswered)}
	}
	return engine.Result{Answer: answer}
}

// open returns a driver with the controller's credentials, or with a capability's own.
func (s *Service) open(ctx context.Context, config *ControllerConfig, capability string, freshness credential.Freshness) (driver.Driver, error) {
	controllerType, known := s.types[config.Type]
	switch site := s.cluster.Site(); {
	case !known:
		return nil, fmt.Errorf("node %s does not know the controller type %s", s.cluster.Name(), config.Type)
	case !config.callableBy(s.cluster.Name(), site):
		return nil, fmt.Errorf("node %s is at site %s, which may not call controller %s", s.cluster.Name(), site, config.ID)
	}
	auth := cmp.Or(config.capability(capability).Auth, config.Auth, &AuthConfig{})
	method, _ := controllerType.AuthMethod(auth.Method)
	settings := driver.Settings{Connection: config.Connection, AuthMethod: method.Name, Auth: auth.Config}
	settings.Host = driver.Host{Site: s.cluster.Site(), ClusterPorts: s.cluster.Ports(ctx), FenceAgents: s.config.FenceAgents}
	var err error
	if len(method.Secrets) > 0 {
		if settings.Secrets, err = s.config.Secrets.Resolve(ctx, auth.CredentialsRef, method.Secrets, freshness); err != nil {
			return nil, err
		}
	}
	return controllerType.Connect(settings)
}
