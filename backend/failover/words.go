package failover

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/engine"

	"gorm.io/gorm"
)

// An operator's word stands in for proof, so each is an approval request. Its digest spells out its terms, and the operation and epoch that it is for.

// The kinds of request.
const (
	attestationKind = "attestation"
	overrideKind    = "override"
	retirementKind  = "retirement"
)

var wordKinds = []string{attestationKind, overrideKind, retirementKind}

// Attest gives the caller's word that a fence's target is off.
func (s *Service) Attest(ctx context.Context, id, binding, reason string) (*approval.Request, error) {
	return s.giveWord(ctx, id, attestationKind, reason, url.Values{"binding": {binding}})
}

// Override accepts a loss of data for the failover that is waiting. It takes either a lag or unknownLag.
func (s *Service) Override(ctx context.Context, id string, maxLagSeconds *float64, unknownLag bool, reason string) (*approval.Request, error) {
	terms := url.Values{}
	if maxLagSeconds != nil {
		terms.Add("lag", strconv.FormatFloat(*maxLagSeconds, 'f', -1, 64))
	}
	if unknownLag {
		terms.Add("lag", "unknown")
	}
	return s.giveWord(ctx, id, overrideKind, reason, terms)
}

// Retire writes off a site that is gone for good.
func (s *Service) Retire(ctx context.Context, id, site, reason string) (*approval.Request, error) {
	return s.giveWord(ctx, id, retirementKind, reason, url.Values{"site": {site}})
}

func (s *Service) giveWord(ctx context.Context, id, kind, reason string, terms url.Values) (request *approval.Request, err error) {
	if err := identity.Require(ctx, identity.Operator, "operate plans"); err != nil {
		return nil, err
	}
	if strings.TrimSpace(reason) == "" && kind != retirementKind {
		return nil, fault.New(fault.InvalidArgument, "give a reason: it goes into the report, and to whoever else must approve")
	}
	err = s.store.UpdateUrgently(ctx, func(tx *store.Tx) error {
		plan, row, err := readPlan(tx, id)
		if err != nil {
			return err
		}
		if terms.Set("plan", id); kind != retirementKind {
			terms.Set("for", occasion(kind, row.Status))
		}
		w, err := weigh(kind, terms, plan.Resolved, row.Status, &approval.Request{})
		if err != nil {
			return err
		}
		request, err = s.config.Approvals.Ask(ctx, tx, approval.Proposal{
			Kind: kind, Subject: strings.TrimSpace(planRef(id).String() + " " + terms.Get("binding") + terms.Get("site")), Digest: terms.Encode(),
			Summary: w.summary, Reason: reason, Required: w.people,
		})
		return err
	})
	return request, err
}

// occasion is what a word is for. An override is given before the failover takes its epoch, and holds after that too.
func occasion(kind string, status engine.Status) string {
	if op := status.Operation; op != nil && kind == overrideKind {
		return fmt.Sprintf("operation-%d-to-%s", op.Number, op.Site)
	}
	return fmt.Sprintf("epoch-%d-of-operation-%d", status.Epoch, status.Operations)
}

// weighed is what a word would do.
type weighed struct {
	status  engine.Status
	summary string
	people  int
}

func weigh(kind string, terms url.Values, plan *engine.Plan, status engine.Status, request *approval.Request) (w weighed, err error) {
	inForce := status.InForce(plan)
	w.people = max(plan.Fencing.Attesting.Approvals, inForce.Fencing.Attesting.Approvals)
	switch kind {
	case attestationKind:
		b, known := inForce.Binding(terms.Get("binding"))
		if !known {
			return w, fault.New(fault.InvalidArgument, "plan %s has no binding %q", plan.ID, terms.Get("binding"))
		}
		if w.status, err = engine.Attest(plan, status, engine.Attestation{Binding: b.ID, Reason: request.Reason, By: request.Approvers()}); err == nil {
			w.summary = fmt.Sprintf("Attest that the target of %s at site %s is off, so that plan %s may promote site %s with no proof", b.ID, b.Site, plan.ID, status.Operation.Site)
		}
	case retirementKind:
		if _, known := inForce.Site(terms.Get("site")); !known {
			return w, fault.New(fault.InvalidArgument, "plan %s has no site %q", plan.ID, terms.Get("site"))
		}
		w.status, err = engine.Retire(plan, status, terms.Get("site"))
		w.summary = fmt.Sprintf("Retire site %s of plan %s as gone for good, and clear its debt", terms.Get("site"), plan.ID)
	default:
		lag, _ := strconv.ParseFloat(terms.Get("lag"), 64)
		if len(terms["lag"]) != 1 || lag < 0 || math.IsNaN(lag) || lag > longestSetting {
			return w, fault.New(fault.InvalidArgument, "either name the lag that you accept, from 0 seconds to a year, or accept an unknown one")
		}
		w.people = max(plan.Override.Approvals, inForce.Override.Approvals)
		if w.status, err = engine.Accept(plan, status, engine.Override{MaxLagSeconds: lag, UnknownLag: terms.Get("lag") == "unknown"}); err == nil {
			op := w.status.Operation
			loss := map[bool]string{true: "any number of writes", false: fmt.Sprintf("up to %g s of writes", op.Override.MaxLagSeconds)}[op.Override.UnknownLag]
			w.summary = fmt.Sprintf("Accept the loss of %s, so that plan %s may fail over to site %s", loss, plan.ID, op.Site)
		}
	}
	if err != nil {
		return w, fault.New(fault.Refused, "plan %s: %v", plan.ID, err)
	}
	return w, nil
}

// takeWord is the effect of the last approval.
func (s *Service) takeWord(ctx context.Context, tx *store.Tx, request *approval.Request) error {
	terms, _ := url.ParseQuery(request.Digest)
	plan, row, err := readPlan(tx, terms.Get("plan"))
	if fault.Is(err, fault.NotFound) || err == nil && terms.Has("for") && terms.Get("for") != occasion(request.Kind, row.Status) {
		return approval.ErrChanged
	} else if err != nil {
		return err
	}
	w, err := weigh(request.Kind, terms, plan.Resolved, row.Status, request)
	if err != nil {
		return err
	} else if len(request.Approvers()) < w.people {
		return approval.ErrChanged
	}
	row.Status = w.status
	tx.Put(row)
	word := Word{Kind: request.Kind, Summary: w.summary, Reason: request.Reason, By: request.Approvers()}
	text := strings.TrimSuffix(fmt.Sprintf("%s. Approved by %s: %s", word.Summary, strings.Join(word.By, " and "), word.Reason), ": ")
	if op := w.status.Operation; op != nil {
		amendOperation(tx, plan.ID, op.Number, func(o *Operation) {
			o.addWord(word)
			o.add(tx.Now, engine.Note{Text: text})
		})
	}
	audit.Write(ctx, tx, audit.Event{Action: request.Kind, Object: planRef(plan.ID).String(), Detail: text, Topic: audit.Alerts})
	return nil
}

// supersedeWords closes a plan's pending requests of some kinds, or of all.
func supersedeWords(tx *store.Tx, plan string, kinds ...string) {
	if len(kinds) == 0 {
		kinds = wordKinds
	}
	pending, err := store.Find[approval.Request](tx.Peek(), func(db *gorm.DB) *gorm.DB { return db.Where("state = ? AND kind IN ?", approval.Pending, kinds) })
	tx.Fail(err)
	for _, request := range pending {
		if terms, _ := url.ParseQuery(request.Digest); terms.Get("plan") == plan {
			request.Supersede(tx)
		}
	}
}
