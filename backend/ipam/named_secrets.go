package ipam

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/secrets"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// namedSecret is a stored secret that a document's netplan text names.
type namedSecret struct {
	document *manifest.Document
	object   catalog.Ref
	path     string
	row      secrets.Row
	// failure says why this node could not read the value. The row then has only its Ref.
	failure error
}

// readSecrets asks the providers for each secret that the batch names. That is done before the transaction, which must
// not wait for a Vault.
func (d *Documents) readSecrets(ctx context.Context, batch *spec.Batch) (all []namedSecret, refusal error) {
	read := map[string]namedSecret{}
	add := func(document *manifest.Document, object catalog.Ref, path, text string) {
		if !strings.Contains(text, "secret") {
			return
		}
		parsed, err := netplan.Parse(text)
		if err != nil {
			return // the document has that problem already
		}
		for _, name := range parsed.Secrets {
			ref, err := secrets.RefOf(name)
			if err != nil {
				document.Problem(path, "%v", err)
				continue
			}
			if refusal = cmp.Or(refusal, d.mayName(ctx, object, ref)); refusal != nil {
				return
			}
			named, known := read[ref]
			if !known {
				value, err := d.readSecret(ctx, ref)
				named = namedSecret{row: secrets.NewRow(d.store.Keyring(), ref, value), failure: err}
				read[ref] = named
			}
			named.document, named.object, named.path = document, object, path
			all = append(all, named)
		}
	}
	for _, in := range batch.Templates {
		add(in.Document, in.Ref, spec.TemplateTextPath, in.Body.Spec.Text)
	}
	for _, in := range batch.Hosts {
		add(in.Document, in.Ref, spec.OverridePath, in.Body.Spec.TemplateOverride)
	}
	return all, refusal
}

// mayName keeps a team from other teams' secrets, which it could read in its hosts' files. It may name those in its
// namespace's folder, and those that the stored object names already.
func (d *Documents) mayName(ctx context.Context, object catalog.Ref, ref string) error {
	if !identity.From(ctx).IsTeam() || secrets.IsOf(object.Namespace, ref) {
		return nil
	}
	text, err := storedText(d.store.Reader(ctx), object)
	if err != nil {
		return err
	}
	isIt := func(name string) bool {
		stored, err := secrets.RefOf(name)
		return err == nil && stored == ref
	}
	if parsed, err := netplan.Parse(text); err == nil && slices.ContainsFunc(parsed.Secrets, isIt) {
		return nil
	}
	return fault.New(fault.Forbidden, "%s cannot name the secret %s; a team's secrets have netplan/%s/ in their path",
		object, ref, object.Namespace)
}

func storedText(r store.Reader, object catalog.Ref) (string, error) {
	id := spec.ID(object.Namespace, object.Name)
	if object.Kind == spec.KindTemplate {
		t, err := store.Get[layout.Template](r, id)
		return cmp.Or(t, &layout.Template{}).Spec.Text, err
	}
	h, err := store.Get[state.HostRow](r, id)
	return cmp.Or(h, &state.HostRow{}).Spec.TemplateOverride, err
}

// stageSecrets stores the values that are new. It returns a note for each object whose secret has another value now.
func stageSecrets(t *transaction, all []namedSecret) map[catalog.Ref]string {
	notes := map[catalog.Ref]string{}
	for _, named := range all {
		switch {
		case !state.IsFormat2(t.tx): // staging the document refuses the function
		case named.failure != nil && t.secrets.Newest(named.row.Ref) != nil:
			named.document.Warn(named.path, "%v; it keeps the value that was read before", named.failure)
		case named.failure != nil:
			named.document.Problem(named.path, "%v", named.failure)
		case t.secrets.Put(named.row):
			notes[named.object] += fmt.Sprintf("The secret %s has a new value. ", named.row.Ref)
			t.jobs.AddNamespace("")
		}
	}
	return notes
}
