package failover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"holdfast/backend/credential"
	"holdfast/backend/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/store"
)

// call makes one of the engine's calls, and returns what to tell the machine.
func (s *Service) call(ctx context.Context, r *run, call *engine.Call) func(*engine.Machine) {
	deadline := s.born.Add(call.Deadline)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if call.Action != driver.Observe && !s.stillWanted(ctx, r, call) {
		return func(m *engine.Machine) { m.Withdraw(call) }
	}
	var result engine.Result
	controller, err := s.openForCall(ctx, call.Binding.Controller)
	if err == nil {
		defer controller.Close()
		result.Answer, err = controller.Call(ctx, driver.Call{
			Capability: call.Binding.Capability, Action: call.Action, Resource: call.Binding.Resource, Params: call.Binding.Params,
			Plan: r.plan, Site: call.Site, Epoch: call.Epoch,
			TimeoutSeconds: max(time.Until(deadline).Truncate(time.Millisecond), time.Millisecond).Seconds(),
		})
	}
	if err != nil {
		result = engine.Result{Failure: err.Error(), Unanswered: errors.Is(err, driver.ErrUnanswered)}
	}
	now := s.now()
	return func(m *engine.Machine) { m.Answer(now, call, result) }
}

// stillWanted confirms, just before an action, that this node leads and that nothing has overtaken the decision.
func (s *Service) stillWanted(ctx context.Context, r *run, call *engine.Call) bool {
	if term, err := s.cluster.ConfirmLeader(ctx); err != nil || term != r.term {
		return false
	}
	_, status, err := readPlan(s.store.Reader(ctx), r.plan)
	return err == nil && status.Status.Epoch == call.Epoch && status.Status.Operations == call.Operations
}

// openForCall opens a controller as it is configured now, so that mending its address unblocks an operation.
// A controller that was failing is still tried, unless it is no longer the thing that was registered.
func (s *Service) openForCall(ctx context.Context, id string) (driver.Driver, error) {
	controller, errController := store.Get[controllerRow](s.store.Reader(ctx), id)
	failure, errFailure := store.Get[failureRow](s.store.Reader(ctx), id)
	switch err := errors.Join(errController, errFailure); {
	case err != nil:
		return nil, err
	case controller == nil:
		return nil, fmt.Errorf("controller %s has been deleted", id)
	case failure != nil && failure.ManifestChanged:
		return nil, fmt.Errorf("controller %s is failing: %s", id, failure.Reason)
	}
	return s.open(ctx, &controller.Config, credential.Remembered)
}
