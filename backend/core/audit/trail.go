package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/store"
)

// Trail reads the records, and takes those that belong to no change.
type Trail struct {
	store      *store.Store
	logger     *slog.Logger
	refusals   *refusalBudget
	flusher    *reconcile.Loop
	summarizer *reconcile.Loop
}

// NewTrail returns the trail, and puts the flushing of its spool on the queue.
func NewTrail(st *store.Store, queue *reconcile.Queue, logger *slog.Logger) *Trail {
	t := &Trail{store: st, logger: logger, refusals: newRefusalBudget()}
	t.flusher = queue.Register(reconcile.Reconciler{Name: "audit", Pass: t.flush, MaxBackoff: 2 * time.Second})
	t.summarizer = queue.Register(reconcile.Reconciler{Name: "refusals", Pass: t.summarize})
	t.flusher.Wake(spoolKey)
	return t
}

// Filter selects records. Its empty fields select all.
type Filter struct {
	Actor, Action, Object string
	Outcome               Outcome
	// Text is part of the actor, address, action, object or detail, in either case.
	Text string
	// Since is the earliest time, and Until the first that is too late.
	Since, Until time.Time
}

func (f Filter) narrow(query *gorm.DB) *gorm.DB {
	exact := map[string]string{"actor": f.Actor, "action": f.Action, "object": f.Object, "outcome": string(f.Outcome)}
	for column, value := range exact {
		if value != "" {
			query = query.Where(map[string]any{column: value})
		}
	}
	if f.Text != "" {
		query = query.Where("instr(lower(concat_ws(' ', actor, body ->> 'address', action, object, body ->> 'detail')), "+
			"lower(?))", strings.TrimSpace(f.Text))
	}
	for condition, limit := range map[string]time.Time{"at >= ?": f.Since, "at < ?": f.Until} {
		if !limit.IsZero() {
			query = query.Where(condition, float64(limit.UnixMilli())/1000)
		}
	}
	return query
}

// link is a record as the chain holds it.
type link struct {
	Seq  uint64
	Hash string
	Body string
	// Previous is the hash of the record before. Only an export reads it.
	Previous string
}

func (l link) decode() (*Record, error) {
	record := &Record{Seq: l.Seq, Hash: l.Hash}
	if err := json.Unmarshal([]byte(l.Body), record); err != nil {
		return nil, fmt.Errorf("audit record %d: %w", l.Seq, err)
	}
	return record, nil
}

func findRecords(query *gorm.DB) (records []*Record, err error) {
	var links []link
	if err := query.Table(Table).Select("seq, hash, body").Find(&links).Error; err != nil {
		return nil, err
	}
	records = make([]*Record, len(links))
	for i, l := range links {
		records[i], err = l.decode()
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

// List returns up to limit records, newest first. Unless before is 0, they are older than that sequence number.
func (t *Trail) List(ctx context.Context, filter Filter, before uint64, limit int) ([]*Record, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the audit trail"); err != nil {
		return nil, err
	}
	query := filter.narrow(t.store.Reader(ctx).DB()).Order("seq DESC").Limit(limit)
	if before > 0 {
		query = query.Where("seq < ?", before)
	}
	return findRecords(query)
}

// Announced returns up to limit records of the topics that come after a sequence number, oldest first.
func Announced(r store.Reader, topics []Topic, after uint64, limit int) ([]*Record, error) {
	later := r.DB().Where("topic IS NOT NULL AND topic IN ? AND seq > ?", topics, after)
	return findRecords(later.Order("seq").Limit(limit))
}

// Mark is a place in the chain.
type Mark struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
}

func (m Mark) String() string { return fmt.Sprintf("%d:%s", m.Seq, m.Hash) }

// Head returns the newest record's mark.
func Head(r store.Reader) (head Mark, err error) {
	return head, r.DB().Raw("SELECT seq, hash FROM chains WHERE name = ?", Table).Scan(&head).Error
}
