package ipam

import (
	"fmt"
	"slices"
	"strings"

	"gorm.io/gorm"

	"holdfast/backend/core/store"
)

// model lets a generic function name a row's struct, and still pass it to the store.
type model[T any] interface {
	*T
	store.Model
}

// findIn returns the rows in which a column has one of the values.
func findIn[T any, P model[T]](r store.Reader, column string, values []string) (all []*T, err error) {
	for chunk := range slices.Chunk(values, 500) {
		rows, err := store.Find[T, P](r, func(db *gorm.DB) *gorm.DB { return db.Where(column+" IN ?", chunk) })
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// findNamed returns the documents in a namespace, or in all when that is "". With a name it returns at most that one.
func findNamed[T any, P model[T]](r store.Reader, namespace, name string) ([]*T, error) {
	return store.Find[T, P](r, func(db *gorm.DB) *gorm.DB { return named(db, namespace, name).Order("id") })
}

func named(db *gorm.DB, namespace, name string) *gorm.DB {
	switch {
	case namespace != "" && name != "":
		return db.Where("id = ?", idOf(namespace, name))
	case namespace != "":
		return withPrefix(db, namespace+"/")
	case name != "":
		return db.Where("name = ?", name)
	}
	return db
}

// withPrefix selects by the start of the id, through the primary key. Ids are ASCII.
func withPrefix(db *gorm.DB, prefix string) *gorm.DB {
	return db.Where("id >= ? AND id < ?", prefix, prefix+"\x7f")
}

func indexBy[T any](rows []T, key func(T) string) map[string]T {
	index := make(map[string]T, len(rows))
	for _, row := range rows {
		index[key(row)] = row
	}
	return index
}

func each[T, U any](items []T, convert func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}

func keep[T any](items []T, wanted func(T) bool) (kept []T) {
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// some names the first few of a list, for a message.
func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func hostCount(n int) string {
	if n == 1 {
		return "1 host"
	}
	return fmt.Sprintf("%d hosts", n)
}
