package catalog

import "holdfast/backend/wire"

// The catalog answers in the API's own types. These are their short names, for the services that bring it kinds.
type (
	// Ref names an object.
	Ref = wire.Ref
	// Names are what a kind is called.
	Names = wire.KindNames
	// Options modify an apply.
	Options = wire.ApplyOptions
	// Result is the outcome of an apply.
	Result = wire.ApplyResult
	// Change is the outcome for one object.
	Change = wire.Change
	// Action is what became of an object.
	Action = wire.ChangeAction
	// Progress says how far an applied object has come.
	Progress = wire.Progress
	// Phase is the step that it is at.
	Phase = wire.ProgressPhase
	// Match is an object that a search found.
	Match = wire.Match
)

// The actions.
const (
	Created   = wire.ChangeCreated
	Updated   = wire.ChangeUpdated
	Unchanged = wire.ChangeUnchanged
	Deleted   = wire.ChangeDeleted
)

// The phases.
const (
	Reconciling      = wire.ProgressReconciling
	Ready            = wire.ProgressReady
	AwaitingApproval = wire.ProgressAwaitingApproval
	Failed           = wire.ProgressFailed
)
