package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/failover/driver"
)

// This file takes operators' words where the engine has no proof. Each function returns
// the next status, or why the word is refused. The caller collects the approvals.

// Attestation is the word that one fence's target is off. Its JSON names are a stored format.
type Attestation struct {
	Binding string   `json:"binding"`
	Reason  string   `json:"reason"`
	By      []string `json:"by"`
}

func (a *Attestation) String() string { return "by " + strings.Join(a.By, " and ") + ": " + a.Reason }

func (s *Status) attestation(b Binding) *Attestation {
	if at := slices.IndexFunc(s.Attestations, func(a Attestation) bool { return a.Binding == b.ID }); at >= 0 {
		return &s.Attestations[at]
	}
	return nil
}

func (s *Status) isAttested(b Binding) bool { return s.attestation(b) != nil }

// Attest lets the running failover go on without one fence.
func Attest(plan *Plan, status Status, word Attestation) (Status, error) {
	status, plan = status.Fit(plan), status.InForce(plan)
	op, rules := status.Operation, plan.Fencing.Attesting
	b, _ := plan.Binding(word.Binding)
	switch {
	case !rules.Allowed:
		return status, errors.New("fencing.attestation.allowed is false")
	case b.Role != driver.RoleFence || !b.Required:
		return status, fmt.Errorf("%s is not one of its required fences", word.Binding)
	case op == nil || op.Kind != Failover || !op.past(newEpoch) || b.Site == op.Site:
		return status, fmt.Errorf("no failover is fencing site %s, so there is nothing to attest", b.Site)
	case status.isAttested(b):
		return status, fmt.Errorf("%s is attested already", b.ID)
	}
	target, _ := plan.Site(op.Site)
	shields, known := target.Required(driver.RoleShield), status.binding(b)
	switch lowered := where(shields, func(b Binding) bool { return status.binding(b).State != capitals(driver.Raised) }); {
	case len(shields) == 0:
		return status, fmt.Errorf("an attestation needs a required shield at site %s, which has none", op.Site)
	case !known.Attestable && known.State == Fenced:
		return status, fmt.Errorf("%s is verified fenced", b.ID)
	case !known.Attestable && rules.MinFailing > 0:
		return status, fmt.Errorf("the leader has not yet seen %s fail for %s", b.ID, rules.MinFailing)
	case len(lowered) > 0:
		return status, fmt.Errorf("the shield %s at site %s is not verified raised", lowered[0].ID, op.Site)
	}
	status.Attestations = append(status.Attestations, word)
	return status, nil
}

// Accept lets the running failover lose data. The plan's cap lowers what the operator names.
func Accept(plan *Plan, status Status, override Override) (Status, error) {
	status, plan = status.Fit(plan), status.InForce(plan)
	op, limit := status.Operation, plan.Override.MaxLagSeconds
	switch {
	case !plan.Override.Allowed:
		return status, errors.New("readiness_override.allowed is false")
	case override.UnknownLag && limit != nil:
		return status, fmt.Errorf("it accepts a lag of %g s at most, so not one that is unknown", *limit)
	case op == nil || op.Kind != Failover || op.past(recheck) || op.Site == op.From:
		return status, errors.New("no failover waits for a site to be ready; start one first")
	case limit != nil:
		override.MaxLagSeconds = min(override.MaxLagSeconds, *limit)
	}
	op.Override = &override
	return status, nil
}

// Retire writes off a site that is gone for good.
func Retire(plan *Plan, status Status, site string) (Status, error) {
	status = status.Fit(plan)
	switch known := status.Site(site); {
	case known == nil:
		return status, fmt.Errorf("the plan has no site %s", site)
	case site == status.Owner || site == status.claimant():
		return status, fmt.Errorf("site %s owns the plan, or is about to; fail over first, and attest its fence", site)
	case known.Retired:
		return status, fmt.Errorf("site %s is retired already", site)
	case known.lastSeen(driver.Active, driver.Standby):
		return status, fmt.Errorf("site %s still answers; fence it", site)
	case !status.Owes(site) && known.State != Unproven:
		return status, fmt.Errorf("site %s owes no fence; to be rid of it, take it out of the plan", site)
	default:
		known.Retired, known.Drift = true, ""
	}
	status.forgive(site)
	status.Unsettled = where(status.Unsettled, func(i Intent) bool { return i.Site != site })
	return status, nil
}

// Rearm lets a plan whose breaker has tripped fail over automatically again.
func Rearm(status Status) (Status, error) {
	if !status.Breaker.Tripped {
		return status, errors.New("its breaker has not tripped")
	}
	status.Breaker = Breaker{Cooling: status.Breaker.Cooling}
	return status, nil
}
