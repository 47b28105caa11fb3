package failover

import (
	"context"

	"holdfast/backend/store"
)

// Disown returns every plan to INITIALIZING, for a cluster whose state may be older than what its targets have seen.
func Disown(_ context.Context, tx *store.Tx) {
	rows, err := store.Select[statusRow](tx, nil)
	tx.Fail(err)
	for _, row := range rows {
		if op := row.Status.Operation; op != nil {
			amendOperation(tx, row.ID, op.Number, func(o *Operation) { o.end(tx.Now, Failed, "the cluster was recovered from one node's data") })
		}
		row.Status = row.Status.Reset()
		tx.Put(row)
	}
}
