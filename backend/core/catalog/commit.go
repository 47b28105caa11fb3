package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
)

// The kinds of request that the catalog opens. Their subject lists the objects that would change.
const (
	heldApply  = "apply"
	heldDelete = "delete"
)

// wish is an apply or a delete as it was asked for. A request keeps it, and its approval carries it out.
type wish struct {
	Files   []manifest.File
	Delete  *Ref
	Options Options
}

// commit stores what a stage puts. If any of that takes two people, it stores none of it, and opens a request for all.
func (c *Catalog) commit(ctx context.Context, asked wish, stage Stage) (changes []Change, request string, err error) {
	err = c.store.Update(ctx, func(tx *store.Tx) (err error) {
		if changes, err = stage(tx); err != nil {
			return err
		}
		if request = ""; slices.ContainsFunc(changes, func(change Change) bool { return change.NeedsTwo != "" }) {
			tx.DropWrites()
			request, err = c.hold(ctx, tx, asked, changes)
			return err
		}
		return record(ctx, tx, changes, asked.Options.Reason)
	})
	return changes, request, err
}

var verbs = map[Action]string{Created: "create", Updated: "update", Deleted: "delete"}

func effective(changes []Change) []Change {
	return slices.DeleteFunc(slices.Clone(changes), func(change Change) bool { return change.Action == Unchanged })
}

// record audits the changes, and supersedes the requests that were about the objects as they stood.
func record(ctx context.Context, tx *store.Tx, changes []Change, reason string) error {
	changes = effective(changes)
	for _, change := range changes {
		detail := strings.TrimSpace(strings.Join(change.Notes, " ") + " " + reason)
		audit.Write(ctx, tx, audit.Event{Action: verbs[change.Action], Object: change.String(), Detail: detail, Diff: change.Diff})
	}
	return supersede(tx, changes, "")
}

// supersede closes the requests that would change any of the same objects, but for the one with a digest.
func supersede(tx *store.Tx, changes []Change, digest string) error {
	changed := map[string]bool{}
	for _, change := range changes {
		changed[subjectOf(change.Ref)] = true
	}
	for _, kind := range []string{heldApply, heldDelete} {
		pending, err := store.Select[approval.Request](tx.Peek(), store.Match{"kind": kind, "state": approval.Pending})
		if err != nil {
			return err
		}
		for _, request := range pending {
			if request.Digest != digest && slices.ContainsFunc(strings.Split(request.Subject, ", "), func(name string) bool { return changed[name] }) {
				request.Supersede(tx)
			}
		}
	}
	return nil
}

func subjectOf(r Ref) string {
	if r.Node != "" {
		return r.String() + " on " + r.Node
	}
	return r.String()
}

func (c *Catalog) hold(ctx context.Context, tx *store.Tx, asked wish, changes []Change) (id string, err error) {
	content, err := json.Marshal(asked)
	if err != nil {
		return "", err
	}
	proposal := c.propose(asked, changes)
	if err := supersede(tx, effective(changes), proposal.Digest); err != nil {
		return "", err
	}
	request, err := c.approvals.Ask(ctx, tx, proposal)
	if err != nil {
		return "", err
	}
	if request.Version == 0 {
		request.Attach(tx, string(content))
	}
	for i := range changes {
		if changes[i].Action != Unchanged {
			changes[i].Approval = request.ID
		}
	}
	return request.ID, nil
}

func (c *Catalog) propose(asked wish, changes []Change) approval.Proposal {
	proposal := approval.Proposal{Kind: heldApply, Reason: asked.Options.Reason, Required: 2}
	if asked.Delete != nil {
		proposal.Kind = heldDelete
	}
	var subjects []string
	var diff strings.Builder
	changes = effective(changes)
	for _, change := range changes {
		subjects = append(subjects, subjectOf(change.Ref))
		// Each object's diff opens with its name and what else will follow, where a file's would have its path.
		fmt.Fprintf(&diff, "--- before\n+++ %s %s. %s\n%s", verbs[change.Action], subjectOf(change.Ref),
			strings.Join(strings.Fields(strings.Join(change.Notes, " ")), " "), strings.TrimPrefix(change.Diff, "--- before\n+++ after\n"))
		if change.NeedsTwo != "" && proposal.Summary == "" {
			verb := verbs[change.Action]
			proposal.Summary = strings.ToUpper(verb[:1]) + verb[1:] + " " + subjectOf(change.Ref)
			if len(changes) > 1 {
				proposal.Summary += fmt.Sprintf(" and %d more", len(changes)-1)
			}
			proposal.Summary += ", which takes two people as " + change.NeedsTwo
		}
	}
	proposal.Subject, proposal.Diff = strings.Join(subjects, ", "), diff.String()
	// The files are part of it, as the diff hides their secrets.
	covered := []byte(proposal.Diff)
	for _, file := range asked.Files {
		covered = append(covered, file.Content...)
	}
	proposal.Digest = c.store.Keyring().Digest("held change", covered)
	return proposal
}

// prepareHeld prepares a request's wish again, as its requester. The effect stores it if it still makes the same changes.
func (c *Catalog) prepareHeld(ctx context.Context, request *approval.Request) (approval.Effect, error) {
	content, err := request.Attached(c.store.Reader(ctx))
	if err != nil {
		return nil, err
	}
	var asked wish
	if json.Unmarshal([]byte(content), &asked) != nil {
		return nil, fmt.Errorf("what request %s asks for is damaged", request.ID)
	}
	ctx = identity.With(ctx, request.Requester)
	var stage Stage
	if asked.Delete != nil {
		stage, err = c.deletion(ctx, *asked.Delete)
	} else {
		_, stage, err = c.prepare(ctx, asked.Files, asked.Options)
	}
	if err != nil {
		return nil, cannotNow(err)
	}
	return func(_ context.Context, tx *store.Tx, request *approval.Request) error {
		changes, err := stage(tx)
		if err != nil {
			return cannotNow(err)
		}
		if c.propose(asked, changes).Digest != request.Digest {
			return approval.ErrChanged
		}
		return record(ctx, tx, changes, fmt.Sprintf("Approved by %s, as request %s.", strings.Join(request.Approvers(), " and "), request.ID))
	}, nil
}

// cannotNow leaves the request pending, since the cause may pass: a controller may answer again.
func cannotNow(err error) error {
	public, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	return &fault.Error{Code: fault.Refused, Message: "the step cannot be taken now: " + public.Message, Problems: public.Problems}
}

// Held is the answer to a change that waits for a second person, for a caller that cannot be told so in any other way.
func Held(request string) error {
	return fault.New(fault.Refused, "this takes two people, and is not done yet; it waits for holdfast approval approve %s", request)
}
