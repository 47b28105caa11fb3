package contract

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// schema is the part of JSON Schema that the REST API and the manifests use.
type schema struct {
	Ref                  string `json:"$ref"`
	Type                 any    // one name, or several
	Const, Default       any
	Enum                 []any
	Required             []string
	Properties           map[string]*schema
	Items                *schema
	AdditionalProperties json.RawMessage
	Pattern, Format      string

	Minimum, MinLength, MinItems *float64
	Maximum, MaxLength, MaxItems *float64
}

func (s *schema) types() []any {
	several, ok := s.Type.([]any)
	if ok || s.Type == nil {
		return several
	}
	return []any{s.Type}
}

// walk goes through a schema, naming each part by its path, so that a type's own name can change freely.
type walk struct {
	named map[string]*schema
	note  func(at string, s *schema)
}

func (w walk) visit(at string, s *schema, above ...string) {
	if s == nil || slices.Contains(above, s.Ref) {
		return
	}
	if s.Ref != "" {
		w.visit(at, w.named[s.Ref[strings.LastIndex(s.Ref, "/")+1:]], append(above, s.Ref)...)
		return
	}
	w.note(at, s)
	w.visit(at+"[]", s.Items, above...)
	for name, property := range s.Properties {
		w.visit(at+"."+name, property, above...)
	}
	if values := new(schema); json.Unmarshal(s.AdditionalProperties, values) == nil {
		w.visit(at+".*", values, above...)
	}
}

func (t *Terms) taken(at string, s *schema) {
	t.offer("%s", at)
	for _, name := range s.types() {
		t.offer("%s takes %s", at, name)
	}
	for _, value := range s.Enum {
		t.offer("%s takes %q", at, value)
	}
	if s.Default != nil {
		t.offer("%s is by default %v", at, s.Default)
	}
	for _, name := range s.Required {
		t.demand(at, "needs "+name, 0)
	}
	limits := map[string]bool{
		"is one of a list":         s.Enum != nil,
		fmt.Sprint("is ", s.Const): s.Const != nil,
		"matches " + s.Pattern:     s.Pattern != "",
	}
	for words, made := range limits {
		if made {
			t.demand(at, words, 0)
		}
	}
	ranges := map[string][2]*float64{
		"value":  {s.Minimum, s.Maximum},
		"length": {s.MinLength, s.MaxLength},
		"count":  {s.MinItems, s.MaxItems},
	}
	for words, bounds := range ranges {
		if least := bounds[0]; least != nil {
			t.demand(at, "has a least "+words, *least)
		}
		if most := bounds[1]; most != nil {
			t.demand(at, "has a greatest "+words, -*most)
		}
	}
}

func (t *Terms) given(at string, s *schema) {
	t.offer("%s", at)
	for _, name := range s.types() {
		if name != "null" {
			t.offer("%s is %s", at, strings.TrimSpace(fmt.Sprint(name, " ", s.Format)))
		}
	}
	if !slices.Contains(s.types(), "null") {
		t.offer("%s is never null", at)
	}
	for _, name := range s.Required {
		t.offer("%s always has %s", at, name)
	}
}

// Manifests reads the JSON Schema of the documents that apply takes.
func Manifests(text string) (*Terms, error) {
	var document struct{ Definitions map[string]*schema }
	t := newTerms()
	err := json.Unmarshal([]byte(text), &document)
	for kind, s := range document.Definitions {
		walk{note: t.taken}.visit(kind, s)
	}
	return t, err
}
