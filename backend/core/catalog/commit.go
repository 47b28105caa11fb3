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

// submission is an apply or a delete as it was asked for. An approval request stores it, and a node of another
// version may be the one that carries it out, so the JSON names must stay.
type submission struct {
	Files   []manifest.File `json:"Files"`
	Delete  *Ref            `json:"Delete"`
	Options Options         `json:"Options"`
}

// commit stores what a stage puts. If any of that takes two people, it stores none of it, and opens a request for all.
func (c *Catalog) commit(
	ctx context.Context, asked submission, stage Stage,
) (changes []Change, request string, err error) {
	err = c.store.Update(ctx, func(tx *store.Tx) (err error) {
		changes, err = stage(tx)
		if err != nil {
			return err
		}
		request = ""
		if slices.ContainsFunc(changes, func(change Change) bool { return change.NeedsTwo != "" }) {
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
		audit.Write(ctx, tx, audit.Event{
			Action: verbs[change.Action],
			Object: change.String(),
			Detail: detail,
			Diff:   change.Diff,
		})
	}
	return supersede(tx, changes, "")
}

// supersede closes the requests that would change any of the same objects, but for the one with a digest.
func supersede(tx *store.Tx, changes []Change, digest string) error {
	changed := objectSetOf(changes)
	for _, kind := range []string{heldApply, heldDelete} {
		pending, err := store.Select[approval.Request](tx.Peek(), store.Match{"kind": kind, "state": approval.Pending})
		if err != nil {
			return err
		}
		for _, request := range pending {
			if request.Digest != digest && changed.overlaps(request.Subject) {
				request.Supersede(tx)
			}
		}
	}
	return nil
}

func (c *Catalog) hold(ctx context.Context, tx *store.Tx, asked submission, changes []Change) (id string, err error) {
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

func (c *Catalog) propose(asked submission, changes []Change) approval.Proposal {
	proposal := approval.Proposal{Kind: heldApply, Reason: asked.Options.Reason, Required: 2}
	if asked.Delete != nil {
		proposal.Kind = heldDelete
	}
	var diff strings.Builder
	changes = effective(changes)
	for _, change := range changes {
		diff.WriteString(diffSection(change))
		if change.NeedsTwo != "" && proposal.Summary == "" {
			proposal.Summary = summarise(change, len(changes)-1)
		}
	}
	proposal.Subject = subjectOf(changes)
	proposal.Diff = diff.String()
	// The files are part of it, as the diff hides their secrets.
	covered := []byte(proposal.Diff)
	for _, file := range asked.Files {
		covered = append(covered, file.Content...)
	}
	proposal.Digest = c.store.Keyring().Digest("held change", covered)
	return proposal
}

// diffSection opens an object's diff with its name and its notes, where a file's diff would have its path.
func diffSection(change Change) string {
	notes := strings.Join(strings.Fields(strings.Join(change.Notes, " ")), " ")
	title := fmt.Sprintf("%s %s. %s", verbs[change.Action], keyOf(change.Ref), notes)
	return manifest.Retitle(change.Diff, title)
}

// summarise names the change that takes two people, and counts the others that wait with it.
func summarise(change Change, others int) string {
	verb := verbs[change.Action]
	summary := strings.ToUpper(verb[:1]) + verb[1:] + " " + keyOf(change.Ref)
	if others > 0 {
		summary += fmt.Sprintf(" and %d more", others)
	}
	return summary + ", which takes two people as " + change.NeedsTwo
}

// prepareHeld prepares a request's submission again, as its requester.
// The effect stores it if it still makes the same changes.
func (c *Catalog) prepareHeld(ctx context.Context, request *approval.Request) (approval.Effect, error) {
	content, err := request.Attached(c.store.Reader(ctx))
	if err != nil {
		return nil, err
	}
	var asked submission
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
		approvers := strings.Join(request.Approvers(), " and ")
		detail := fmt.Sprintf("Approved by %s, as request %s. %s", approvers, request.ID, request.Reason)
		return record(ctx, tx, changes, detail)
	}, nil
}

// cannotNow leaves the request pending, since the cause may pass: a controller may answer again.
func cannotNow(err error) error {
	public, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	return &fault.Error{
		Code:     fault.Refused,
		Message:  "the step cannot be taken now: " + public.Message,
		Problems: public.Problems,
	}
}

// Held is the answer to a change that waits for a second person, for a caller that cannot be told so in any other way.
func Held(request string) error {
	return fault.New(fault.Refused,
		"this takes two people, and is not done yet; it waits for holdfast approval approve %s", request)
}
