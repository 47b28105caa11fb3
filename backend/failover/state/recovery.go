package state

import (
	"context"

	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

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
		row.Status = row.Status.Restored(tx.Now)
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
