package audit

import (
	"context"
	"fmt"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/store"
)

const (
	spoolKey = "spool"
	// spoolSize bounds the records that wait for quorum.
	spoolSize = 10_000
	flushSize = 500
)

// Spool records what changed nothing, such as a sign-in. It needs no quorum:
// the record waits on this node until the cluster can take it.
func (t *Trail) Spool(ctx context.Context, outcome Outcome, event Event) {
	id, body, err := newRecord(ctx, time.Now().UTC(), outcome, event)
	if err == nil {
		// A client that hangs up must not be able to take its record with it.
		added := t.store.Local(context.WithoutCancel(ctx)).Exec(
			"INSERT INTO audit_spool (id, body) SELECT ?, ? WHERE (SELECT count(*) FROM audit_spool) < ?", id, body, spoolSize)
		err = added.Error
		if err == nil && added.RowsAffected == 0 {
			err = fmt.Errorf("%d records wait for quorum already", spoolSize)
		}
	}
	if err != nil {
		t.logger.Error("an audit record is lost", "action", event.Action, "error", err)
	}
	t.flusher.Wake(spoolKey)
}

// flush may run twice for a record after a crash. The chain takes each id once.
func (t *Trail) flush(ctx context.Context, _ string) (reconcile.Result, error) {
	var waiting []struct {
		Seq      int64
		ID, Body string
	}
	err := t.store.Local(ctx).Table("audit_spool").Order("seq").Limit(flushSize).Find(&waiting).Error
	if err != nil || len(waiting) == 0 {
		return reconcile.Done, err
	}
	err = t.store.Update(ctx, func(tx *store.Tx) error {
		for _, record := range waiting {
			tx.Append(Table, record.ID, record.Body)
		}
		return nil
	})
	if err != nil {
		return reconcile.Done, err
	}
	last := waiting[len(waiting)-1].Seq
	return reconcile.After(0), t.store.Local(ctx).Exec("DELETE FROM audit_spool WHERE seq <= ?", last).Error
}
