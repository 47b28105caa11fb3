package policy

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

//go:embed fields.txt
var fields string

// Document is a Policy as users write it.
type Document = manifest.Object[Spec]

func documentOf(spec Spec) *Document { return manifest.NewObject(kind, name, spec) }

// Service takes Policy documents.
type Service struct {
	store       *store.Store
	hasProvider bool
}

// NewService returns the service, known to the catalog. HasProvider says whether anyone can sign in through OIDC.
func NewService(st *store.Store, objects *catalog.Catalog, hasProvider bool) *Service {
	s := &Service{store: st, hasProvider: hasProvider}
	objects.AddApplier(s)
	objects.AddKinds(catalog.Kind{
		Names:  catalog.Names{Name: kind, Plural: "policies"},
		Schema: manifest.SchemaOf(manifest.Object[Spec]{}, fields), StoredIn: Table,
		Columns: []string{"NETPLAN", "CONTROLPLANE", "OIDC ONLY", "RETENTION"},
		List: func(ctx context.Context, _, wanted string) ([]catalog.Item, error) {
			document, err := s.Get(ctx)
			return catalog.Items([]*Document{document}, wanted, item), err
		},
		Delete: reset,
	})
	return s
}

func item(d *Document) catalog.Item {
	a := d.Spec.Approvals
	return catalog.Item{Name: name, Object: d, Cells: []string{
		strconv.Itoa(a.Netplan), strconv.Itoa(a.ControlPlane), strconv.FormatBool(a.RequireOIDC), d.Spec.Audit.Retention.String(),
	}}
}

// Get returns the policy in force, with its defaults.
func (s *Service) Get(ctx context.Context) (*Document, error) {
	spec, err := Read(s.store.Reader(ctx))
	return documentOf(spec), cmp.Or(identity.Require(ctx, identity.Viewer, "read the policy"), err)
}

// Kinds implements catalog.Applier.
func (s *Service) Kinds() []string { return []string{kind} }

// Progress implements catalog.Applier.
func (s *Service) Progress(_ context.Context, refs []catalog.Ref) ([]catalog.Progress, error) {
	return catalog.AllReady(refs), nil
}

// Prepare implements catalog.Applier.
func (s *Service) Prepare(ctx context.Context, documents []*manifest.Document, options catalog.Options) (catalog.Stage, error) {
	d, wanted := documents[0], documentOf(defaults)
	for _, extra := range documents[1:] {
		extra.Problem("kind", "a cluster has one Policy, and %s declares it already; keep one", d.Place("kind"))
	}
	if wanted.Read(d); wanted.Metadata.Name != name {
		d.Problem("metadata.name", "a cluster has one Policy, and its name is %s", name)
	}
	check(d, wanted.Spec)
	return func(tx *store.Tx) ([]catalog.Change, error) {
		change, err := s.stage(ctx, tx, d, wanted.Spec, options.Force)
		return []catalog.Change{change}, err
	}, nil
}

func check(d *manifest.Document, spec Spec) {
	for _, key := range []string{"netplan", "controlPlane"} {
		if count := map[string]int{"netplan": spec.Approvals.Netplan, "controlPlane": spec.Approvals.ControlPlane}[key]; count != 1 && count != 2 {
			d.Problem("spec.approvals."+key, "must be 1, for the requester alone, or 2, for one other person too")
		}
	}
	if spec.Audit.Retention < manifest.Duration(24*time.Hour) {
		d.Problem("spec.audit.retention", "must be at least 1d")
	}
	accounts := spec.Approvals.EmergencyAccounts
	if len(accounts) > 0 && !spec.Approvals.RequireOIDC {
		d.Problem("spec.approvals.emergencyAccounts", "every local account counts unless requireOIDC is true; set that, or remove these")
	}
	for i, account := range accounts {
		if slices.IndexFunc(accounts, func(other EmergencyAccount) bool { return other.Name == account.Name }) < i {
			d.Problem(fmt.Sprintf("spec.approvals.emergencyAccounts[%d]", i), "%s is listed twice; keep one", account.Name)
		}
	}
}

