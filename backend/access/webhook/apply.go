package webhook

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/secret"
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

// Kinds implements catalog.Applier.
func (s *Service) Kinds() []string { return []string{kind} }

// Progress implements catalog.Applier.
func (s *Service) Progress(_ context.Context, refs []catalog.Ref) ([]catalog.Progress, error) {
	return catalog.AllReady(refs), nil
}

// Prepare implements catalog.Applier.
func (s *Service) Prepare(ctx context.Context, documents []*manifest.Document, options catalog.Options) (catalog.Stage, error) {
	wanted, seen := make([]Document, len(documents)), map[string]*manifest.Document{}
	for i, d := range documents {
		wanted[i].Read(d)
		check(d, &wanted[i].Spec)
		if first := seen[wanted[i].Metadata.Name]; first != nil {
			d.Problem("metadata.name", "is also declared at %s; keep one", first.Place("metadata.name"))
		}
		seen[wanted[i].Metadata.Name] = d
	}
	return func(tx *store.Tx) (changes []catalog.Change, err error) {
		changes = make([]catalog.Change, len(documents))
		for i := 0; i < len(documents) && err == nil; i++ {
			changes[i], err = stage(ctx, tx, documents[i], &row{Row: store.Row{ID: wanted[i].Metadata.Name}, Spec: wanted[i].Spec}, options.Force)
		}
		return changes, err
	}, nil
}

const shortestSecret = 16

func check(d *manifest.Document, spec *Spec) {
	if target, err := url.Parse(spec.URL.Reveal()); !spec.URL.IsMasked() && (err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https") {
		d.Problem("spec.url", "must be a URL that starts with https:// or http://")
	}
	if spec.Format = cmp.Or(spec.Format, formatJSON); spec.Format != formatJSON && spec.Format != formatSlack {
		d.Problem("spec.format", "must be json or slack")
	}
	if unsigned := spec.Secret.IsZero() && spec.Format == formatSlack; !unsigned && !spec.Secret.IsMasked() && len(signingKey(spec.Secret)) < shortestSecret {
		d.Problem("spec.secret", "takes at least %d characters: the receiver checks each message's signature with it", shortestSecret)
	}
	topics := []audit.Topic{audit.Approvals, audit.Alerts}
	if len(spec.Events) == 0 {
		spec.Events = topics
	}
	for i, topic := range spec.Events {
		if !slices.Contains(topics, topic) {
			d.Problem(fmt.Sprintf("spec.events[%d]", i), "must be approvals or alerts")
		}
	}
	if _, err := trust.TLS(spec.CA); err != nil {
		d.Problem("spec.ca", "%v", err)
	}
}

func stage(ctx context.Context, tx *store.Tx, d *manifest.Document, wanted *row, force bool) (catalog.Change, error) {
	change := catalog.Change{Ref: refOf(wanted.ID), Action: catalog.Unchanged}
	stored, err := store.Get[row](tx, wanted.ID)
	for _, path := range secret.Unmask(wanted, secret.Collect(stored)) {
		d.Problem(path, "%s stands for the stored value, and there is none; write the value itself", secret.Mask)
	}
	if err != nil || len(d.Problems) > 0 || manifest.Equal(stored.document(), wanted.document()) && !force {
		return change, err
	}
	if err := identity.Require(ctx, identity.Admin, "change webhooks"); err != nil {
		return change, err
	}
	if change.Action = catalog.Updated; stored == nil {
		head, err := audit.Head(tx)
		tx.Fail(err)
		tx.Put(&cursor{Row: store.Row{ID: wanted.ID}, Seq: head.Seq})
		change.Action = catalog.Created
	}
	tx.Put(wanted)
	change.Diff, err = manifest.Diff(stored.document(), wanted.document())
	return change, err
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
		rows, errRows := store.Select[row](r, nil)
		cursors, errCursors := store.Select[cursor](r, nil)
		for i := range min(len(rows), len(cursors)) { // each has one, of the same id
			all = append(all, &Webhook{rows[i].ID, rows[i].Spec, cursors[i].Status})
		}
		return errors.Join(errRows, errCursors)
	})
	return all, err
}

func (s *Service) kind() catalog.Kind {
	return catalog.Kind{
		Names: catalog.Names{Name: kind, Plural: "webhooks"}, Columns: []string{"FORMAT", "EVENTS", "FAILURE"},
		Schema: manifest.SchemaOf(manifest.Object[Spec]{}, fields), StoredIn: Table,
		List: func(ctx context.Context, _, name string) ([]catalog.Item, error) {
			all, err := s.List(ctx)
			return catalog.Items(all, name, func(w *Webhook) catalog.Item {
				document := manifest.NewObject(kind, w.Name, w.Spec)
				document.Status = w.Status
				return catalog.Item{Name: w.Name, Object: document, Declared: manifest.NewObject(kind, w.Name, document.Spec), Cells: []string{w.Format, strings.Join(w.Topics(), ","), w.Failure}}
			}), err
		},
		Delete: func(ctx context.Context, tx *store.Tx, ref catalog.Ref) (catalog.Change, error) {
			stored, err := find(ctx, tx, ref.Name, "delete webhooks")
			if err != nil {
				return catalog.Change{}, err
			}
			tx.Delete(stored)
			tx.Delete(&cursor{Row: store.Row{ID: ref.Name}})
			diff, err := manifest.Diff(stored.document(), nil)
			return catalog.Change{Ref: ref, Action: catalog.Deleted, Diff: diff}, err
		},
	}
}

// find returns a webhook for an admin to act on.
func find(ctx context.Context, r store.Reader, name, action string) (*row, error) {
	stored, err := store.Get[row](r, name)
	if err == nil && stored == nil {
		err = catalog.NotFound(refOf(name))
	}
	return stored, cmp.Or(identity.Require(ctx, identity.Admin, action), err)
}
