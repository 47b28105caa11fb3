package state

import (
	"strconv"
	"time"

	"github.com/google/uuid"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/spec"
)

// Stored is what the rows of all kinds of document share.
type Stored[Spec any] struct {
	store.Row
	Namespace, Name  string
	UID              string
	Generation       int64
	Created, Updated time.Time
	Labels           map[string]string `gorm:"serializer:json"`
	Annotations      map[string]string `gorm:"serializer:json"`
	Spec             Spec              `gorm:"serializer:json"`
}

// Declared returns the document as its author last saved it, or nil for a row that is new. It may hold secrets.
func (o *Stored[Spec]) Declared(kind string) *spec.Document[Spec] {
	if o.ID == "" {
		return nil
	}
	metadata := manifest.Metadata{Name: o.Name, Namespace: o.Namespace, Labels: o.Labels, Annotations: o.Annotations}
	return &spec.Document[Spec]{APIVersion: spec.APIVersion, Kind: kind, Metadata: metadata, Spec: o.Spec}
}

// Masked returns the document as its author last saved it, with its secrets hidden.
func (o *Stored[Spec]) Masked(kind string) *spec.Document[Spec] { return spec.Masked(o.Declared(kind)) }

// Shown returns the document with all that the server adds.
func (o *Stored[Spec]) Shown(kind string, status any) *spec.Document[Spec] {
	document := o.Masked(kind)
	document.Metadata.UID = o.UID
	document.Metadata.Generation = o.Generation
	document.Metadata.CreationTimestamp = o.Created.UTC().Truncate(time.Second)
	document.Metadata.ResourceVersion = strconv.FormatUint(o.Version, 10)
	document.Status = status
	return document
}

// HasLabel reports whether the object has a label, with any value.
func (o *Stored[Spec]) HasLabel(key string) bool {
	_, has := o.Labels[key]
	return has
}

// Cluster returns the cluster that the object's labels name, or "".
func (o *Stored[Spec]) Cluster() string { return spec.ClusterOf(o.Labels) }

// Update makes the row say what a document does. The caller puts the row, unless the change is catalog.Unchanged.
func (o *Stored[Spec]) Update(tx *store.Tx, document *spec.Document[Spec], force bool) catalog.Change {
	before := o.Declared(document.Kind)
	change := o.UpdateWithoutDiff(tx.Now, document, force)
	tx.Fail(spec.Describe(&change, before, document))
	return change
}

// UpdateWithoutDiff is Update for a caller that writes the change's diff itself.
func (o *Stored[Spec]) UpdateWithoutDiff(now time.Time, document *spec.Document[Spec], force bool) catalog.Change {
	metadata := document.Metadata
	change := catalog.Change{
		Ref:    catalog.Ref{Kind: document.Kind, Namespace: metadata.Namespace, Name: metadata.Name},
		Action: catalog.ActionFor(o.Declared(document.Kind), document, force),
	}
	if change.Action == catalog.Unchanged {
		return change
	}
	if change.Action == catalog.Created {
		o.ID = spec.ID(metadata.Namespace, metadata.Name)
		o.Namespace = metadata.Namespace
		o.Name = metadata.Name
		o.UID = uuid.NewString()
		o.Created = now
	}
	o.Labels = metadata.Labels
	o.Annotations = metadata.Annotations
	o.Spec = document.Spec
	o.Generation++
	o.Updated = now
	return change
}
