package dispatch

import (
	"context"
	"sync"
	"time"

	"holdfast/backend/access/credential"
	"holdfast/backend/core/cluster"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
)

// Relay makes the calls that a Dispatcher asks of this node, and keeps the ledger of those that may still take effect.
type Relay struct {
	cluster *cluster.Cluster
	drivers *Drivers
	clock   Clock

	// mu guards the ledger. It is never held across I/O.
	mu     sync.Mutex
	ledger engine.Ledger

	// life ends at Close, and with it every call to a controller.
	life context.Context
	end  context.CancelFunc
}

// Serve lets all nodes ask this one to call controllers.
func Serve(members *cluster.Cluster, drivers *Drivers, clock Clock) *Relay {
	r := &Relay{cluster: members, drivers: drivers, clock: clock}
	r.life, r.end = context.WithCancel(context.Background())
	cluster.Handle(members, callMethod, r.serveCall)
	cluster.Handle(members, validateMethod, drivers.serveValidation)
	cluster.Handle(members, discoverMethod, drivers.serveDiscovery)
	cluster.Handle(members, inspectMethod, drivers.serveInspection)
	return r
}

// Close ends the calls that are under way.
func (r *Relay) Close() { r.end() }

// serveCall makes a call for the leader. An action is opened in the ledger, then confirmed, and only then sent.
func (r *Relay) serveCall(ctx context.Context, leader string, request callRequest) (engine.Result, error) {
	call := request.Call
	if call.Action == engine.Inquire {
		return r.inquire(request), nil
	}
	if call.Action != driver.Observe {
		ctx = context.WithoutCancel(ctx) // to break an action off would only leave its outcome in doubt
	}
	ctx, cancel := context.WithTimeout(ctx, request.TimeLeft)
	defer cancel()
	stopWatching := context.AfterFunc(r.life, cancel)
	defer stopWatching()

	if call.Action == driver.Observe {
		return r.drivers.Call(ctx, request.Controller, request.Plan, call), nil
	}
	if !r.openInLedger(request) {
		return engine.Result{Withdrawn: true}, nil
	}
	result := r.callIfConfirmed(ctx, leader, request)
	return r.closeInLedger(request, result), nil
}

// callIfConfirmed asks the leader at the last moment, after the secret has been read, whether the call is still wanted.
func (r *Relay) callIfConfirmed(ctx context.Context, leader string, request callRequest) engine.Result {
	call := request.Call
	controller, err := r.drivers.open(ctx, request.Controller, call.Binding.Capability, credential.Remembered)
	if err != nil {
		return engine.Result{Failure: err.Error(), Final: true}
	}
	question := Confirmation{Plan: request.Plan, Call: call.ID}
	confirmed, err := cluster.Ask[bool](ctx, r.cluster, leader, ConfirmMethod, question)
	deadline, _ := ctx.Deadline()
	if err != nil || !confirmed || time.Until(deadline) <= 0 {
		return engine.Result{Withdrawn: true}
	}
	return callDriver(ctx, controller, r.drivers.Types[request.Controller.Type], request.Plan, call)
}

func (r *Relay) inquire(request callRequest) engine.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ledger.Inquire(r.clock.Now(), request.Plan, request.Call.Intent)
}

func (r *Relay) openInLedger(request callRequest) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ledger.Open(r.clock.Now(), request.Plan, request.Call.Intent)
}

func (r *Relay) closeInLedger(request callRequest, result engine.Result) engine.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ledger.Close(r.clock.Now(), request.Plan, request.Call.Intent, result)
}
