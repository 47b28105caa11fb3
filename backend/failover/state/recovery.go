package state

import (
	"context"
	"time"

	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// The lost nodes may have gone on to later epochs. No plan takes an epoch a second for long, so
// the seconds since firstEpoch are past all of those, and the leap covers a clock that is wrong.
const epochLeap = 1000

var firstEpoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// Disown returns every plan to INITIALIZING, for a cluster whose state may be older than what its targets have seen.
func Disown(_ context.Context, tx *store.Tx) {
	rows, err := store.Select[Status](tx, nil)
	tx.Fail(err)
	for _, row := range rows {
		if op := row.Status.Operation; op != nil {
			amendOperation(tx, row.ID, op.Number, func(o *Operation) {
				o.end(tx.Now, wire.PlanOperationFailed, "the cluster was recovered from one node's data")
			})
		}
		row.Status = row.Status.Reset()
		byClock := uint64(max(0, tx.Now.Sub(firstEpoch).Seconds()))
		row.Status.Epoch = max(row.Status.Epoch+epochLeap, byClock)
		SupersedeRequests(tx, row.ID, RequestKinds...)
		tx.Put(row)
	}
}

// CredentialsRefs lists the secrets that the controllers name, which a node that is recovered alone may lack.
func CredentialsRefs(r store.Reader) (refs []string, err error) {
	controllers, err := store.Select[Controller](r, nil)
	add := func(auth *wire.ControllerAuthConfig) {
		if auth != nil && auth.CredentialsRef != "" {
			refs = append(refs, auth.CredentialsRef)
		}
	}
	for _, c := range controllers {
		add(c.Config.Auth)
		for _, capability := range c.Config.Capabilities {
			add(capability.Auth)
		}
	}
	return refs, err
}

// ForgetNode passes the entries of a removed node's configuration file to the API.
func ForgetNode(tx *store.Tx, node string) { tx.Delete(&File{Row: store.Row{ID: node}}) }
