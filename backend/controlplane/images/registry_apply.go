package images

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

type registryManifest struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Spec       Registry `json:"spec"`
}

// RefusedKeys implements manifest.KeyRefuser.
func (registryManifest) RefusedKeys() map[string]string {
	return map[string]string{"metadata": "a Registry has no metadata; remove it, since spec.id names the registry"}
}

func manifestOf(r Registry) *registryManifest { return &registryManifest{APIVersion, RegistryKind, r} }

var registries = &catalog.Resource[registryManifest]{
	Kind:       catalog.Kind{Names: catalog.Names{Name: RegistryKind}},
	APIVersion: APIVersion,
	NameAt:     "spec.id",
	Validate:   func(in *catalog.Incoming[registryManifest]) { in.Body.Spec = checkRegistry(in.Document, in.Body.Spec) },
}

// registryApplier stages all of an apply's registries together, since one without an id takes the next free one.
type registryApplier struct{}

// Kinds returns what the service brings to the catalog.
func (s *Service) Kinds() catalog.Group {
	return catalog.Group{Kinds: []catalog.Kind{s.kind()}, Applier: registryApplier{}}
}

// Kinds implements catalog.Applier.
func (registryApplier) Kinds() []string { return registries.Kinds() }

// Progress implements catalog.Applier.
func (registryApplier) Progress(ctx context.Context, refs []catalog.Ref) ([]catalog.Progress, error) {
	return registries.Progress(ctx, refs)
}

// declared is a registry, and the document that it comes from.
type declared struct {
	Registry
	document *manifest.Document
}

// Prepare implements catalog.Applier.
func (registryApplier) Prepare(
	ctx context.Context, documents []*manifest.Document, _ catalog.Options,
) (catalog.Stage, error) {
	var wanted []declared
	for _, in := range registries.Read(documents) {
		wanted = append(wanted, declared{in.Body.Spec, in.Document})
	}
	// Those with an id go first, so that no other is given it.
	slices.SortStableFunc(wanted, func(a, b declared) int { return cmp.Compare(min(b.ID, 1), min(a.ID, 1)) })
	return func(tx *store.Tx) (changes []catalog.Change, _ error) {
		tx.Guard(RegistriesTable)
		declarations := catalog.Declarations{}
		for _, registry := range wanted {
			change, err := registry.stage(ctx, tx)
			if err != nil {
				return nil, err
			}
			declarations.Add(change.Ref, registry.document, "spec.id")
			changes = append(changes, change)
		}
		return changes, nil
	}, nil
}

// checkRegistry reports a registry's mistakes, and returns it in its normal form.
func checkRegistry(d *manifest.Document, r Registry) Registry {
	r.Type = cmp.Or(strings.ToLower(strings.TrimSpace(r.Type)), imageRegistry)
	r.URL = strings.TrimSpace(r.URL)
	r.CA = strings.Join(strings.Fields(r.CA), "")
	if slices.Contains(builtIn, r) {
		return r // as `get` prints it
	}
	if d.Has("spec.id") && r.BuiltIn() {
		d.Problem("spec.id",
			"must be %d or more: 1 is Docker Hub, 2 is from_cache, and 3 is reserved; leave it out for the next free one",
			firstUserID)
	}
	if r.Type == modelRegistry {
		d.Warn("spec.type", "Holdfast keeps this registry, and pulls nothing from it, as it runs no models")
	} else if r.Type != imageRegistry {
		d.Problem("spec.type", "must be oci, for images, or hf, for Edgelet's models")
	}
	r.checkAddress(d)
	for path, value := range map[string]string{"spec.username": r.Username, "spec.password": r.Password.Reveal()} {
		given := strings.TrimSpace(value) != ""
		switch {
		case r.Type == modelRegistry && path == "spec.username": // its password is a token
		case r.Private && !given:
			d.Problem(path, "is required when spec.private is true")
		case !r.Private && given:
			d.Problem(path, "is sent only to a private registry; set spec.private to true, or remove it")
		}
	}
	return r
}

