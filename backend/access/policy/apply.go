package policy

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/approval"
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

// NewService returns the service. HasProvider says whether anyone can sign in through OIDC.
func NewService(st *store.Store, hasProvider bool) *Service {
	return &Service{store: st, hasProvider: hasProvider}
}

// Kinds returns the kind Policy, for the catalog.
func (s *Service) Kinds() catalog.Group {
	resource := &catalog.Resource[Document]{
		Kind: catalog.Kind{
			Names:    catalog.Names{Name: kind, Plural: "policies"},
			Schema:   manifest.SchemaOf(Document{}, fields),
			StoredIn: Table,
			Columns:  []string{"NETPLAN", "CONTROLPLANE", "OIDC ONLY", "RETENTION"},
			List:     s.items,
			Delete:   reset,
		},
		APIVersion: manifest.APIVersion,
		OnlyOne:    "a cluster has one Policy",
		Defaults:   func() Document { return *documentOf(defaults) },
		Validate:   validate,
		Load:       load,
		Stage:      s.stage,
	}
	return resource.Group()
}

func (s *Service) items(ctx context.Context, _, wanted string) ([]catalog.Item, error) {
	document, err := s.Get(ctx)
	if err != nil {
		return nil, err
	}
	return catalog.Items([]*Document{document}, wanted, item), nil
}

func item(d *Document) catalog.Item {
	approvals := d.Spec.Approvals
	return catalog.Item{Name: name, Object: d, Cells: []string{
		strconv.Itoa(approvals.Netplan),
		strconv.Itoa(approvals.ControlPlane),
		strconv.FormatBool(approvals.RequireOIDC),
		d.Spec.Audit.Retention.String(),
	}}
}

// Get returns the policy in force, with its defaults.
func (s *Service) Get(ctx context.Context) (*Document, error) {
	if err := identity.Require(ctx, identity.Viewer, "read the policy"); err != nil {
		return nil, err
	}
	spec, err := Read(s.store.Reader(ctx))
	return documentOf(spec), err
}

func validate(in *catalog.Incoming[Document]) {
	if in.Ref.Name != name {
		in.Problem("metadata.name", "a cluster has one Policy, and its name is %s", name)
	}
	approvals := in.Body.Spec.Approvals
	checkCount(in.Document, "spec.approvals.netplan", approvals.Netplan)
	checkCount(in.Document, "spec.approvals.controlPlane", approvals.ControlPlane)
	if in.Body.Spec.Audit.Retention < manifest.Duration(24*time.Hour) {
		in.Problem("spec.audit.retention", "must be at least 1d")
	}
	if len(approvals.EmergencyAccounts) > 0 && !approvals.RequireOIDC {
		in.Problem("spec.approvals.emergencyAccounts",
			"every local account counts unless requireOIDC is true; set that, or remove these")
	}
	listed := map[string]bool{}
	for i, account := range approvals.EmergencyAccounts {
		if listed[account.Name] {
			in.Problem(accountPath(i), "%s is listed twice; keep one", account.Name)
		}
		listed[account.Name] = true
	}
}

func checkCount(d *manifest.Document, path string, count int) {
	if count != 1 && count != 2 {
		d.Problem(path, "must be 1, for the requester alone, or 2, for one other person too")
	}
}

func accountPath(i int) string { return fmt.Sprintf("spec.approvals.emergencyAccounts[%d]", i) }

// load returns the defaults if no policy was applied, so a Policy is never new.
func load(tx *store.Tx, _ *catalog.Incoming[Document]) (*Document, error) {
	spec, err := Read(tx)
	return documentOf(spec), err
}

func (s *Service) stage(ctx context.Context, tx *store.Tx, update *catalog.Update[Document]) error {
	if err := identity.Require(ctx, identity.Admin, "change the policy"); err != nil {
		return err
	}
	stored, err := read(tx)
	if err != nil {
		return err
	}
	before, wanted := stored.Spec, update.Body.Spec
	if wanted.Approvals.RequireOIDC && !before.Approvals.RequireOIDC && !s.hasProvider {
		update.Problem("spec.approvals.requireOIDC",
			"this node has no identity provider, so nobody could approve; start it with --oidc-issuer")
	}
	namedAt, added := nameAccounts(tx, update, stored)
	change := &update.Change
	change.NeedsTwo = strings.Join(weakenings(before, wanted, added), ", and ")
	if wanted.Approvals.Netplan > before.Approvals.Netplan {
		change.Notes = []string{"Hosts that are in the mode auto-unsafe already stay in it."}
	}
	// A request shows these notes, so resetting such an account while the request waits supersedes it.
	for _, account := range added {
		since := namedAt[account].UTC().Format(time.RFC3339Nano)
		note := fmt.Sprintf("The account %s counts as it has stood since %s.", account, since)
		change.Notes = append(change.Notes, note)
	}
	stored.Spec = wanted
	stored.NamedAt = namedAt
	tx.Put(stored)
	if !tightens(before.Approvals, wanted.Approvals) || len(update.Problems) > 0 {
		return nil
	}
	return checkSatisfiable(tx, update, stored.rules())
}

