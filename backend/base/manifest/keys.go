package manifest

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/unicode/norm"
)

// KeyIgnorer is a struct with keys that the server sets. They are skipped,
// so that what `get` printed can be applied again.
type KeyIgnorer interface {
	IgnoredKeys() []string
}

// KeyRefuser is a struct with keys that users may well write, and that cannot be honoured.
// Each maps to a message that says what to do instead. A key that ends in * is a prefix.
type KeyRefuser interface {
	RefusedKeys() map[string]string
}

// structKeys is how a struct type reads a mapping.
type structKeys struct {
	fields  map[string][]int
	ignored []string
	refused map[string]string
}

var structKeysByType sync.Map

func keysOf(t reflect.Type) *structKeys {
	if known, ok := structKeysByType.Load(t); ok {
		return known.(*structKeys)
	}
	keys := &structKeys{fields: map[string][]int{}}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" && name != "-" {
			keys.fields[name] = field.Index
		}
	}
	if ignorer, ok := reflect.New(t).Interface().(KeyIgnorer); ok {
		keys.ignored = ignorer.IgnoredKeys()
	}
	if refuser, ok := reflect.New(t).Interface().(KeyRefuser); ok {
		keys.refused = refuser.RefusedKeys()
	}
	structKeysByType.Store(t, keys)
	return keys
}

func (k *structKeys) refusal(key string) string {
	for pattern, message := range k.refused {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		if key == pattern || isPrefix && strings.HasPrefix(key, prefix) {
			return message
		}
	}
	return ""
}

func (d *decoder) decodeStruct(node *yaml.Node, into reflect.Value, parent string) {
	keys := keysOf(into.Type())
	d.eachKey(node, parent, func(p pair, path string) {
		key := p.key.Value
		field, known := keys.fields[key]
		refusal := keys.refusal(key)
		switch {
		case slices.Contains(keys.ignored, key):
		case refusal != "":
			d.reject(p.key, path, "%s", refusal)
		case known:
			d.decode(p.value, into.FieldByIndex(field), path)
		case !d.silent():
			d.describeUnknown(p, parent, slices.Sorted(maps.Keys(keys.fields)))
		}
	})
}

func (d *decoder) describeUnknown(p pair, parent string, known []string) {
	key := p.key.Value
	path := keyPath(parent, key)
	nearest := Nearest(key, known)
	var message string
	switch {
	// In {password:abc} or {password: a,bc}, what YAML takes for a key is part of a secret.
	case strings.ContainsAny(key, ": =") || nearest == "" && isNull(p.value):
		path = parent
		message = "found text that is not a known key; write `key: value` with the space, " +
			"and put quotes around a value that holds a comma"
	case nearest == "":
		message = "unknown key; the known ones are " + strings.Join(known, ", ")
		d.unread = append(d.unread, path)
	default:
		message = "unknown key; did you mean " + nearest + "?"
		d.unread = append(d.unread, path, keyPath(parent, nearest))
	}
	d.Problems = append(d.Problems, d.remark(p.key, path, "%s", message))
}

// Nearest returns the known word that word is most likely a slip for, or "".
func Nearest(word string, known []string) string {
	if len(word) > 400 {
		return ""
	}
	word = plainWord(word)
	letters := utf8.RuneCountInString(word)
	nearest := ""
	fewest := max(2, letters/3) + 1
	for _, candidate := range known {
		edits := levenshtein.ComputeDistance(word, plainWord(candidate))
		if letters > 3 && strings.HasPrefix(plainWord(candidate), word) {
			edits = min(edits, 2)
		}
		if edits < fewest && edits < letters {
			nearest = candidate
			fewest = edits
		}
	}
	return nearest
}

var withoutJoiners = strings.NewReplacer("_", "", "-", "")

// plainWord drops case and joiners, and narrows the full-width letters of an East Asian keyboard.
func plainWord(word string) string {
	return strings.ToLower(withoutJoiners.Replace(norm.NFKC.String(word)))
}
