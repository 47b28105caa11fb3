package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v4"

	"holdfast/backend/base/secret"
)

// YAML writes a value as its JSON would read, with keys in the same order and secrets masked.
func YAML(value any) (string, error) { return marshal(value, nil) }

// Equal reports whether two pointers to documents say the same, secrets included.
func Equal[T any](a, b *T) bool {
	first, err := json.Marshal(a)
	if err != nil {
		return false
	}
	second, err := json.Marshal(b)
	if err != nil {
		return false
	}
	return bytes.Equal(first, second) && maps.Equal(secret.Collect(a), secret.Collect(b))
}

// Diff returns the unified diff of two documents as masked YAML. A nil one counts as empty.
// A secret that differs shows as a changed line, with neither value.
func Diff[T any](before, after *T) (string, error) {
	var changed []string
	old := secret.Collect(before)
	for path, plain := range secret.Collect(after) {
		was, ok := old[path]
		if ok && was != plain {
			changed = append(changed, path)
		}
	}
	from, err := marshal(before, nil)
	if err != nil {
		return "", err
	}
	to, err := marshal(after, changed)
	if err != nil {
		return "", err
	}
	return DiffText(from, to), nil
}

// DiffText returns the unified diff of two texts, or "" when they are equal.
func DiffText(before, after string) string {
	if before != "" || after == "" {
		return udiff.Unified("before", "after", before, after)
	}
	// A new object is one insertion, which takes no searching for.
	insertion := []udiff.Edit{{New: after}}
	diff, _ := udiff.ToUnified("before", "after", "", insertion, udiff.DefaultContextLines) // it is within bounds
	return diff
}

// Retitle returns a diff of this package's with a title in the place of the word "after" in its header.
func Retitle(diff, title string) string {
	return "--- before\n+++ " + title + "\n" + strings.TrimPrefix(diff, "--- before\n+++ after\n")
}

func marshal(value any, changedPaths []string) (string, error) {
	v := reflect.ValueOf(value)
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return "", nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	root, err := newJSONParser(data).value()
	if err != nil {
		return "", err
	}
	chooseStyles(root)
	for _, path := range changedPaths {
		found, _ := locate(pair{root, root}, path)
		found.value.LineComment = "changed"
	}
	var out strings.Builder
	dumper, err := yaml.NewDumper(&out, yaml.WithIndent(2), yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
	if err != nil {
		return "", err
	}
	err = errors.Join(dumper.Dump(root), dumper.Close())
	return out.String(), err
}

// misread matches the strings that a YAML 1.1 parser takes for something else:
// its booleans, its merge key, and numbers in base 60, which some MACs look like.
var misread = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|<<|=|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?)$`)

func chooseStyles(node *yaml.Node) {
	switch {
	case node.Tag != "!!str":
	case (len(node.Value) <= 3 || strings.Contains(node.Value, ":")) && misread.MatchString(node.Value):
		node.Style = yaml.DoubleQuotedStyle
	case strings.Contains(node.Value, "\n"):
		node.Style = yaml.LiteralStyle
		if strings.ContainsAny(node.Value[:1], "\t\n") || strings.ContainsAny(node.Value, "\u0085\u2028\u2029") {
			node.Style = yaml.DoubleQuotedStyle // a block would not read back the same
		}
	}
	for _, inner := range node.Content {
		chooseStyles(inner)
	}
}
