package view

import (
	"context"
	"iter"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/state"
)

// A page is what a slow reader of a list keeps in the node's memory.
const (
	hostsPerPage     = 50
	addressesPerPage = 250
)

// pageReader returns the items that follow an id, and the last id that it looked at, which is "" at the end.
type pageReader func(r store.Reader, l *layout.Layout, after string) (items []catalog.Item, last string, err error)

// pages reads each page at a moment of its own, so that no reader can hold the database open.
// An object that exists throughout comes exactly once.
func pages(ctx context.Context, st *store.Store, read pageReader) iter.Seq2[[]catalog.Item, error] {
	return func(yield func([]catalog.Item, error) bool) {
		var l *layout.Layout
		var layoutAt uint64
		for last := ""; ; {
			items, err := Read(ctx, st, func(r store.Reader) (items []catalog.Item, err error) {
				version, err := store.GuardVersion(r, state.LayoutGuard)
				if err == nil && (l == nil || version != layoutAt) {
					layoutAt = version
					l, err = layout.Read(r)
				}
				if err == nil {
					items, last, err = read(r, l, last)
				}
				return items, err
			})
			if !yield(items, err) || err != nil || last == "" {
				return
			}
		}
	}
}