func (r Registry) checkAddress(d *manifest.Document) {
	address := r.URL
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	parsed, err := url.Parse(address)
	named, errName := reference.ParseNormalizedNamed(r.host() + "/image")
	isHost := errName == nil && reference.Domain(named) == r.host()
	switch {
	case err == nil && parsed.User != nil:
		d.Problem("spec.url", "holds credentials; move them to spec.username and spec.password")
	case err != nil || !isHost || parsed.Scheme != "https" && parsed.Scheme != "http":
		d.Problem("spec.url", "must be the registry's host, with a dot or a port in it, such as registry.example.com:5000")
	case parsed.Scheme == "http" && !r.Insecure:
		d.Problem("spec.url", "is plain HTTP; use https, or set spec.insecure to true")
	}
	_, ok := r.roots()
	switch {
	case !ok:
		d.Problem("spec.ca", "must be a PEM certificate in base64; encode the file with base64 -w0")
	case r.CA != "" && r.Insecure:
		d.Problem("spec.ca", "is not checked when spec.insecure is true; keep one")
	}
}

// roots returns the system's authorities and the registry's own, and whether that one can be read.
func (r Registry) roots() (*x509.CertPool, bool) {
	if r.CA == "" {
		return nil, true
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	file, err := base64.StdEncoding.DecodeString(r.CA)
	return pool, err == nil && pool.AppendCertsFromPEM(file)
}

func (r declared) stage(ctx context.Context, tx *store.Tx) (change catalog.Change, err error) {
	all, err := allRegistries(tx)
	if err != nil {
		return change, err
	}
	// One with no id is known by its host and user, so that applying it again adds no second one.
	i := slices.IndexFunc(all, func(other Registry) bool {
		return other.ID == r.ID || r.ID == 0 && !other.BuiltIn() && other.host() == r.host() && other.Username == r.Username
	})
	var before *registryManifest
	if i >= 0 {
		before = manifestOf(all[i])
		r.ID = all[i].ID
	}
	r.ID = cmp.Or(r.ID, max(all[len(all)-1].ID+1, firstUserID))

	if r.Password.IsMasked() {
		// A stored password never goes where its owner did not send it.
		if before == nil || !before.Spec.Private || !r.isAsSafeAs(before.Spec) {
			r.document.Problem("spec.password",
				"%s stands for a password that is stored for the same url, ca and insecure, and there is none; "+
					"write the password itself",
				secret.Mask)
			return catalog.Change{Ref: r.ref(), Action: catalog.Unchanged}, nil
		}
		r.Password = before.Spec.Password
	}
	isStored := before != nil && before.Spec.Password.Reveal() == r.Password.Reveal() && r.isAsSafeAs(before.Spec)
	if r.namesSecret() && !isStored {
		if err := MayNameSecret(ctx, tx); err != nil {
			return change, err
		}
	}
	change, err = catalog.Compare(r.ref(), before, manifestOf(r.Registry), false)
	if err != nil || change.Action == catalog.Unchanged {
		return change, err
	}
	tx.Put(&registryRow{Row: store.Row{ID: change.Name}, Spec: r.Registry})
	change.NeedsTwo = NeedsTwo(tx)
	return change, nil
}

// MayNameSecret refuses a caller who may not have a stored secret sent to a container or a registry of their choice.
// It is enough that an admin has named it once.
func MayNameSecret(ctx context.Context, r store.Reader) error {
	const firstFormat = 2
	if store.FormatOf(r) < firstFormat {
		return fault.New(fault.Refused, "a node of the earlier version would take a stored secret's name for its value; "+
			"upgrade every node first")
	}
	return identity.Require(ctx, identity.Admin, "name a stored secret here for the first time")
}

// isAsSafeAs reports whether a password goes to the same host as before, over a connection that is checked no less.
func (r Registry) isAsSafeAs(before Registry) bool {
	return r.host() == before.host() && r.CA == before.CA && (!r.Insecure || before.Insecure)
}
