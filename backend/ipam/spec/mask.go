package spec

import (
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/netplan"
)

// TextOf returns the netplan text in a spec, or nil for a kind that has none.
func TextOf[Spec any](spec *Spec) *string {
	switch spec := any(spec).(type) {
	case *Template:
		return &spec.Text
	case *Host:
		return &spec.TemplateOverride
	}
	return nil
}

// Masked returns a document with the passwords and keys in its netplan text hidden. Nil stays nil.
func Masked[Spec any](document *Document[Spec]) *Document[Spec] { return maskedAfter(nil, document) }

func maskedAfter[Spec any](before, document *Document[Spec]) *Document[Spec] {
	if document == nil || TextOf(&document.Spec) == nil {
		return document
	}
	earlier := ""
	if before != nil {
		earlier = *TextOf(&before.Spec)
	}
	masked := *document
	text := TextOf(&masked.Spec)
	*text = netplan.MaskChanged(earlier, *text)
	return &masked
}

// Describe writes the diff of a change to a document, with its secrets hidden.
func Describe[Spec any](change *catalog.Change, before, after *Document[Spec]) error {
	return catalog.Describe(change, Masked(before), maskedAfter(before, after))
}

// Unmasked returns what a document says, with the stored secret wherever it has the mask. Stored may be nil.
func Unmasked[Spec any](in *Incoming[Spec], path string, stored *Document[Spec]) Document[Spec] {
	body, earlier := in.Body, ""
	if stored != nil {
		earlier = *TextOf(&stored.Spec)
	}
	text := TextOf(&body.Spec)
	unmasked, err := netplan.Unmask(*text, earlier)
	if err != nil {
		in.Problem(path, "%v", err)
		return body
	}
	*text = unmasked
	return body
}
