package failover

import (
	"context"
	"time"

	"holdfast/backend/core/store"
)

// The lost nodes may have gone on to later epochs. No plan takes an epoch a second for long, so
// the seconds since firstEpoch are past all of those, and the leap covers a clock that is wrong.
const epochLeap = 1000

var firstEpoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// Disown returns every plan to INITIALIZING, for a cluster whose state may be older than what its targets have seen.
func Disown(_ context.Context, tx *store.Tx) {
	rows, err := store.Select[statusRow](tx, nil)
	tx.Fail(err)
	for _, row := range rows {
		if op := row.Status.Operation; op != nil {
			amendOperation(tx, row.ID, op.Number, func(o *Operation) { o.end(tx.Now, Failed, "the cluster was recovered from one node's data") })
		}
		row.Status = row.Status.Reset()
		row.Status.Epoch = max(row.Status.Epoch+epochLeap, uint64(max(0, tx.Now.Sub(firstEpoch).Seconds())))
		supersedeWords(tx, row.ID)
		tx.Put(row)
	}
}

// CredentialsRefs lists the secrets that the controllers name, which a node that is recovered alone may lack.
func CredentialsRefs(r store.Reader) (refs []string, err error) {
	controllers, err := store.Select[controllerRow](r, nil)
	add := func(auth *AuthConfig) {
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
