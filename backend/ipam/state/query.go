package state

import (
	"slices"

	"gorm.io/gorm"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/spec"
)

// model lets a generic function name a row's struct, and still pass it to the store.
type model[T any] interface {
	*T
	store.Model
}

const idsPerQuery = 500

// FindIn returns the rows in which a column has one of the values.
func FindIn[T any, P model[T]](r store.Reader, column string, values []string) ([]*T, error) {
	var all []*T
	for chunk := range slices.Chunk(values, idsPerQuery) {
		rows, err := store.Find[T, P](r, func(db *gorm.DB) *gorm.DB { return db.Where(column+" IN ?", chunk) })
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// FindNamed returns the documents in a namespace, or in all when that is "". With a name it returns at most that one.
func FindNamed[T any, P model[T]](r store.Reader, namespace, name string) ([]*T, error) {
	return store.Find[T, P](r, func(db *gorm.DB) *gorm.DB { return Named(db, namespace, name).Order("id") })
}

// Named narrows a query to a namespace and a name. Either may be empty.
func Named(db *gorm.DB, namespace, name string) *gorm.DB {
	switch {
	case namespace != "" && name != "":
		return db.Where("id = ?", spec.ID(namespace, name))
	case namespace != "":
		return WithPrefix(db, namespace+"/")
	case name != "":
		return db.Where("name = ?", name)
	}
	return db
}

// WithPrefix narrows a query by the start of the id, through the primary key. Ids are ASCII.
func WithPrefix(db *gorm.DB, prefix string) *gorm.DB {
	return db.Where("id >= ? AND id < ?", prefix, prefix+"\x7f")
}

// EachLabeled reads as much of each host's row as it takes to match labels, names and MACs.
func EachLabeled(db *gorm.DB, visit func(*HostRow)) error {
	db = db.Model(&HostRow{}).Select("id", "name", "uid", "labels", "spec", "aliases")
	rows, err := db.Rows()
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var row HostRow
		if err := db.ScanRows(rows, &row); err != nil {
			return err
		}
		visit(&row)
	}
	return rows.Err()
}

// SelectHosts returns in order the ids of the hosts that a label selector matches.
func SelectHosts(r store.Reader, namespace, labels string) ([]string, error) {
	selector, err := catalog.ParseSelector(labels)
	if err != nil {
		return nil, err
	}
	var ids []string
	query := Named(r.DB(), namespace, "").Order("id")
	if len(selector) == 0 {
		err := query.Model(&HostRow{}).Pluck("id", &ids).Error
		return ids, err
	}
	err = EachLabeled(query, func(row *HostRow) {
		if selector.Matches(row.AllLabels()) {
			ids = append(ids, row.ID)
		}
	})
	return ids, err
}
