package graph

import (
	"holdfast/backend/base/fault"
	"holdfast/graph/generated/model"
)

const largestPage = 500

// pageLimit checks a page's size, and returns how many rows to read: one more, to see whether there is a next page.
func pageLimit(first int) (int, error) {
	if first < 0 || first > largestPage {
		return 0, fault.New(fault.InvalidArgument, "first must be from 0 to %d", largestPage)
	}
	return first + 1, nil
}

// pageOf cuts the rows that were read with pageLimit down to the page.
func pageOf[T any](rows []T, first int, cursorOf func(T) string) ([]T, *model.PageInfo) {
	info := &model.PageInfo{HasNextPage: len(rows) > first}
	rows = rows[:min(len(rows), first)]
	if len(rows) > 0 {
		info.EndCursor = new(cursorOf(rows[len(rows)-1]))
	}
	return rows, info
}

// orNull makes a lookup that found nothing a null, and not an error.
func orNull[T any](found *T, err error) (*T, error) {
	if fault.Is(err, fault.NotFound) {
		return nil, nil
	}
	return found, err
}

func orZero[T any](optional *T) (value T) {
	if optional != nil {
		value = *optional
	}
	return value
}

func pointers[T any](values []T) []*T {
	out := make([]*T, len(values))
	for i := range values {
		out[i] = &values[i]
	}
	return out
}

func nullIfZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
