package audit

import (
	"context"
	"fmt"
	"time"

	"holdfast/backend/core/store"
)

// checkpoint is the last record that retention removed. The chain is checked from there on.
type checkpoint struct {
	store.Row
	Mark
}

func (checkpoint) TableName() string { return "audit_checkpoints" }

func readCheckpoint(r store.Reader) (*checkpoint, error) {
	found, err := store.Get[checkpoint](r, Table)
	if found == nil {
		found = &checkpoint{Row: store.Row{ID: Table}}
	}
	return found, err
}

// mostTrimmed keeps one entry from holding up the log.
const mostTrimmed = 20_000

// Trim removes records from before a time, and reports whether there may be more.
// It stops at the first newer one, as only the start of a chain can go.
func Trim(ctx context.Context, tx *store.Tx, before time.Time) (more bool, err error) {
	start, err := readCheckpoint(tx)
	if err != nil {
		return false, err
	}
	limit, from := start.Seq+mostTrimmed, start.Seq+1
	var last Mark
	err = tx.DB().Raw("SELECT seq, hash FROM audit WHERE seq < coalesce((SELECT min(seq) FROM audit WHERE at >= ? AND "+
		"seq <= ?), ? + 1) ORDER BY seq DESC LIMIT 1",
		before.Unix(), limit, limit).Scan(&last).Error
	if err != nil || last.Seq == 0 {
		return false, err
	}
	start.Mark = last
	tx.Put(start)
	tx.Trim(Table, last.Seq)
	Write(ctx, tx, Event{
		Action: "trim-audit",
		Detail: fmt.Sprintf("Records %d to %d are past retention. The chain goes on from %s.", from, last.Seq, last),
	})
	return last.Seq == limit, nil
}
