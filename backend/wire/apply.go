package wire

import (
	"slices"
	"time"

	"holdfast/backend/base/fault"
)

// ApplyOptions modify an apply. An apply that waits for approval stores them, so the JSON names must stay.
type ApplyOptions struct {
	// DryRun reports what would change, and stores nothing.
	DryRun bool `json:"DryRun"`
	// Force saves a document even if it equals the one last saved.
	Force bool `json:"Force"`
	// Node is the node that is to run a ControlPlane.
	Node string `json:"Node"`
	// Reason goes with the request, if the apply takes two people.
	Reason string `json:"Reason"`
	// Version, if set, is the version that the apply's one object must still have, or "0" if it must be new.
	Version string `json:"Version"`
	// Only, if set, is the one kind that the files may hold. Only the node sets it.
	Only string `json:"Only"`
	// Rollback, if set, is the earlier generation that a ControlPlane goes back to. Its masked secrets take
	// that generation's values. Only the node sets it.
	Rollback int64 `json:"Rollback"`
	// Prune, if set, is a selector. The apply also deletes the objects that it matches, and that the files lack.
	Prune string `json:"Prune,omitempty"`
	// PruneNamespace, if set, is the one namespace to prune.
	PruneNamespace string `json:"PruneNamespace,omitempty"`
	// Pruned, if set, is a preview's. The apply fails unless it deletes exactly what that would have.
	Pruned string `json:"Pruned,omitempty"`
	// Image, if set, is the id of another image that a ControlPlane is to run under the same name. Only the node sets it.
	Image string `json:"Image,omitempty"`
	// Backup, if set, is to take the place of a ControlPlane's database. Only the node sets it.
	Backup *StagedBackup `json:"Backup,omitempty"`
}

// StagedBackup is a Controller's database that waits on its node to be restored.
type StagedBackup struct {
	Digest string    `json:"Digest"`
	Taken  time.Time `json:"Taken"`
}

// ChangeAction is what became of an object.
type ChangeAction string

// The actions.
const (
	ChangeCreated   ChangeAction = "created"
	ChangeUpdated   ChangeAction = "updated"
	ChangeUnchanged ChangeAction = "unchanged"
	ChangeDeleted   ChangeAction = "deleted"
)

// Change is the outcome for one object.
type Change struct {
	Ref
	Action ChangeAction `json:"action"`
	// Diff is a unified diff of the document, masked.
	Diff string `json:"diff,omitempty"`
	// Notes are effects that the user should know of, each a sentence.
	Notes []string `json:"notes,omitempty"`
	// NeedsTwo, if set, is why the change takes two people. It completes the sentence "It takes two people, as …".
	NeedsTwo string `json:"needsTwo,omitempty"`
	// Approves is set if the document approves a host's file, which it may do though it is unchanged.
	Approves bool `json:"approves,omitempty"`
	// Forecast is what a kind adds to the forecast of a dry run.
	Forecast []string `json:"-"`
	// Approval is the request that the change waits for. Nothing has been stored if it is set.
	Approval string `json:"approval,omitempty"`
	// Implies lists the objects that its document declares without naming them, so that pruning keeps those too.
	Implies []Ref `json:"-"`
}

// ApplyResult is the outcome of an apply.
type ApplyResult struct {
	DryRun   bool            `json:"dryRun"`
	Changes  []Change        `json:"changes"`
	Warnings []fault.Problem `json:"warnings"`
	// Forecast says in sentences what a dry run's changes together would do to hosts, Subnets and plans.
	Forecast []string `json:"forecast,omitempty"`
	// Approval is the request that the whole apply waits for, if any part of it takes two people.
	Approval string `json:"approval,omitempty"`
	// Pruned is a digest of the objects that pruning deletes.
	Pruned string `json:"pruned,omitempty"`
	// Progress is how far the objects had come when the wait for them ended, if there was one.
	Progress []Progress `json:"progress,omitempty"`
}

// Differs reports whether the apply changes anything.
func (r *ApplyResult) Differs() bool {
	return slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Action != ChangeUnchanged || c.Approves })
}

// Remaining returns the objects of some changes, but for those that were deleted.
func Remaining(changes []Change) []Ref {
	refs := []Ref{}
	for _, change := range changes {
		if change.Action != ChangeDeleted {
			refs = append(refs, change.Ref)
		}
	}
	return refs
}

// Progress says how far an object has come, and why no further.
type Progress struct {
	Ref
	Phase   ProgressPhase `json:"phase"`
	Message string        `json:"message,omitempty"`
	// Percent is how much is done of the step that Message names, where that is known.
	Percent *int `json:"percent,omitempty"`
}

// ProgressPhase is how far an applied object has come.
type ProgressPhase string

// The phases. Only the first is worth waiting on: the others need a person, or nothing.
const (
	ProgressReconciling      ProgressPhase = "reconciling"
	ProgressReady            ProgressPhase = "ready"
	ProgressAwaitingApproval ProgressPhase = "awaiting-approval"
	ProgressFailed           ProgressPhase = "failed"
)
