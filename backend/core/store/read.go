package store

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"gorm.io/gorm"

	"holdfast/backend/core/admission"
)

// Reader is a source of rows: Store.Reader, Store.View, or a Tx.
type Reader interface {
	// DB is for counts and projections. Like Find, it sees only what is committed.
	DB() *gorm.DB
	view() *view
}

type view struct {
	store *Store
	db    *gorm.DB
	tx    *Tx  // whose writes are visible; nil outside Update
	track bool // whether tx depends on the rows read
}

func (v *view) DB() *gorm.DB { return v.db }
func (v *view) view() *view  { return v }

// Reader reads the latest state. Two reads may see different moments; View prevents that.
func (s *Store) Reader(ctx context.Context) Reader {
	return &view{store: s, db: s.reader.WithContext(ctx)}
}

// View calls read with the state of one moment. In a user's request, it first waits for admission.
func (s *Store) View(ctx context.Context, read func(Reader) error) error {
	leave, err := admission.Enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	return s.reader.WithContext(ctx).Transaction(func(db *gorm.DB) error {
		return read(&view{store: s, db: db})
	})
}

// Get returns the row with the id, or nil when there is none.
func Get[T any, P pointerTo[T]](r Reader, id string) (*T, error) {
	v := r.view()
	key := rowKey{P(new(T)).TableName(), id}
	if v.tx != nil {
		if pending, ok := v.tx.pending[key.table][id]; ok {
			if v.track {
				v.tx.depend(key) // an earlier step may have written it
			}
			row, _ := pending.model.(P)
			return row, nil
		}
	}
	rows, err := Find[T, P](r, func(db *gorm.DB) *gorm.DB { return db.Where("id = ?", id) })
	if err != nil {
		return nil, err
	}
	if len(rows) > 0 {
		return rows[0], nil
	}
	if v.track {
		v.tx.read[key] = 0
	}
	return nil, nil
}

// GetAll returns the committed rows that have some ids, by id.
func GetAll[T any, P pointerTo[T]](r Reader, ids []string) (map[string]*T, error) {
	rows, err := Find[T, P](r, func(db *gorm.DB) *gorm.DB { return db.Where("id IN ?", ids) })
	byID := make(map[string]*T, len(rows))
	for _, row := range rows {
		byID[P(row).row().ID] = row
	}
	return byID, err
}

// Version returns a row's committed version, which is 0 if there is none. An Update depends on it.
func Version(r Reader, table, id string) (version uint64, err error) {
	if v := r.view(); v.track {
		return v.tx.depend(rowKey{table, id}), nil
	}
	err = r.DB().Table(table).Where("id = ?", id).Select("version").Scan(&version).Error
	return version, err
}

// Match selects the rows whose columns equal the values. A nil Match selects all.
type Match map[string]any

// Select returns the matching rows, by id. In a Tx it sees that Tx's own puts and deletes.
func Select[T any, P pointerTo[T]](r Reader, match Match) ([]*T, error) {
	want := make(map[string]any, len(match))
	for column, value := range match {
		var err error
		want[column], err = columnValue(value)
		if err != nil {
			return nil, err
		}
	}
	rows, err := Find[T, P](r, func(db *gorm.DB) *gorm.DB { return db.Where(want).Order("id") })
	tx := r.view().tx
	if err != nil || tx == nil {
		return rows, err
	}
	pending := tx.pending[P(new(T)).TableName()]
	rows = slices.DeleteFunc(rows, func(row *T) bool { return pending[P(row).row().ID] != nil })
	for _, change := range pending {
		if row, ok := change.model.(P); ok && change.matches(want) {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b *T) int { return cmp.Compare(P(a).row().ID, P(b).row().ID) })
	return rows, nil
}

func (c *pendingWrite) matches(want map[string]any) bool {
	if c.decoded == nil && len(want) > 0 {
		c.decoded = map[string]any{}
		_ = decodeColumns(c.columns, c.decoded) // the Tx encoded them itself
	}
	for column, value := range want {
		if !reflect.DeepEqual(c.decoded[column], value) {
			return false
		}
	}
	return true
}

// Find returns the rows that a GORM query selects. It sees only what is committed.
func Find[T any, P pointerTo[T]](r Reader, query func(*gorm.DB) *gorm.DB) ([]*T, error) {
	v := r.view()
	table := P(new(T)).TableName()
	var rows []*T
	reads.Inc()
	if err := query(v.db).Find(&rows).Error; err != nil {
		return nil, fmt.Errorf("read %s: %w", table, err)
	}
	for _, row := range rows {
		if err := v.store.unseal(P(row)); err != nil {
			return nil, err
		}
		if v.track {
			v.tx.read[rowKey{table, P(row).row().ID}] = P(row).row().Version
		}
	}
	return rows, nil
}

var reads = promauto.NewCounter(prometheus.CounterOpts{
	Name: "holdfast_store_reads_total",
	Help: "Queries for rows that this node has made.",
})