// tightens reports whether a change asks for more people, or lets fewer count.
func tightens(was, will Approvals) bool {
	isDropped := func(account EmergencyAccount) bool { return !slices.Contains(will.EmergencyAccounts, account) }
	return will.Netplan > was.Netplan || will.ControlPlane > was.ControlPlane ||
		will.RequireOIDC && (!was.RequireOIDC || slices.ContainsFunc(was.EmergencyAccounts, isDropped))
}

// checkSatisfiable refuses rules that no two people could meet, since it takes two to undo them as well.
func checkSatisfiable(tx *store.Tx, update *catalog.Update[Document], rules approval.Rules) error {
	operators, err := auth.Operators(tx.Peek())
	people := rules.People(operators)
	if err != nil || len(people) >= 2 {
		return err
	}
	trouble := "nobody would count as an approver"
	if len(people) == 1 {
		trouble = "only " + people[0] + " would count as an approver"
	}
	if update.Options.Force {
		update.Warn("spec.approvals", "%s, so nothing that takes two people can be done until there is another", trouble)
		return nil
	}
	return fault.New(fault.Refused, "%s, and it would take two people to undo this policy; "+
		"first add another operator, or have one sign in at the identity provider (--force applies it all the same)", trouble)
}

// nameAccounts returns when each emergency account was named, and the accounts that this apply makes count.
// An account that was reset counts again only with --force, so that an unrelated edit does not bring it back.
func nameAccounts(tx *store.Tx, update *catalog.Update[Document], stored *row) (map[string]time.Time, []string) {
	namedAt := map[string]time.Time{}
	var added []string
	for i, account := range update.Body.Spec.Approvals.EmergencyAccounts {
		namedAt[account.Name] = stored.NamedAt[account.Name]
		user, err := auth.LocalAccount(tx, account.Name)
		if user == nil {
			tx.Fail(err)
			update.Problem(accountPath(i),
				"there is no local account %s; add it with `holdfast user add`", account.Name)
			continue
		}
		isNew := !slices.Contains(stored.Spec.Approvals.EmergencyAccounts, account)
		wasReset := user.Since.After(namedAt[account.Name])
		if isNew || wasReset && update.Options.Force {
			namedAt[account.Name] = user.Since
			added = append(added, account.Name)
		}
	}
	return namedAt, added
}

// weakenings lists what a change takes from the two-person rules in force. Added are new emergency accounts.
func weakenings(before, after Spec, added []string) (reasons []string) {
	was, will := before.Approvals, after.Approvals
	guarded := was.Netplan > 1 || was.ControlPlane > 1 || was.RequireOIDC
	for _, rule := range []struct {
		weakened bool
		reason   string
	}{
		{will.Netplan < was.Netplan, "one person could then change a host's network"},
		{will.ControlPlane < was.ControlPlane, "one person could then change a ControlPlane"},
		{was.RequireOIDC && !will.RequireOIDC, "any local account would then count"},
		{was.RequireOIDC && len(added) > 0, strings.Join(added, " and ") + " would then count in an emergency"},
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
	if err := identity.Require(ctx, identity.Admin, "change the policy"); err != nil {
		return catalog.Change{}, err
	}
	if ref.Name != name {
		return catalog.Change{}, catalog.NotFound(ref)
	}
	stored, err := read(tx)
	if err != nil {
		return catalog.Change{}, err
	}
	tx.Delete(stored)
	diff, err := manifest.Diff(documentOf(stored.Spec), documentOf(defaults))
	return catalog.Change{
		Ref: ref, Action: catalog.Deleted, Diff: diff, Notes: []string{"The defaults are in force."},
		NeedsTwo: strings.Join(weakenings(stored.Spec, defaults, nil), ", and "),
	}, err
}
