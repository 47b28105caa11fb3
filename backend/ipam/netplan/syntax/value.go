// Package syntax reads a netplan file into checked values, and writes those out in one canonical form.
package syntax

import (
	"slices"
	"strconv"
)

// Kind is the form of a value.
type Kind uint8

// The kinds.
const (
	Scalar Kind = iota
	List
	Mapping
)

// Value is a checked part of a netplan file, in canonical form. A nil value is
// an absent one, and answers every question with nothing.
type Value struct {
	Key      string // when the parent is a mapping
	Kind     Kind
	Text     string
	literal  bool // a number or boolean, written without quotes
	Children []*Value
}

// All returns the items of a list, or the entries of a mapping.
func (v *Value) All() []*Value {
	if v == nil {
		return nil
	}
	return v.Children
}

// Get returns the entry with a key, or nil.
func (v *Value) Get(key string) *Value {
	for _, child := range v.All() {
		if child.Key == key {
			return child
		}
	}
	return nil
}

// Has reports whether there is an entry with a key.
func (v *Value) Has(key string) bool { return v.Get(key) != nil }

// Str returns the text of the entry with a key, or "".
func (v *Value) Str(key string) string {
	if child := v.Get(key); child != nil {
		return child.Text
	}
	return ""
}

// IsTrue reports whether the entry with a key is the boolean true.
func (v *Value) IsTrue(key string) bool { return v.Str(key) == "true" }

// Number returns the entry with a key as a number, or 0 if it is absent or no number.
func (v *Value) Number(key string) int64 {
	if !v.Has(key) {
		return 0
	}
	n, err := strconv.ParseInt(v.Str(key), 10, 64)
	if err != nil {
		return 0
	}
	return n
}

// Merge lays a later file over an earlier one, as netplan does: its scalars win, and its lists are appended.
func Merge(earlier, later *Value) *Value {
	if earlier == nil || later == nil || earlier.Kind != later.Kind || later.Kind == Scalar {
		return later
	}
	for _, child := range later.Children {
		i := -1
		if later.Kind == Mapping {
			i = slices.IndexFunc(earlier.Children, func(other *Value) bool { return other.Key == child.Key })
		}
		if i < 0 {
			earlier.Children = append(earlier.Children, child)
		} else {
			earlier.Children[i] = Merge(earlier.Children[i], child)
		}
	}
	return earlier
}
