package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"

	"holdfast/backend/identity"
	"holdfast/backend/reconcile"
	"holdfast/backend/store"
)

// Trail reads the records, and takes those that belong to no change.
type Trail struct {
	store   *store.Store
	logger  *slog.Logger
	flusher *reconcile.Loop
}

// NewTrail returns the trail, and puts the flushing of its spool on the queue.
func NewTrail(st *store.Store, queue *reconcile.Queue, logger *slog.Logger) *Trail {
	t := &Trail{store: st, logger: logger}
	t.flusher = queue.Register(reconcile.Reconciler{Name: "audit", Pass: t.flush})
	t.flusher.Wake(spoolKey)
	return t
}

// Filter selects records. Its empty fields select all.
type Filter struct {
	Actor, Action, Object string
	Outcome               Outcome
	// Before selects the records older than that sequence number.
	Before uint64
	Limit  int
}

type storedRecord struct {
	Seq  uint64
	Hash string
	Body string
}

func (s storedRecord) decode() (*Record, error) {
	record := &Record{Seq: s.Seq, Hash: s.Hash}
	if err := json.Unmarshal([]byte(s.Body), record); err != nil {
		return nil, fmt.Errorf("audit record %d: %w", s.Seq, err)
	}
	return record, nil
}

// List returns records, newest first.
func (t *Trail) List(ctx context.Context, filter Filter) ([]*Record, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the audit trail"); err != nil {
		return nil, err
	}
	query := t.store.Reader(ctx).DB().Table(Table).Order("seq DESC").Limit(filter.Limit)
	for column, value := range map[string]string{
		"actor": filter.Actor, "action": filter.Action, "object": filter.Object, "outcome": string(filter.Outcome),
	} {
		if value != "" {
			query = query.Where(map[string]any{column: value})
		}
	}
	if filter.Before > 0 {
		query = query.Where("seq < ?", filter.Before)
	}
	var rows []storedRecord
	if err := query.Find(&rows).Error; err != nil {
		return nil, err
	}
	records := make([]*Record, len(rows))
	for i, row := range rows {
		var err error
		if records[i], err = row.decode(); err != nil {
			return nil, err
		}
	}
	return records, nil
}
