package ipam

import (
	"holdfast/backend/core/store"
)

// ForgetConfirmations is for a cluster whose state may be older than its hosts' files. An agent
// would otherwise be told to go back to the effective file; now what it runs waits for review.
func ForgetConfirmations(tx *store.Tx) {
	states, err := store.Select[stateRow](tx, nil)
	tx.Fail(err)
	for _, state := range states {
		if agent := state.Agent; agent != nil {
			agent.Applied, agent.AppliedAt, agent.Replaceable = "", nil, ""
			tx.Put(state)
		}
	}
}
