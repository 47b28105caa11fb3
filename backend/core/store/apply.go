package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
)

// requestsKept is for how many entries a request id is remembered.
const requestsKept = 10_000

// Apply applies the committed entry at an index of the log. Only the log calls it, in order.
// An entry that the file holds already is skipped, so the log may be replayed at any time.
func (s *Store) Apply(index uint64, data []byte) error {
	s.applying.Lock()
	defer s.applying.Unlock()
	if err := s.Err(); err != nil || index <= s.Applied() {
		return err
	}
	// Not the caller's context: a committed entry is applied, whoever still waits for it.
	err := s.apply(context.Background(), index, data)
	if err != nil && !errors.Is(err, ErrStale) {
		return s.Fail(fmt.Errorf("apply entry %d: %w", index, err))
	}
	s.progress.reach(index)
	s.servePins()
	return err
}

func (s *Store) apply(ctx context.Context, index uint64, data []byte) error {
	e, err := decodeEntry(data)
	if err != nil {
		return err
	}
	format := s.Format()
	if e.RaiseTo > format {
		if err := s.keepStateBefore(ctx, e.RaiseTo); err != nil {
			return err
		}
		if err := s.migrateTo(ctx, e.RaiseTo); err != nil {
			return err
		}
		format = e.RaiseTo
	}
	err = s.transact(ctx, index, format, func(w *rowWriter) error { return w.applyOnce(e, format) })
	if errors.Is(err, ErrStale) {
		// The rejection is itself a result that every node must reach: record that the entry is behind us.
		if err := s.transact(ctx, index, format, func(*rowWriter) error { return nil }); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	if slices.ContainsFunc(e.Writes, func(w write) bool { return w.Row.Table == KeysTable }) {
		if err := s.loadKeyring(ctx); err != nil {
			return err
		}
	}
	s.announce(e)
	return nil
}

// transact commits change together with the store's new position in the log.
func (s *Store) transact(ctx context.Context, index, format uint64, change func(*rowWriter) error) error {
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer s.statements.compileMissed(ctx)
	defer func() { _ = tx.Rollback() }() // after a commit it does nothing
	w := &rowWriter{
		ctx: ctx, tx: tx, index: index, statements: &s.statements,
		prepared: map[string]*sql.Stmt{}, columns: map[string]any{},
	}
	if err := change(w); err != nil {
		return err
	}
	if _, err := w.exec("UPDATE position SET applied = ?, format = ?", index, format); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	s.applied.Store(index)
	s.format.Store(format)
	return nil
}

func (w *rowWriter) applyOnce(e *entry, format uint64) error {
	fresh, err := w.exec("INSERT OR IGNORE INTO requests VALUES (?, ?)", w.index, e.Request)
	if err != nil || fresh == 0 {
		return err
	}
	if _, err := w.exec("DELETE FROM requests WHERE applied < ? - ?", w.index, requestsKept); err != nil {
		return err
	}
	if e.RaiseTo == 0 && e.format != format {
		return ErrStale // its rows were made for the tables of before a migration
	}
	if err := each(e.Reads, w.check); err != nil {
		return err
	}
	// All old rows go before any new one comes, so that two rows may trade a unique value.
	if err := each(e.Writes, w.removeOld); err != nil {
		return err
	}
	if err := each(e.Writes, w.insertNew); err != nil {
		return err
	}
	if err := each(e.Bumps, w.bump); err != nil {
		return err
	}
	if err := each(e.Trims, w.trimChain); err != nil {
		return err
	}
	return w.extendChains(e.Appends)
}

func each[T any](items []T, do func(T) error) error {
	for _, item := range items {
		if err := do(item); err != nil {
			return err
		}
	}
	return nil
}
