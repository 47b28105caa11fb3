package catalog

import (
	"context"
	"slices"
	"strconv"
	"unicode/utf8"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/text"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// rowID is what every kind that can be applied calls its rows.
func rowID(r Ref) string {
	switch {
	case r.Node != "":
		return r.Node
	case r.Namespace != "":
		return r.Namespace + "/" + r.Name
	}
	return r.Name
}

// Edit returns an object to change and apply.
func (c *Catalog) Edit(ctx context.Context, ref Ref) (*wire.Editable, error) {
	if err := identity.Require(ctx, identity.Viewer, "read objects"); err != nil {
		return nil, err
	}
	kind, ref, err := c.complete(ref)
	if err != nil {
		return nil, err
	}
	if kind.StoredIn == "" {
		return nil, fault.New(fault.InvalidArgument, "%s have no manifest", kind.Plural)
	}
	if ref.Node == "" && kind.PerNode {
		return nil, fault.New(fault.InvalidArgument, "name the node that has this %s", kind.Name)
	}
	// The version is read first, so that it is never newer than the manifest.
	version, err := store.Version(c.store.Reader(ctx), kind.StoredIn, rowID(ref))
	if err != nil {
		return nil, err
	}
	items, err := kind.List(ctx, ref.Namespace, ref.Name)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(items, func(item Item) bool { return item.Node == ref.Node })
	if at < 0 {
		return nil, NotFound(ref)
	}
	declared := items[at].Declared
	if declared == nil {
		declared = items[at].Object
	}
	written, err := manifest.YAML(declared)
	return &wire.Editable{Manifest: written, Version: strconv.FormatUint(version, 10)}, err
}

// onlyAt lets a stage run if it is about one object, which is still at a version.
func (c *Catalog) onlyAt(version string, stage Stage) Stage {
	return func(tx *store.Tx) ([]Change, error) {
		changes, err := stage(tx)
		if err != nil {
			return nil, err
		}
		if len(changes) != 1 {
			return nil, fault.New(fault.InvalidArgument, "a version goes with one object, and this apply has %d", len(changes))
		}
		ref := changes[0].Ref
		kind, err := c.kind(ref.Kind)
		if err != nil {
			return nil, err
		}
		stored, err := store.Version(tx, kind.StoredIn, rowID(ref))
		if err != nil {
			return nil, err
		}
		switch {
		case strconv.FormatUint(stored, 10) == version:
			return changes, nil
		case version == "0":
			return nil, fault.New(fault.Conflict, "%s exists already; edit that, or choose another name", ref)
		case stored == 0:
			return nil, fault.New(fault.Conflict, "there is no %s now: it was deleted, or this has another name", ref)
		}
		return nil, fault.New(fault.Conflict,
			"somebody changed %s since you read it; read it again, and make your change to that", ref)
	}
}

// Schema returns the JSON Schema of a kind's documents.
func (c *Catalog) Schema(ctx context.Context, word string) (*manifest.Schema, error) {
	if err := identity.Require(ctx, identity.Viewer, "read schemas"); err != nil {
		return nil, err
	}
	kind, err := c.kind(word)
	if err == nil && kind.Schema == nil {
		err = fault.New(fault.InvalidArgument, "%s have no manifest", kind.Plural)
	}
	return kind.Schema, err
}

// SchemaOfAll returns one JSON Schema for any document that `apply` takes.
func (c *Catalog) SchemaOfAll(ctx context.Context) (map[string]any, error) {
	if err := identity.Require(ctx, identity.Viewer, "read schemas"); err != nil {
		return nil, err
	}
	type object = map[string]any
	definitions := object{}
	kinds := []string{}
	var choices []object
	for _, kind := range c.kinds {
		if kind.Schema != nil {
			definitions[kind.Name] = kind.Schema
			kinds = append(kinds, kind.Name)
			choices = append(choices, object{
				"if":   object{"required": []string{"kind"}, "properties": object{"kind": object{"const": kind.Name}}},
				"then": object{"$ref": "#/definitions/" + kind.Name},
			})
		}
	}
	listOf := func(pointer string) object { return object{"type": "array", "items": object{"$ref": pointer}} }
	controllers := listOf("#/definitions/Controller/properties/config")
	properties := object{
		"kind":               object{"enum": append(kinds, "List")},
		"items":              listOf("#"),
		"availability_plans": listOf("#/definitions/AvailabilityPlan/properties/config"),
		"controllers": object{
			"type":                 "object",
			"additionalProperties": false,
			"properties":           object{"infrastructure": controllers, "application": controllers},
		},
	}
	return object{
		"$schema":     "http://json-schema.org/draft-07/schema#",
		"title":       "A document for holdfast apply",
		"type":        "object",
		"definitions": definitions,
		"allOf":       choices,
		"properties":  properties,
	}, nil
}

// Text returns a file's text as Apply would read it, for an editor.
func (c *Catalog) Text(ctx context.Context, file manifest.File) (string, error) {
	if err := identity.Require(ctx, identity.Viewer, "open files"); err != nil {
		return "", err
	}
	if err := text.Check(file.Content); err != nil {
		return "", fault.New(fault.InvalidArgument, "%s %v", file.Name, err)
	}
	decoded := text.Decode(file.Content)
	if !utf8.Valid(decoded) {
		return "", fault.New(fault.InvalidArgument, "%s holds bytes that are not text; save it as UTF-8", file.Name)
	}
	return string(decoded), nil
}
