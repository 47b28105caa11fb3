package manifest

import (
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"holdfast/backend/base/secret"
)

// Schema is a JSON Schema of a document, or of one of its fields. Editors and the console's forms both read it.
type Schema struct {
	// Type is a name, or a list of them.
	Type        any                `json:"type,omitempty"`
	Description string             `json:"description,omitempty"`
	Const       string             `json:"const,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Default     any                `json:"default,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	// Others is false for a struct, and the values' schema for a map.
	Others any     `json:"additionalProperties,omitempty"`
	Items  *Schema `json:"items,omitempty"`
	// WriteOnly marks a secret.
	WriteOnly bool `json:"writeOnly,omitempty"`

	// Order lists the properties that a form shows.
	Order []string `json:"x-order,omitempty"`
	// Names says what a value names, such as a site, and Lines that it has several.
	Names string `json:"x-names,omitempty"`
	Lines bool   `json:"x-lines,omitempty"`
}

// SchemaOf describes what Decode reads into a document. It panics on a guide that does not fit.
//
// Each line of the guide is `path | traits | description`.
// A path passes through lists, and one that starts with * fits any path that ends so.
// The traits are required, hidden, lines, names=WHAT, default=VALUE, const=VALUE and choices=A,B.
func SchemaOf(document any, guide string) *Schema {
	d := describer{used: map[int]bool{}}
	for line := range strings.Lines(guide) {
		if cells := strings.SplitN(line, "|", 3); len(cells) == 3 {
			d.lines = append(d.lines, guideLine{
				path:   strings.TrimSpace(cells[0]),
				traits: strings.Fields(cells[1]),
				help:   strings.TrimSpace(cells[2]),
			})
		}
	}
	schema := d.describe(reflect.TypeOf(document), "")
	for i, line := range d.lines {
		if !d.used[i] && !strings.HasPrefix(line.path, "*") {
			panic(fmt.Sprintf("manifest: %T has no field %s", document, line.path))
		}
	}
	return schema
}

type guideLine struct {
	path   string
	traits []string
	help   string
}

type describer struct {
	lines []guideLine
	used  map[int]bool
}

var scalars = []string{"string", "number", "boolean"}

func (d describer) describe(t reflect.Type, path string) *Schema {
	switch reflect.New(t).Interface().(type) {
	case *json.RawMessage, *any:
		return &Schema{}
	case *secret.Value:
		return &Schema{Type: "string", WriteOnly: true}
	case encoding.TextUnmarshaler:
		return &Schema{Type: "string"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return d.describe(t.Elem(), path)
	case reflect.Struct:
		return d.describeStruct(t, path)
	case reflect.Slice:
		return &Schema{Type: "array", Items: d.describe(t.Elem(), path)}
	case reflect.Map:
		if t.Elem().Kind() == reflect.String {
			return &Schema{Type: "object", Others: &Schema{Type: scalars}}
		}
		return &Schema{Type: "object", Others: d.describe(t.Elem(), path)}
	}
	return &Schema{
		Type: map[reflect.Kind]string{
			reflect.String:  "string",
			reflect.Bool:    "boolean",
			reflect.Int:     "integer",
			reflect.Int64:   "integer",
			reflect.Float64: "number",
		}[t.Kind()],
	}
}

func (d describer) describeStruct(t reflect.Type, parent string) *Schema {
	s := &Schema{Type: "object", Properties: map[string]*Schema{}, Others: false}
	keys := keysOf(t)
	if _, short := reflect.New(t).Interface().(Shorthand); short {
		s.Type = []string{"object", "string"}
	}
	for _, name := range keys.ignored {
		s.Properties[name] = &Schema{Description: "The node sets this, and ignores it in a document."}
	}
	asDeclared := func(a, b string) int { return slices.Compare(keys.fields[a], keys.fields[b]) }
	for _, name := range slices.SortedFunc(maps.Keys(keys.fields), asDeclared) {
		if s.Properties[name] != nil {
			continue
		}
		path := keyPath(parent, name)
		field := d.describe(t.FieldByIndex(keys.fields[name]).Type, path)
		traits := d.annotate(field, path)
		s.Properties[name] = field
		if slices.Contains(traits, "required") {
			s.Required = append(s.Required, name)
		}
		if !slices.Contains(traits, "hidden") && field.Const == "" {
			s.Order = append(s.Order, name)
		}
	}
	return s
}

// annotate takes the first line that fits.
func (d describer) annotate(s *Schema, path string) (traits []string) {
	at := slices.IndexFunc(d.lines, func(line guideLine) bool {
		end, anywhere := strings.CutPrefix(line.path, "*")
		return line.path == path || anywhere && strings.HasSuffix("."+path, "."+end)
	})
	if at < 0 {
		return nil
	}
	d.used[at] = true
	s.Description = d.lines[at].help
	one := s
	if s.Items != nil {
		one = s.Items
	}
	for _, trait := range d.lines[at].traits {
		name, value, _ := strings.Cut(trait, "=")
		switch name {
		case "required", "hidden":
		case "lines":
			s.Lines = true
		case "names":
			one.Names = value
		case "const":
			s.Const = value
		case "choices":
			one.Enum = strings.Split(value, ",")
		case "default":
			s.Default = value
			if s.Type != "string" {
				s.Default = json.RawMessage(value)
			}
		default:
			panic("manifest: there is no trait " + trait)
		}
	}
	return d.lines[at].traits
}
