package webhook

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/trust"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

//go:embed fields.txt
var fields string

// Document is a Webhook as users write it.
type Document = manifest.Object[Spec]

func (r *row) document() *Document {
	if r == nil {
		return nil
	}
	return manifest.NewObject(kind, r.ID, r.Spec)
}

func refOf(name string) catalog.Ref { return catalog.Ref{Kind: kind, Name: name} }

// Kinds returns the kind Webhook, for the catalog.
func (s *Service) Kinds() catalog.Group {
	resource := &catalog.Resource[Document]{
		Kind: catalog.Kind{
			Names:    catalog.Names{Name: kind, Plural: "webhooks"},
			Schema:   manifest.SchemaOf(Document{}, fields),
			StoredIn: Table,
			Columns:  []string{"FORMAT", "EVENTS", "FAILURE"},
			List:     s.items,
			Delete:   remove,
		},
		APIVersion: manifest.APIVersion,
		Validate:   validate,
		Load:       load,
		Stage:      stage,
	}
	return resource.Group()
}

const shortestSecret = 16

func validate(in *catalog.Incoming[Document]) {
	spec := &in.Body.Spec
	if !spec.URL.IsMasked() && !isWebURL(spec.URL.Reveal()) {
		in.Problem("spec.url", "must be a URL that starts with https:// or http://")
	}
	spec.Format = cmp.Or(spec.Format, formatJSON)
	if _, known := formats[spec.Format]; !known {
		in.Problem("spec.format", "must be json, slack, teams or pagerduty")
	}
	switch pages := spec.Format == formatPagerDuty; {
	case pages && spec.RoutingKey.IsZero():
		in.Problem("spec.routingKey", "is missing; give the key of the service's Events API v2 integration")
	case !pages && !spec.RoutingKey.IsZero():
		in.Problem("spec.routingKey", "is for the format pagerduty alone; remove it")
	case pages && len(spec.Events) == 0:
		spec.Events = []audit.Topic{audit.Alerts}
	}
	unsigned := spec.Secret.IsZero() && spec.Format != formatJSON
	if !unsigned && !spec.Secret.IsMasked() && len(signingKey(spec.Secret)) < shortestSecret {
		in.Problem("spec.secret",
			"takes at least %d characters: the receiver checks each message's signature with it", shortestSecret)
	}
	topics := []audit.Topic{audit.Approvals, audit.Alerts}
	if len(spec.Events) == 0 {
		spec.Events = topics
	}
	for i, topic := range spec.Events {
		if !slices.Contains(topics, topic) {
			in.Problem(fmt.Sprintf("spec.events[%d]", i), "must be approvals or alerts")
		}
	}
	if _, err := trust.TLS(spec.CA); err != nil {
		in.Problem("spec.ca", "%v", err)
	}
}

func isWebURL(text string) bool {
	target, err := url.Parse(text)
	return err == nil && target.Host != "" && (target.Scheme == "http" || target.Scheme == "https")
}

func load(tx *store.Tx, in *catalog.Incoming[Document]) (*Document, error) {
	stored, err := store.Get[row](tx, in.Ref.Name)
	return stored.document(), err
}

func stage(ctx context.Context, tx *store.Tx, update *catalog.Update[Document]) error {
	if err := identity.Require(ctx, identity.Admin, "change webhooks"); err != nil {
		return err
	}
	name, format := update.Ref.Name, update.Body.Spec.Format
	if (format == formatTeams || format == formatPagerDuty) && store.FormatOf(tx) < incidentsFormat {
		update.Problem("spec.format", "this needs every node to run the new version; finish the upgrade first")
	}
	if update.Before != nil && format != formatPagerDuty {
		forgetIncidents(tx, name, update.Before.Spec)
	}
	if update.Before == nil {
		// A new webhook is told only of what happens from now on.
		head, err := audit.Head(tx)
		if err != nil {
			return err
		}
		tx.Put(&cursor{Row: store.Row{ID: name}, Seq: head.Seq})
	}
	tx.Put(&row{Row: store.Row{ID: name}, Spec: update.Body.Spec})
	return nil
}

func remove(ctx context.Context, tx *store.Tx, ref catalog.Ref) (catalog.Change, error) {
	stored, err := find(ctx, tx, ref.Name, "delete webhooks")
	if err != nil {
		return catalog.Change{}, err
	}
	tx.Delete(stored)
	forgetIncidents(tx, ref.Name, stored.Spec)
	tx.Delete(&cursor{Row: store.Row{ID: ref.Name}})
	return catalog.Deletion(ref, stored.document())
}

func (s *Service) items(ctx context.Context, _, name string) ([]catalog.Item, error) {
	all, err := s.List(ctx)
	return catalog.Items(all, name, itemOf), err
}

func itemOf(w *Webhook) catalog.Item {
	declared := manifest.NewObject(kind, w.Name, w.Spec)
	shown := *declared
	shown.Status = w.Status
	cells := []string{w.Format, strings.Join(w.Topics(), ","), w.Failure}
	return catalog.Item{Name: w.Name, Object: &shown, Declared: declared, Cells: cells}
}

// Webhook is one as people see it.
type Webhook struct {
	Name string
	Spec
	Status
}

// Manifest returns the document to edit and apply.
func (w *Webhook) Manifest() (string, error) {
	return manifest.YAML(manifest.NewObject(kind, w.Name, w.Spec))
}

// Topics returns Events as text.
func (w *Webhook) Topics() (topics []string) {
	for _, topic := range w.Events {
		topics = append(topics, string(topic))
	}
	return topics
}

// List returns the webhooks, by name.
func (s *Service) List(ctx context.Context) (all []*Webhook, err error) {
	if err := identity.Require(ctx, identity.Viewer, "read webhooks"); err != nil {
		return nil, err
	}
	err = s.store.View(ctx, func(r store.Reader) error {
		rows, err := store.Select[row](r, nil)
		if err != nil {
			return err
		}
		cursors, err := store.Select[cursor](r, nil)
		if err != nil {
			return err
		}
		for i := range min(len(rows), len(cursors)) { // each has one, of the same id
			all = append(all, &Webhook{rows[i].ID, rows[i].Spec, cursors[i].Status})
		}
		return nil
	})
	return all, err
}

// find returns a webhook for an admin to act on.
func find(ctx context.Context, r store.Reader, name, action string) (*row, error) {
	if err := identity.Require(ctx, identity.Admin, action); err != nil {
		return nil, err
	}
	stored, err := store.Get[row](r, name)
	if err == nil && stored == nil {
		return nil, catalog.NotFound(refOf(name))
	}
	return stored, err
}
