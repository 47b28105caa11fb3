package driver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Params are a binding's parameters, each as JSON.
type Params map[string]json.RawMessage

// textOf gives a string, a number or a flag as it was written, and a list of them with commas between.
func textOf(raw json.RawMessage) (text string, ok bool) {
	if len(raw) == 0 {
		return "", true
	}
	if err := json.Unmarshal(raw, &text); err == nil {
		return text, true
	}
	var items []json.RawMessage
	if err := json.Unmarshal(raw, &items); err != nil {
		return string(raw), raw[0] != '{'
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i], ok = textOf(item)
		if !ok {
			return "", false
		}
	}
	return strings.Join(texts, ","), true
}

// Text returns a parameter's value, or its default.
func (p Params) Text(field Field) string {
	text, _ := textOf(p[field.Name])
	return cmp.Or(text, field.Default)
}

// BySite returns the values of a parameter of that shape.
func (p Params) BySite(field Field) map[string]string {
	var entries Params
	_ = json.Unmarshal(p[field.Name], &entries) // Problem has checked it
	values := map[string]string{}
	for site, raw := range entries {
		values[site], _ = textOf(raw)
	}
	return values
}

// Problem says what is wrong with a parameter, in a plan with some sites.
func (p Params) Problem(field Field, sites []string) error {
	raw := p[field.Name]
	if field.Shape != BySite || raw == nil {
		text, ok := textOf(raw)
		if !ok || field.Shape != List && len(raw) > 0 && raw[0] == '[' {
			return fmt.Errorf("must be %s", field.wanted())
		}
		return field.Problem(text)
	}
	values := p.BySite(field)
	if !slices.Equal(slices.Sorted(maps.Keys(values)), slices.Sorted(slices.Values(sites))) {
		return fmt.Errorf("must have one entry for each of the sites %s", strings.Join(sites, ", "))
	}
	for _, site := range sites {
		if err := field.Needed().Problem(values[site]); err != nil {
			return fmt.Errorf("the entry for site %s %w", site, err)
		}
	}
	if len(slices.Compact(slices.Sorted(maps.Values(values)))) < len(values) {
		return errors.New("must be different for each site")
	}
	return nil
}
