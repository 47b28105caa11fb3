package store

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"
	"gorm.io/gorm"

	"holdfast/backend/base/fault"
)

const guardsTable = "guards"

type rowKey struct{ table, id string }

type pendingWrite struct {
	model   Model
	columns columns // nil for a delete
	// decoded is set once a Select has needed it.
	decoded map[string]any
	// sent says that an earlier step's entry has it.
	sent bool
}

// Tx collects the writes of one Update, and the versions of the rows that they rest on.
// Its methods return no errors: the first one fails the Update.
type Tx struct {
	// Now is the time to put in rows, in UTC.
	Now time.Time

	tracked view
	read    map[rowKey]uint64
	pending map[string]map[string]*pendingWrite
	bumps   map[string]bool
	appends []link
	trims   []trim
	err     error
	// shared holds what Shared has made, and finishers what is to run last.
	shared    map[any]any
	finishers []func()
}

func newTx(committed *view) *Tx {
	tx := &Tx{
		Now:     time.Now().UTC(),
		read:    map[rowKey]uint64{},
		pending: map[string]map[string]*pendingWrite{},
		bumps:   map[string]bool{},
	}
	tx.tracked = view{store: committed.store, db: committed.db, tx: tx, track: true}
	return tx
}

// DB is for counts and projections over what is committed. The Update does not depend on what it reads.
func (tx *Tx) DB() *gorm.DB { return tx.tracked.db }

func (tx *Tx) view() *view { return &tx.tracked }

// Peek reads like the Tx, but the Update does not depend on the rows read.
// Use it for what is only reported, and for large sets that a guard protects.
func (tx *Tx) Peek() Reader {
	untracked := tx.tracked
	untracked.track = false
	return &untracked
}

// Put writes a whole row, as it is now.
func (tx *Tx) Put(m Model) {
	if m.row().ID == "" {
		tx.Fail(errors.New("a row of " + m.TableName() + " has no id"))
	}
	if _, hasSecrets := m.(sealedModel); hasSecrets {
		tx.dependOnKeyring()
	}
	tx.Fail(tx.tracked.store.seal(m))
	values, err := columnsOf(m)
	tx.Fail(err)
	encoded, err := cbor.Marshal(values)
	tx.Fail(err)
	tx.write(m, &pendingWrite{model: m, columns: encoded})
}

// Insert is Put without its lookup, for writers of many rows. Unless the Tx has read the row,
// it takes it to be absent, and the Update is stale if it is not.
func (tx *Tx) Insert(m Model) {
	key := rowKey{m.TableName(), m.row().ID}
	_, read := tx.read[key]
	if !read && m.row().Version == 0 {
		tx.read[key] = 0
	}
	tx.Put(m)
}

// Delete removes a row, if it exists.
func (tx *Tx) Delete(m Model) { tx.write(m, &pendingWrite{}) }

func (tx *Tx) write(m Model, change *pendingWrite) {
	key := rowKey{m.TableName(), m.row().ID}
	current := tx.depend(key)
	if m.row().Version != 0 && m.row().Version != current {
		tx.Fail(fault.New(fault.Conflict, "%s changed since it was read; try again", key.id))
	}
	if tx.pending[key.table] == nil {
		tx.pending[key.table] = map[string]*pendingWrite{}
	}
	tx.pending[key.table][key.id] = change
}

// Unchanged reports whether a row that was read elsewhere is still the stored one, and makes the Update depend on that.
func (tx *Tx) Unchanged(m Model) bool {
	return tx.depend(rowKey{m.TableName(), m.row().ID}) == m.row().Version
}

// ReadGuard makes the Update depend on a set staying as it is. A rule about a set or an
// absence (no overlap, not in use) needs it, since rows that were not read cannot conflict.
func (tx *Tx) ReadGuard(set string) { tx.depend(rowKey{guardsTable, set}) }

// BumpGuard declares that the Update changes a set. Two bumps do not conflict.
func (tx *Tx) BumpGuard(set string) { tx.bumps[set] = true }

// Guard is ReadGuard and BumpGuard together: the Update checks a set and changes it.
func (tx *Tx) Guard(set string) {
	tx.ReadGuard(set)
	tx.BumpGuard(set)
}

// GuardVersion returns the entry that last bumped a guard, or 0.
func GuardVersion(r Reader, set string) (uint64, error) { return Version(r, guardsTable, set) }

// Append adds a record to a hash-chained table, unless one has the id already.
// Its sequence number and hash are computed when the entry is applied, so appends never conflict.
func (tx *Tx) Append(table, id, body string) {
	tx.appends = append(tx.appends, link{Table: table, ID: id, Body: body})
}

// Trim removes the oldest records of a hash-chained table, up to a sequence number.
func (tx *Tx) Trim(table string, through uint64) { tx.trims = append(tx.trims, trim{table, through}) }

// DropWrites forgets all that the Tx was to write. It still depends on what it has read.
func (tx *Tx) DropWrites() {
	clear(tx.pending)
	clear(tx.bumps)
	tx.appends = nil
	tx.trims = nil
	tx.shared = nil
	tx.finishers = nil
}

// Shared returns the Update's one value for a key, and makes it if need be. Its finish runs after all else.
func Shared[T any](tx *Tx, key any, create func() (value T, finish func())) T {
	if value, known := tx.shared[key]; known {
		return value.(T)
	}
	value, finish := create()
	if tx.shared == nil {
		tx.shared = map[any]any{}
	}
	tx.shared[key] = value
	tx.finishers = append(tx.finishers, finish)
	return value
}

// Fail fails the Update with err, unless err is nil or it has failed already.
func (tx *Tx) Fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// depend returns the committed version of a row, and makes the Update depend on it.
func (tx *Tx) depend(key rowKey) uint64 {
	version, ok := tx.read[key]
	if !ok {
		tx.Fail(tx.DB().Raw(selectVersion(key.table), key.id).Scan(&version).Error)
		tx.read[key] = version
	}
	return version
}

// finish runs what is to come last, and returns the Tx's first error.
func (tx *Tx) finish() error {
	for _, finish := range tx.finishers {
		finish()
	}
	return tx.err
}

// entry takes the versions that earlier steps have given to rows since the Tx read them.
func (tx *Tx) entry(format uint64, written map[rowKey]uint64) *entry {
	e := &entry{format: format, Bumps: slices.Sorted(maps.Keys(tx.bumps)), Appends: tx.appends, Trims: tx.trims}
	byName := func(a, b rowKey) int { return cmp.Or(cmp.Compare(a.table, b.table), cmp.Compare(a.id, b.id)) }
	for _, key := range slices.SortedFunc(maps.Keys(tx.read), byName) {
		row := versionedRow{Table: key.table, ID: key.id, Version: tx.read[key]}
		if version, isWritten := written[key]; isWritten {
			row.Version = version
		}
		change := tx.pending[key.table][key.id]
		switch {
		case change == nil, change.sent, change.columns == nil && row.Version == 0:
			e.Reads = append(e.Reads, row)
		default:
			e.Writes = append(e.Writes, write{Row: row, Delete: change.columns == nil, Columns: change.columns})
		}
	}
	return e
}