func (s *Service) stage(ctx context.Context, tx *store.Tx, d *manifest.Document, wanted Spec, force bool) (catalog.Change, error) {
	change := catalog.Change{Ref: catalog.Ref{Kind: kind, Name: name}, Action: catalog.Unchanged}
	stored, err := read(tx)
	if err != nil || manifest.Equal(&stored.Spec, &wanted) && !force {
		return change, err
	}
	if err := identity.Require(ctx, identity.Admin, "change the policy"); err != nil {
		return change, err
	}
	if wanted.Approvals.RequireOIDC && !stored.Spec.Approvals.RequireOIDC && !s.hasProvider {
		d.Problem("spec.approvals.requireOIDC", "this node has no identity provider, so nobody could approve; start it with --oidc-issuer")
	}
	namedAt, renamed := nameAccounts(tx, d, stored, wanted, force)
	change.Action, change.NeedsTwo = catalog.Updated, strings.Join(weakenings(stored.Spec, wanted, renamed), ", and ")
	if wanted.Approvals.Netplan > stored.Spec.Approvals.Netplan {
		change.Notes = []string{"Hosts that are in the mode auto-unsafe already stay in it."}
	}
	for _, account := range renamed { // a request shows this, so a reset while it waits supersedes it
		change.Notes = append(change.Notes, fmt.Sprintf("The account %s counts as it has stood since %s.", account, namedAt[account].UTC().Format(time.RFC3339Nano)))
	}
	change.Diff, err = manifest.Diff(documentOf(stored.Spec), documentOf(wanted))
	stored.Spec, stored.NamedAt = wanted, namedAt
	tx.Put(stored)
	return change, err
}

// nameAccounts returns when each emergency account is named, and those that this apply makes count.
// One that was reset is named anew only by force, so that no other edit does it by the way.
func nameAccounts(tx *store.Tx, d *manifest.Document, stored *row, wanted Spec, force bool) (namedAt map[string]time.Time, added []string) {
	namedAt = map[string]time.Time{}
	for i, account := range wanted.Approvals.EmergencyAccounts {
		user, err := auth.LocalAccount(tx, account.Name)
		switch namedAt[account.Name] = stored.NamedAt[account.Name]; {
		case user == nil:
			tx.Fail(err)
			d.Problem(fmt.Sprintf("spec.approvals.emergencyAccounts[%d]", i), "there is no local account %s; add it with `holdfast user add`", account.Name)
		case !slices.Contains(stored.Spec.Approvals.EmergencyAccounts, account) || force && user.Since.After(namedAt[account.Name]):
			namedAt[account.Name], added = user.Since, append(added, account.Name)
		}
	}
	return namedAt, added
}

// weakenings lists what a change takes from the two-person rules in force.
func weakenings(before, after Spec, emergencyAccounts []string) (reasons []string) {
	was, will := before.Approvals, after.Approvals
	guarded := was.Netplan > 1 || was.ControlPlane > 1 || was.RequireOIDC
	for _, rule := range []struct {
		weakened bool
		reason   string
	}{
		{will.Netplan < was.Netplan, "one person could then change a host's network"},
		{will.ControlPlane < was.ControlPlane, "one person could then change a ControlPlane"},
		{was.RequireOIDC && !will.RequireOIDC, "any local account would then count"},
		{was.RequireOIDC && len(emergencyAccounts) > 0, strings.Join(emergencyAccounts, " and ") + " would then count in an emergency"},
		{guarded && will.ExpireAfter > was.ExpireAfter, "approvals would stand for longer"},
		{guarded && after.Audit.Retention < before.Audit.Retention, "audit records would go sooner"},
	} {
		if rule.weakened {
			reasons = append(reasons, rule.reason)
		}
	}
	return reasons
}

// reset deletes the policy, which brings the defaults back.
func reset(ctx context.Context, tx *store.Tx, ref catalog.Ref) (catalog.Change, error) {
	stored, err := read(tx)
	if err := cmp.Or(identity.Require(ctx, identity.Admin, "change the policy"), err); err != nil {
		return catalog.Change{}, err
	}
	if ref.Name != name {
		return catalog.Change{}, catalog.NotFound(ref)
	}
	tx.Delete(stored)
	diff, errDiff := manifest.Diff(documentOf(stored.Spec), documentOf(defaults))
	return catalog.Change{
		Ref: ref, Action: catalog.Deleted, Diff: diff, Notes: []string{"The defaults are in force."},
		NeedsTwo: strings.Join(weakenings(stored.Spec, defaults, nil), ", and "),
	}, errDiff
}
