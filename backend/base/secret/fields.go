package secret

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"sync"
)

// Collect returns the plain text of each secret that is set below root, by its path
// of JSON names, such as "spec.database.password". Root is a pointer to a struct.
func Collect(root any) map[string]string {
	found := map[string]string{}
	walk(reflect.ValueOf(root), "", func(path string, v *Value) {
		if !v.IsZero() {
			found[path] = v.Reveal()
		}
	})
	return found
}

// Unmask replaces each mask below root with the plain text at its path in stored.
// It returns the paths of the masks for which there is none.
func Unmask(root any, stored map[string]string) (missing []string) {
	walk(reflect.ValueOf(root), "", func(path string, v *Value) {
		if !v.IsMasked() {
			return
		}
		if plain, ok := stored[path]; ok {
			*v = New(plain)
		} else {
			missing = append(missing, path)
		}
	})
	return missing
}

var valueType = reflect.TypeFor[Value]()

func walk(v reflect.Value, path string, visit func(string, *Value)) {
	if !holdsSecrets(v.Type()) {
		return
	}
	switch {
	case v.Type() == valueType:
		visit(path, v.Addr().Interface().(*Value))
	case v.Kind() == reflect.Pointer:
		if !v.IsNil() {
			walk(v.Elem(), path, visit)
		}
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), fmt.Sprintf("%s[%d]", path, i), visit)
		}
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() || field.Anonymous {
				walk(value, fieldPath(path, field), visit)
			}
		}
	default:
		panic(fmt.Sprintf("secret: %s keeps secrets in a %s; use a struct or a slice", path, v.Kind()))
	}
}

func fieldPath(parent string, field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	if name == "" && field.Anonymous {
		return parent
	}
	return strings.TrimPrefix(parent+"."+cmp.Or(name, field.Name), ".")
}

// holders remembers the answers of holdsSecrets, so that rows without secrets cost one lookup.
var holders sync.Map

func holdsSecrets(t reflect.Type) bool {
	if known, ok := holders.Load(t); ok {
		return known.(bool)
	}
	holds := reachesValue(t, map[reflect.Type]bool{})
	holders.Store(t, holds)
	return holds
}

func reachesValue(t reflect.Type, seen map[reflect.Type]bool) bool {
	if t == valueType {
		return true
	}
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return reachesValue(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if reachesValue(field.Type, seen) {
				return true
			}
		}
	}
	return false
}
