package failover

import (
	"context"
	"slices"
	"strings"

	"gorm.io/gorm"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/admission"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// Operations starts failovers and the other moves of a plan, and shows their records.
type Operations struct {
	store     *store.Store
	admission *admission.Limiter
}

// Start begins an operation, and returns once it is committed. The leader carries it out.
// A request that repeats an earlier one's id gets that one's operation.
func (o *Operations) Start(
	ctx context.Context, id string, command engine.Command, requestID string,
) (*wire.PlanOperation, error) {
	if err := identity.RequireOn(ctx, "operate plans", identity.Plan(id)); err != nil {
		return nil, err
	}
	if (command.Kind == engine.Rebuild || command.Kind == engine.Restart) && o.store.Format() < spec.SecondFormat {
		return nil, fault.New(fault.Refused,
			"this takes every node to run this version of Holdfast; finish the upgrade first")
	}
	o.admission.NotePlanStep()
	var operation *state.Operation
	err := o.store.UpdateUrgently(ctx, func(tx *store.Tx) (err error) {
		operation, err = start(ctx, tx, id, command, requestID)
		return err
	})
	return operation.View(), err
}

func start(
	ctx context.Context, tx *store.Tx, id string, command engine.Command, requestID string,
) (*state.Operation, error) {
	plan, row, err := state.ReadPlan(tx, id)
	if err != nil {
		return nil, err
	}
	earlier, err := startedBefore(tx.Peek(), id, command, requestID)
	if earlier != nil || err != nil {
		return earlier, err
	}
	if command.Kind != engine.Abort {
		if err := checkSite(plan, command.Site); err != nil {
			return nil, err
		}
	}
	before := row.Status
	row.Status, err = engine.Start(plan.Resolved, before, command)
	if err != nil {
		return nil, refusal(id, err)
	}
	tx.Put(row)
	operation := state.RecordStart(ctx, tx, id, before, row.Status)
	operation.RequestID = requestID
	tx.Put(operation)
	return operation, nil
}

// refusal passes on why the engine refuses a command.
func refusal(plan string, cause error) error {
	return fault.New(fault.Refused, "plan %s: %v", plan, cause)
}

func checkSite(plan *state.Plan, site string) error {
	if slices.Contains(plan.Config.Sites, site) {
		return nil
	}
	return fault.New(fault.InvalidArgument,
		"plan %s has no site %q; its sites are %s", plan.ID, site, strings.Join(plan.Config.Sites, ", "))
}

const longestRequestID = 200

// startedBefore returns the operation that a request id has started, or nil.
// Two requests that come at once conflict on the plan's status, so the second finds the first.
func startedBefore(r store.Reader, plan string, command engine.Command, requestID string) (*state.Operation, error) {
	if requestID == "" {
		return nil, nil
	}
	if len(requestID) > longestRequestID {
		return nil, fault.New(fault.InvalidArgument, "a request's id has at most %d characters", longestRequestID)
	}
	found, err := store.Select[state.Operation](r, store.Match{"plan": plan, "request_id": requestID})
	if len(found) == 0 {
		return nil, err
	}
	earlier := found[0]
	if earlier.Kind != command.Kind || command.Site != "" && earlier.Site != command.Site {
		return nil, fault.New(fault.Conflict,
			"that request id has started operation %d, which is another; give each request its own", earlier.Number)
	}
	return earlier, nil
}

// StartedBy returns the operation of a kind that a request id has started, or nil.
func (o *Operations) StartedBy(
	ctx context.Context, id string, kind engine.Kind, requestID string,
) (*wire.PlanOperation, error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	earlier, err := startedBefore(o.store.Reader(ctx), id, engine.Command{Kind: kind}, requestID)
	return earlier.View(), err
}

// All returns the operations of all plans that are on record, oldest first.
func (o *Operations) All(ctx context.Context) (all []*wire.PlanOperation, _ error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	rows, err := store.Select[state.Operation](o.store.Reader(ctx), nil)
	for _, row := range rows {
		all = append(all, row.View())
	}
	slices.SortStableFunc(all, func(a, b *wire.PlanOperation) int { return a.StartedAt.Compare(b.StartedAt) })
	return all, err
}

// List returns a plan's latest operations, newest first.
func (o *Operations) List(ctx context.Context, id string) ([]*wire.PlanOperation, error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	if _, _, err := state.ReadPlan(o.store.Reader(ctx), id); err != nil {
		return nil, err
	}
	byPlan, err := o.ByPlan(ctx, []string{id})
	return byPlan[id], err
}

// ByPlan is List for several plans.
func (o *Operations) ByPlan(ctx context.Context, ids []string) (map[string][]*wire.PlanOperation, error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	all, err := store.Find[state.Operation](o.store.Reader(ctx), func(db *gorm.DB) *gorm.DB {
		return db.Where("plan IN ?", ids).Order("number DESC")
	})
	byPlan := map[string][]*wire.PlanOperation{}
	for _, id := range ids {
		byPlan[id] = []*wire.PlanOperation{}
	}
	for _, operation := range all {
		byPlan[operation.Plan] = append(byPlan[operation.Plan], operation.View())
	}
	return byPlan, err
}

// Get returns one of a plan's operations.
func (o *Operations) Get(ctx context.Context, id string, number uint64) (*wire.PlanOperation, error) {
	if err := identity.Require(ctx, identity.Viewer, "read plans"); err != nil {
		return nil, err
	}
	operation, err := store.Get[state.Operation](o.store.Reader(ctx), state.OperationID(id, number))
	if err != nil {
		return nil, err
	}
	if operation == nil {
		return nil, fault.New(fault.NotFound,
			"plan %s has no operation %d; the last %d are kept", id, number, state.OperationsKept)
	}
	return operation.View(), nil
}
