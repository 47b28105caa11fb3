package images

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strconv"
	"strings"

	"holdfast/backend/access/policy"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

//go:embed fields.txt
var fields string

// What a Registry's manifest starts with.
const (
	APIVersion   = "edgelet.iofog.org/v1"
	RegistryKind = "Registry"
)

// RegistriesTable holds the registries that users have added.
const RegistriesTable = "registries"

// The built-in registries. Edgelet keeps 3 for one that holds no images.
const (
	DockerHub   = 1
	FromCache   = 2
	firstUserID = 4
)

// The types. Edgelet pulls models from the second. Holdfast keeps such a registry, and pulls nothing from it.
const (
	imageRegistry = "oci"
	modelRegistry = "hf"
)

var builtIn = []Registry{
	{ID: DockerHub, Type: imageRegistry, URL: "docker.io"},
	{ID: FromCache, Type: imageRegistry, URL: "from_cache"},
}

// BuiltIn reports whether the registry is one that cannot be changed or deleted.
func (r Registry) BuiltIn() bool { return r.ID < firstUserID }

// host returns the registry's part of an image's name.
func (r Registry) host() string {
	address := r.URL
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	host, _, _ := strings.Cut(strings.ToLower(address), "/")
	if slices.Contains([]string{"index.docker.io", "registry-1.docker.io", "registry.hub.docker.com"}, host) {
		return "docker.io"
	}
	return host
}

func (r Registry) ref() catalog.Ref { return catalog.Ref{Kind: RegistryKind, Name: strconv.Itoa(r.ID)} }

// registryRow's ID is the registry's, in digits.
type registryRow struct {
	store.Row
	store.Sealed
	Spec Registry `json:"spec" gorm:"serializer:json"`
}

// TableName implements store.Model.
func (registryRow) TableName() string { return RegistriesTable }

func allRegistries(r store.Reader) ([]Registry, error) {
	rows, err := store.Select[registryRow](r, nil)
	all := slices.Clone(builtIn)
	for _, row := range rows {
		all = append(all, row.Spec)
	}
	slices.SortFunc(all, func(a, b Registry) int { return cmp.Compare(a.ID, b.ID) })
	return all, err
}

// FindRegistry returns the registry with an id, which must exist.
func FindRegistry(r store.Reader, id int) (Registry, error) {
	if i := slices.IndexFunc(builtIn, func(r Registry) bool { return r.ID == id }); i >= 0 {
		return builtIn[i], nil
	}
	row, err := store.Get[registryRow](r, strconv.Itoa(id))
	if row == nil {
		return Registry{}, cmp.Or[error](err, fault.New(fault.NotFound,
			"there is no registry %d; holdfast registry ls lists them, and a manifest of kind Registry adds one", id))
	}
	return row.Spec, nil
}

// Registries lists the registries by id, the built-in ones first.
func (s *Service) Registries(ctx context.Context) ([]Registry, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the registries"); err != nil {
		return nil, err
	}
	return allRegistries(s.store.Reader(ctx))
}

// Registry returns one registry.
func (s *Service) Registry(ctx context.Context, id int) (Registry, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the registries"); err != nil {
		return Registry{}, err
	}
	return FindRegistry(s.store.Reader(ctx), id)
}

// kind describes registries to `get` and `delete`.
func (s *Service) kind() catalog.Kind {
	return catalog.Kind{
		Names:  catalog.Names{Name: RegistryKind, Plural: "registries"},
		Target: func(catalog.Ref) identity.Target { return identity.ControlPlane },
		Schema: manifest.SchemaOf(registryManifest{}, fields), StoredIn: RegistriesTable,
		Columns: []string{"URL", "PRIVATE", "USERNAME", "INSECURE"},
		List: func(ctx context.Context, _, name string) ([]catalog.Item, error) {
			all, err := s.Registries(ctx)
			return catalog.Items(all, name, func(r Registry) catalog.Item {
				cells := []string{r.URL, strconv.FormatBool(r.Private), r.Username, strconv.FormatBool(r.Insecure)}
				return catalog.Item{Name: r.ref().Name, Cells: cells, Object: manifestOf(r)}
			}), err
		},
		Delete: s.deleteRegistry,
	}
}

func (s *Service) deleteRegistry(_ context.Context, tx *store.Tx, ref catalog.Ref) (catalog.Change, error) {
	id, err := strconv.Atoi(ref.Name)
	if err != nil {
		return catalog.Change{}, fault.New(fault.InvalidArgument,
			"a registry is named by its id, a number; holdfast registry ls lists them")
	}
	registry, err := FindRegistry(tx, id)
	if err != nil {
		return catalog.Change{}, err
	}
	user, err := s.config.UserOf(tx, id)
	switch {
	case err != nil:
		return catalog.Change{}, err
	case registry.BuiltIn():
		return catalog.Change{}, fault.New(fault.InvalidArgument, "registry %d is built in, and cannot be deleted", id)
	case user != "":
		return catalog.Change{}, fault.New(fault.Conflict, "%s pulls from registry %d; give it another one first", user, id)
	}
	tx.Delete(&registryRow{Row: store.Row{ID: registry.ref().Name}})
	return catalog.Change{Ref: registry.ref(), Action: catalog.Deleted}, nil
}

// NeedsTwo says why a change to what a ControlPlane runs takes two people, if it does. A registry's is one: it
// decides what a name stands for.
func NeedsTwo(tx *store.Tx) string {
	takesTwo, err := TakesTwo(tx)
	tx.Fail(err)
	if takesTwo {
		return "the policy says so of every change to a ControlPlane"
	}
	return ""
}

// TakesTwo reports whether a change to what a ControlPlane runs takes two people.
func TakesTwo(r store.Reader) (bool, error) {
	rules, err := policy.Read(r)
	return rules.Approvals.ControlPlane > 1, err
}

// Registry is a registry as the cluster stores it.
type Registry wire.Registry
