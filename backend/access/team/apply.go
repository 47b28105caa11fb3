package team

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

const kind = "RoleBinding"

//go:embed fields.txt
var fields string

// Document is a RoleBinding as users write it.
type Document = manifest.Envelope[manifest.Labeled, Spec]

func (b *Binding) document() *Document {
	if b == nil {
		return nil
	}
	metadata := manifest.Labeled{Name: b.ID, Labels: b.Labels}
	return &Document{APIVersion: manifest.APIVersion, Kind: kind, Metadata: metadata, Spec: b.Spec}
}

// Service takes RoleBinding documents.
type Service struct{ store *store.Store }

// NewService returns the service.
func NewService(st *store.Store) *Service { return &Service{store: st} }

// List returns the bindings, by name.
func (s *Service) List(ctx context.Context) (Bindings, error) {
	if err := identity.Require(ctx, identity.Viewer, "read role bindings"); err != nil {
		return nil, err
	}
	return Read(s.store.Reader(ctx))
}

// Kinds returns the kind RoleBinding, for the catalog.
func (s *Service) Kinds() catalog.Group {
	resource := &catalog.Resource[Document]{
		Kind: catalog.Kind{
			Names:    catalog.Names{Name: kind, Plural: "rolebindings"},
			Schema:   manifest.SchemaOf(Document{}, fields),
			StoredIn: Table,
			Columns:  []string{"ROLE", "USERS", "GROUPS", "ON"},
			List: func(ctx context.Context, _, name string) ([]catalog.Item, error) {
				all, err := s.List(ctx)
				return catalog.Items(all, name, itemOf), err
			},
			Delete: remove,
		},
		APIVersion: manifest.APIVersion,
		Validate:   validate,
		Load:       load,
		Stage:      stage,
	}
	return resource.Group()
}

func itemOf(b *Binding) catalog.Item {
	spec := b.Spec
	return catalog.Item{Name: b.ID, Labels: b.Labels, Object: b.document(), Cells: []string{
		string(spec.Role), strings.Join(spec.Users, ","), strings.Join(spec.Groups, ","), spec.Area().String(),
	}}
}

// mostNames bounds each list, since every request of a member goes through them.
const mostNames = 1000

func validate(in *catalog.Incoming[Document]) {
	spec := &in.Body.Spec
	spec.Role = identity.Role(strings.ToLower(string(spec.Role)))
	if spec.Role != identity.Operator {
		in.Problem("spec.role", "must be operator: everyone is a viewer of everything, and an admin is the whole cluster's")
	}
	if len(spec.Users)+len(spec.Groups) == 0 {
		in.Problem("spec", "binds nobody; list users or groups")
	}
	if spec.Area().IsEmpty() {
		in.Problem("spec", "grants nothing; list namespaces or plans, or set controlPlane")
	}
	if len(spec.Controllers) > 0 && len(spec.Plans) == 0 {
		in.Problem("spec.controllers", "are kept for the binding's plans, and it has none; list the plans")
	}
	isText := func(name string) bool { return name != "" && name == strings.TrimSpace(name) }
	const plain = "a name of letters, digits, dots, dashes and underscores"
	checkNames(in.Document, "spec.users", spec.Users, isText, "a name, with no space at either end")
	checkNames(in.Document, "spec.groups", spec.Groups, isText, "a name, with no space at either end")
	checkNames(in.Document, "spec.namespaces", spec.Namespaces, manifest.IsDNSLabel, manifest.DNSLabelRule)
	checkNames(in.Document, "spec.plans", spec.Plans, manifest.IsName, plain)
	checkNames(in.Document, "spec.controllers", spec.Controllers, manifest.IsName, plain)
}

func checkNames(d *manifest.Document, path string, names []string, isValid func(string) bool, rule string) {
	if len(names) > mostNames {
		d.Problem(path, "has %d items, and may have %d", len(names), mostNames)
		return
	}
	for i, name := range names {
		at := fmt.Sprintf("%s[%d]", path, i)
		if !isValid(name) {
			d.Problem(at, "must be %s", rule)
		} else if slices.Contains(names[:i], name) {
			d.Problem(at, "%s is listed twice; keep one", name)
		}
	}
}

func find(r store.Reader, name string) (*Binding, error) {
	if store.FormatOf(r) < Format {
		return nil, nil
	}
	return store.Get[Binding](r, name)
}

func load(tx *store.Tx, in *catalog.Incoming[Document]) (*Document, error) {
	if store.FormatOf(tx) < Format {
		in.Problem("kind", "this needs every node to run the new version; finish the upgrade first")
	}
	stored, err := find(tx, in.Ref.Name)
	return stored.document(), err
}

func stage(ctx context.Context, tx *store.Tx, update *catalog.Update[Document]) error {
	if err := identity.Require(ctx, identity.Admin, "change role bindings"); err != nil {
		return err
	}
	stored, err := find(tx, update.Ref.Name)
	if err != nil {
		return err
	}
	spec := update.Body.Spec
	added := map[string]time.Time{}
	note := func(key string) {
		added[key] = tx.Now
		if stored != nil && !stored.Added[key].IsZero() {
			added[key] = stored.Added[key]
		}
	}
	for _, name := range spec.Users {
		note(userKey(name))
	}
	for _, target := range spec.Area().Targets() {
		note(string(target))
	}
	tx.Put(&Binding{Row: store.Row{ID: update.Ref.Name}, Labels: update.Body.Metadata.Labels, Spec: spec, Added: added})
	return nil
}

func remove(ctx context.Context, tx *store.Tx, ref catalog.Ref) (catalog.Change, error) {
	if err := identity.Require(ctx, identity.Admin, "delete role bindings"); err != nil {
		return catalog.Change{}, err
	}
	stored, err := find(tx, ref.Name)
	if err != nil {
		return catalog.Change{}, err
	}
	if stored == nil {
		return catalog.Change{}, catalog.NotFound(ref)
	}
	tx.Delete(stored)
	return catalog.Deletion(ref, stored.document())
}
