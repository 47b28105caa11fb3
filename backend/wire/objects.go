package wire

import (
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
)

// List is the shape of every list.
type List[T any] struct {
	Items []T `json:"items"`
}

// Ref names an object.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Node tells apart the objects of a kind that each node has its own of.
	Node string `json:"node,omitempty"`
}

// String gives the form "Subnet default/lcm", which errors and audit records use.
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// KindNames are what a kind is called.
type KindNames struct {
	// Name is the kind as documents spell it, such as "IpamHost".
	Name string `json:"name"`
	// Plural is the kind in the REST API's paths, such as "ipamhosts".
	Plural string `json:"plural"`
	// Aliases are further lower-case words for it, such as "host" and "hosts".
	Aliases    []string `json:"aliases,omitempty"`
	Namespaced bool     `json:"namespaced"`
	// Deletable is set by the catalog.
	Deletable bool `json:"deletable"`
}

// ResolveKind finds the kind that a user means by a word.
func ResolveKind(kinds []KindNames, word string) (KindNames, error) {
	var known []string
	for _, kind := range kinds {
		words := append([]string{strings.ToLower(kind.Name), kind.Plural}, kind.Aliases...)
		if slices.Contains(words, strings.ToLower(word)) {
			return kind, nil
		}
		known = append(known, kind.Plural)
	}
	if nearest := manifest.Nearest(word, known); nearest != "" {
		return KindNames{}, fault.New(fault.InvalidArgument, "there is no kind %q; did you mean %s?", word, nearest)
	}
	all := strings.Join(known, ", ")
	return KindNames{}, fault.New(fault.InvalidArgument, "there is no kind %q; the kinds are %s", word, all)
}

// Table is a list of objects as `get` prints it.
type Table struct {
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
}

// Match is an object that a search found.
type Match struct {
	Ref
	// Detail says what of it matched.
	Detail string `json:"detail,omitempty"`
}

// Editable is an object as its author would write it.
type Editable struct {
	// Manifest is YAML, with secrets masked.
	Manifest string `json:"manifest"`
	// Version changes with the manifest. An apply that gives it fails if somebody else's came between.
	Version string `json:"version"`
}
