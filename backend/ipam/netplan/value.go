package netplan

import "strconv"

type kind uint8

const (
	scalar kind = iota
	list
	mapping
)

// value is a checked part of a netplan file, in canonical form. A nil value is
// an absent one, and answers every question with nothing.
type value struct {
	key      string // when the parent is a mapping
	kind     kind
	text     string
	literal  bool // a number or boolean, written without quotes
	children []*value
}

func (v *value) all() []*value {
	if v == nil {
		return nil
	}
	return v.children
}

func (v *value) get(key string) *value {
	for _, child := range v.all() {
		if child.key == key {
			return child
		}
	}
	return nil
}

func (v *value) has(key string) bool { return v.get(key) != nil }

func (v *value) str(key string) string {
	if child := v.get(key); child != nil {
		return child.text
	}
	return ""
}

func (v *value) isTrue(key string) bool { return v.str(key) == "true" }

// number returns 0 for an absent key.
func (v *value) number(key string) int64 {
	text := v.str(key)
	if text == "" {
		return 0
	}
	n, _ := strconv.ParseInt(text, 10, 64) // checked when it was read
	return n
}
