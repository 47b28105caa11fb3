package failover

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// Requests takes attestations, overrides and retirements. Each stands in for proof, so each is an approval request.
// It has taken effect if the request that a method returns is approved.
type Requests struct {
	store     *store.Store
	approvals *approval.Service
	types     spec.Types
}

// terms say exactly what a request would do. A request's digest is its terms in JSON, so these names are stored.
type terms struct {
	Plan string `json:"plan"`
	// Occasion is the operation and epoch that an attestation or an override is for.
	Occasion string `json:"occasion,omitempty"`
	// Binding is the fence of an attestation, and Site the site of a retirement.
	Binding string `json:"binding,omitempty"`
	Site    string `json:"site,omitempty"`
	// MaxLagSeconds or UnknownLag is the loss that an override accepts.
	MaxLagSeconds float64 `json:"max_lag_seconds,omitempty"`
	UnknownLag    bool    `json:"unknown_lag,omitempty"`
}

// Attest states that a fence's target is off.
func (r *Requests) Attest(ctx context.Context, id string, given wire.Attestation) (*approval.Request, error) {
	return r.ask(ctx, state.Attestation, terms{Plan: id, Binding: given.Binding}, given.Reason)
}

// Override accepts a loss of data for the failover that is waiting.
func (r *Requests) Override(ctx context.Context, id string, given wire.Override) (*approval.Request, error) {
	if err := identity.RequireOn(ctx, "operate plans", identity.Plan(id)); err != nil {
		return nil, err
	}
	asked := terms{Plan: id, UnknownLag: given.AcceptUnknownLag}
	namesLag := given.MaxLagSeconds != nil
	if namesLag {
		asked.MaxLagSeconds = *given.MaxLagSeconds
	}
	inRange := asked.MaxLagSeconds >= 0 && asked.MaxLagSeconds <= spec.LongestSetting
	if namesLag == given.AcceptUnknownLag || !inRange {
		return nil, fault.New(fault.InvalidArgument,
			"either name the lag that you accept, from 0 seconds to a year, or accept an unknown one")
	}
	return r.ask(ctx, state.Override, asked, given.Reason)
}

// Retire writes off a site that is gone for good.
func (r *Requests) Retire(ctx context.Context, id string, given wire.Retirement) (*approval.Request, error) {
	return r.ask(ctx, state.Retirement, terms{Plan: id, Site: given.Site}, given.Reason)
}

func (r *Requests) ask(ctx context.Context, kind string, asked terms, reason string) (*approval.Request, error) {
	if err := identity.RequireOn(ctx, "operate plans", identity.Plan(asked.Plan)); err != nil {
		return nil, err
	}
	if strings.TrimSpace(reason) == "" && kind != state.Retirement {
		return nil, fault.New(fault.InvalidArgument,
			"give a reason: it goes into the report, and to whoever else must approve")
	}
	var request *approval.Request
	err := r.store.UpdateUrgently(ctx, func(tx *store.Tx) error {
		plan, row, err := state.ReadPlan(tx, asked.Plan)
		if err != nil {
			return err
		}
		asked.Occasion = occasion(kind, row.Status)
		result, err := asked.try(wire.PlanApproval{Kind: kind}, plan.Resolved, row.Status)
		if err != nil {
			return err
		}
		people, err := r.peopleFor(tx, kind, plan.ID)
		if err != nil {
			return err
		}
		digest, err := json.Marshal(asked)
		if err != nil {
			return err
		}
		request, err = r.approvals.Ask(ctx, tx, approval.Proposal{
			Kind: kind, Subject: state.RequestSubject(asked.Plan, asked.Binding+asked.Site), Digest: string(digest),
			Summary: result.summary, Reason: reason, Required: people,
		})
		return err
	})
	return request, err
}

// takeEffect runs with a request's last approval.
func (r *Requests) takeEffect(ctx context.Context, tx *store.Tx, request *approval.Request) error {
	var asked terms
	if err := json.Unmarshal([]byte(request.Digest), &asked); err != nil {
		return fmt.Errorf("a node of another release opened it, so %w", approval.ErrChanged)
	}
	plan, row, err := state.ReadPlan(tx, asked.Plan)
	if fault.Is(err, fault.NotFound) {
		return approval.ErrChanged
	}
	if err != nil {
		return err
	}
	if asked.Occasion != occasion(request.Kind, row.Status) {
		return approval.ErrChanged
	}
	given := wire.PlanApproval{Kind: request.Kind, Reason: request.Reason, By: request.Approvers()}
	result, err := asked.try(given, plan.Resolved, row.Status)
	if err != nil {
		return err
	}
	people, err := r.peopleFor(tx, request.Kind, plan.ID)
	if err != nil {
		return err
	}
	if len(given.By) < people {
		return approval.ErrChanged
	}
	given.Summary = result.summary
	row.Status = result.status
	tx.Put(row)
	state.RecordApproval(ctx, tx, row, given)
	return nil
}

