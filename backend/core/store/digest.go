package store

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"time"
)

// Digest sums up the state at one index. Every sound node gives the same, whether it got there by the log,
// by a snapshot or through a migration. Nodes of different versions compare them, so the method must never change.
type Digest struct {
	Index uint64 `json:"Index"`
	// History covers the ids of the latest entries, and the running hash of the audit trail.
	// It is empty if the node was past the index that was asked for.
	History string `json:"History"`
	// State covers every other row, if that was asked for.
	State string `json:"State"`
}

var historyTables = []string{"chains", "requests"}

// pinRequest waits for the state as the first entry at or past an index leaves it.
type pinRequest struct {
	index  uint64
	pinned chan *Snapshot // closed if the state cannot be pinned
}

// DigestAt waits a while for the first entry at or past an index, and sums up the state that it leaves.
// With whole, that takes reading all of it. Entries go on being applied meanwhile.
func (s *Store) DigestAt(ctx context.Context, index uint64, whole bool, patience time.Duration) (Digest, error) {
	request := &pinRequest{index: index, pinned: make(chan *Snapshot, 1)}
	s.applying.Lock()
	if applied := s.Applied(); applied > index {
		s.applying.Unlock()
		return Digest{Index: applied}, nil
	}
	s.pins = append(s.pins, request)
	s.servePins()
	s.applying.Unlock()
	defer s.withdraw(request)
	select {
	case state, ok := <-request.pinned:
		if !ok {
			return Digest{}, fmt.Errorf("the state at entry %d cannot be read", index)
		}
		defer state.Release()
		return state.digest(ctx, whole)
	case <-time.After(patience):
		return Digest{Index: s.Applied()}, nil
	case <-ctx.Done():
		return Digest{}, ctx.Err()
	}
}

// servePins runs between two entries.
func (s *Store) servePins() {
	s.pins = slices.DeleteFunc(s.pins, func(request *pinRequest) bool {
		if request.index > s.Applied() {
			return false
		}
		if state, err := s.Snapshot(context.Background()); err == nil {
			request.pinned <- state
		} else {
			close(request.pinned)
		}
		return true
	})
}

func (s *Store) withdraw(request *pinRequest) {
	s.applying.Lock()
	defer s.applying.Unlock()
	s.pins = slices.DeleteFunc(s.pins, func(other *pinRequest) bool { return other == request })
	select {
	case state, ok := <-request.pinned:
		if ok {
			state.Release()
		}
	default:
	}
}

// rowSum is the XOR of some rows' hashes, so the order in which a file holds them means nothing.
type rowSum [sha256.Size]byte

func (s *Snapshot) digest(ctx context.Context, whole bool) (Digest, error) {
	columns, err := s.columns(ctx)
	if err != nil {
		return Digest{}, err
	}
	var history, state rowSum
	for table, list := range columns {
		switch {
		case slices.Contains(historyTables, table):
			err = history.add(ctx, s.pin, table, list)
		case whole:
			err = state.add(ctx, s.pin, table, list)
		}
		if err != nil {
			return Digest{}, fmt.Errorf("sum up %s: %w", table, err)
		}
	}
	digest := Digest{Index: s.header.Applied, History: hex.EncodeToString(history[:])}
	if whole {
		digest.State = hex.EncodeToString(state[:])
	}
	return digest, nil
}

// columns gives each replicated table's list for a SELECT. The plus keeps the driver from parsing times.
// Goose's table is left out, as it says when this node ran each migration.
func (s *Snapshot) columns(ctx context.Context) (map[string]string, error) {
	rows, err := s.pin.QueryContext(ctx, `SELECT t.name, group_concat('+"' || c.name || '"', ', ' ORDER BY c.cid)
		FROM sqlite_master t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*' AND t.name != 'goose_db_version' GROUP BY t.name`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	lists := map[string]string{}
	for rows.Next() {
		var table, list string
		if err := rows.Scan(&table, &list); err != nil {
			return nil, err
		}
		lists[table] = list
	}
	return lists, rows.Err()
}

func (sum *rowSum) add(ctx context.Context, tx *sql.Tx, table, columns string) error {
	rows, err := tx.QueryContext(ctx, "SELECT "+columns+" FROM "+quoted(table))
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	values, targets := make([]any, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	var encoded []byte
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		encoded = appendValue(encoded[:0], table)
		for _, value := range values {
			encoded = appendValue(encoded, value)
		}
		hash := sha256.Sum256(encoded)
		subtle.XORBytes(sum[:], sum[:], hash[:])
	}
	return rows.Err()
}

// appendValue writes one of SQLite's values so that no two rows read the same.
func appendValue(to []byte, value any) []byte {
	switch v := value.(type) {
	case int64:
		return binary.AppendVarint(append(to, 'i'), v)
	case float64:
		return binary.AppendUvarint(append(to, 'f'), math.Float64bits(v))
	case string:
		return append(binary.AppendUvarint(append(to, 's'), uint64(len(v))), v...)
	case []byte:
		return append(binary.AppendUvarint(append(to, 'b'), uint64(len(v))), v...)
	}
	return append(to, 'n')
}
