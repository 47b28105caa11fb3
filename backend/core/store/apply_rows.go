package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// rowWriter turns the parts of one entry into SQL, within that entry's transaction.
type rowWriter struct {
	ctx      context.Context
	tx       *sql.Tx
	index    uint64
	prepared map[string]*sql.Stmt

	statements    *statements
	lastInsertion insertion
	// columns and values are of the row that is being inserted.
	columns map[string]any
	values  []any
}

func (w *rowWriter) check(row versionedRow) error {
	var version uint64
	if err := w.scan(selectVersion(row.Table), row.ID, &version); err != nil {
		return err
	}
	if version != row.Version {
		return ErrStale
	}
	return nil
}

func (w *rowWriter) removeOld(change write) error {
	row := change.Row
	if row.Version == 0 {
		return nil // if the row has appeared since, its primary key rejects the insert
	}
	removed, err := w.exec("DELETE FROM "+quoted(row.Table)+" WHERE id = ? AND version = ?", row.ID, row.Version)
	if err == nil && removed == 0 {
		return ErrStale
	}
	return err
}

func (w *rowWriter) insertNew(change write) error {
	if change.Delete {
		return nil
	}
	if err := decodeColumns(change.Columns, w.columns); err != nil {
		return err
	}
	insert := w.insertInto(change.Row.Table, w.columns)
	w.values = append(w.values[:0], change.Row.ID, w.index)
	for _, name := range insert.columns {
		w.values = append(w.values, w.columns[name])
	}
	_, err := w.exec(insert.query, w.values...)
	if isUniqueViolation(err) {
		return ErrStale
	}
	return err
}

// insertion is the SQL for rows that have some columns, besides id and version.
type insertion struct {
	table, query string
	columns      []string
}

// insertInto remembers the last one, as an entry's rows are in the order of their tables.
func (w *rowWriter) insertInto(table string, values map[string]any) insertion {
	isMissing := func(name string) bool {
		_, has := values[name]
		return !has
	}
	last := w.lastInsertion
	if last.table == table && len(last.columns) == len(values) && !slices.ContainsFunc(last.columns, isMissing) {
		return last
	}
	columns := slices.Sorted(maps.Keys(values))
	names := []string{"id", "version"}
	for _, name := range columns {
		names = append(names, quoted(name))
	}
	w.lastInsertion = insertion{table: table, columns: columns, query: fmt.Sprintf("INSERT INTO %s (%s) VALUES (?%s)",
		quoted(table), strings.Join(names, ", "), strings.Repeat(", ?", len(names)-1))}
	return w.lastInsertion
}

func (w *rowWriter) bump(set string) error {
	_, err := w.exec("INSERT OR REPLACE INTO guards VALUES (?, ?)", set, w.index)
	return err
}

type chainHead struct {
	seq  uint64
	hash string
}

func (w *rowWriter) extendChains(records []link) error {
	heads := map[string]chainHead{}
	for _, record := range records {
		head, known := heads[record.Table]
		if !known {
			if err := w.scan("SELECT seq, hash FROM chains WHERE name = ?", record.Table, &head.seq, &head.hash); err != nil {
				return err
			}
		}
		next := chainHead{head.seq + 1, ChainHash(head.hash, head.seq+1, record.Body)}
		added, err := w.exec("INSERT INTO "+quoted(record.Table)+
			" (seq, id, hash, body) VALUES (?, ?, ?, ?) ON CONFLICT (id) DO NOTHING",
			next.seq, record.ID, next.hash, record.Body)
		if err != nil {
			return err
		}
		if added > 0 {
			heads[record.Table] = next
		}
	}
	for table, head := range heads {
		if _, err := w.exec("INSERT OR REPLACE INTO chains VALUES (?, ?, ?)", table, head.seq, head.hash); err != nil {
			return err
		}
	}
	return nil
}

func (w *rowWriter) trimChain(cut trim) error {
	_, err := w.exec("DELETE FROM "+quoted(cut.Table)+" WHERE seq <= ?", cut.Through)
	return err
}

// ChainHash returns the hash of a record in a chained table. The first record's previous hash is "".
func ChainHash(previous string, seq uint64, body string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%d\n%s", previous, seq, body))
	return hex.EncodeToString(sum[:])
}

func (w *rowWriter) exec(query string, args ...any) (rows int64, err error) {
	statement, err := w.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.ExecContext(w.ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// scan reads the row with a key, and leaves the targets as they are when there is none.
func (w *rowWriter) scan(query, key string, targets ...any) error {
	statement, err := w.prepare(query)
	if err != nil {
		return err
	}
	if err := statement.QueryRowContext(w.ctx, key).Scan(targets...); !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	return nil
}

// prepare returns a statement that lives as long as the transaction.
func (w *rowWriter) prepare(query string) (statement *sql.Stmt, err error) {
	statement = w.prepared[query]
	if statement == nil {
		statement, err = w.statements.in(w.ctx, w.tx, query)
		w.prepared[query] = statement
	}
	return statement, err
}

func selectVersion(table string) string {
	return "SELECT version FROM " + quoted(table) + " WHERE id = ?"
}

func quoted(identifier string) string {
	return `"` + strings.ReplaceAll(identifier, `"`, `""`) + `"`
}