// peopleFor says how many people a request takes: the most that any plan asks for whose resources this plan acts on.
func (r *Requests) peopleFor(tx *store.Tx, kind, plan string) (int, error) {
	tx.ReadGuard(state.ConfigGuard)
	estate, err := state.ReadEstate(tx.Peek())
	if err != nil {
		return 0, err
	}
	statuses, err := store.Select[state.Status](tx.Peek(), nil)
	if err != nil {
		return 0, err
	}
	var running []*engine.Plan
	for _, row := range statuses {
		if op := row.Status.Operation; op != nil {
			running = append(running, op.Plan)
		}
	}
	people := spec.PeopleFor(plan, estate, running, r.types)
	if kind == state.Override {
		return people.Override, nil
	}
	return people.Attestation, nil
}

// occasion is what a request is for. An override is given before the failover takes its epoch, and holds after
// that too. A retirement is for no particular operation.
func occasion(kind string, status engine.Status) string {
	op := status.Operation
	switch {
	case kind == state.Retirement:
		return ""
	case kind == state.Override && op != nil:
		return fmt.Sprintf("operation-%d-to-%s", op.Number, op.Site)
	}
	return fmt.Sprintf("epoch-%d-of-operation-%d", status.Epoch, status.Operations)
}

// outcome is what a request would do.
type outcome struct {
	status  engine.Status
	summary string
}

// try asks the engine what the request would do to a plan, and stores nothing.
func (t terms) try(given wire.PlanApproval, plan *engine.Plan, status engine.Status) (outcome, error) {
	switch given.Kind {
	case state.Attestation:
		return t.attest(given, plan, status)
	case state.Retirement:
		return t.retire(plan, status)
	}
	return t.override(plan, status)
}

func (t terms) attest(given wire.PlanApproval, plan *engine.Plan, status engine.Status) (outcome, error) {
	b, known := status.InForce(plan).Binding(t.Binding)
	if !known {
		return outcome{}, fault.New(fault.InvalidArgument, "plan %s has no binding %q", plan.ID, t.Binding)
	}
	next, err := engine.Attest(plan, status, engine.Attestation{Binding: b.ID, Reason: given.Reason, By: given.By})
	if err != nil {
		return outcome{}, refusal(plan.ID, err)
	}
	summary := fmt.Sprintf(
		"Attest that the target of %s at site %s is off, so that plan %s may promote site %s with no proof",
		b.ID, b.Site, plan.ID, status.Operation.Site)
	return outcome{next, summary}, nil
}

func (t terms) retire(plan *engine.Plan, status engine.Status) (outcome, error) {
	if _, known := status.InForce(plan).Site(t.Site); !known {
		return outcome{}, fault.New(fault.InvalidArgument, "plan %s has no site %q", plan.ID, t.Site)
	}
	next, err := engine.Retire(plan, status, t.Site)
	if err != nil {
		return outcome{}, refusal(plan.ID, err)
	}
	summary := fmt.Sprintf("Retire site %s of plan %s as gone for good, and clear its debt", t.Site, plan.ID)
	return outcome{next, summary}, nil
}

func (t terms) override(plan *engine.Plan, status engine.Status) (outcome, error) {
	next, err := engine.Accept(plan, status, engine.Override{MaxLagSeconds: t.MaxLagSeconds, UnknownLag: t.UnknownLag})
	if err != nil {
		return outcome{}, refusal(plan.ID, err)
	}
	op := next.Operation
	loss := fmt.Sprintf("up to %g s of writes", op.Override.MaxLagSeconds)
	if op.Override.UnknownLag {
		loss = "any number of writes"
	}
	summary := fmt.Sprintf("Accept the loss of %s, so that plan %s may fail over to site %s", loss, plan.ID, op.Site)
	return outcome{next, summary}, nil
}
