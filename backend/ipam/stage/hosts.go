package stage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/access/auth"
	"holdfast/backend/access/policy"
	"holdfast/backend/base/fault"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/adopt"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/render"
	"holdfast/backend/ipam/review"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Hosts stages and deletes IpamHosts.
type Hosts struct {
	Tx        *store.Tx
	Hosts     *state.Hosts
	Allocator *allocator.Allocator
	Jobs      *state.Jobs
	Approver  *review.Approver
	Requests  *review.Requests
	Layout    *layout.Layout
	Pins      *state.Pins
	Adopter   *adopt.Adopter
	Renderer  *render.Renderer
}

// TokenScope is the scope of the tokens of a host's agent.
func TokenScope(host string) string { return spec.Ref(spec.KindHost, host).String() }

// Stage puts the documents that have changed, and reports in each what does not fit the stored state.
func (st *Hosts) Stage(all []*spec.Incoming[spec.Host], force bool) (changes []catalog.Change, err error) {
	st.Hosts.Load(lists.Map(all, func(in *spec.Incoming[spec.Host]) string { return spec.IDOf(in) }))
	var saved []string
	formerAliases, exports := make([]string, len(all)), make([]string, len(all))
	// Writing the diffs is most of a large apply's work, and needs nothing of the transaction.
	diffs := startWorkers()
	defer func() { st.Tx.Fail(diffs.wait()) }()
	changes = make([]catalog.Change, len(all))
	for i, in := range all {
		h := cmp.Or(st.Hosts.Find(spec.IDOf(in)), state.NewHost())
		allowed := h.Allowed
		formerAliases[i] = h.Aliases
		// The approval comes first: it is of the candidate that stood before this apply.
		note, approved, err := st.Approver.AllowUpdate(h, in, force)
		if err != nil {
			return nil, err
		}
		before := h.Declared(spec.KindHost)
		body := spec.Unmasked(in, spec.OverridePath, before)
		checkFunctions(st.Tx, in.Document, spec.OverridePath, body.Spec.TemplateOverride)
		needsFormat2(st.Tx, in.Document, "spec.values", len(body.Spec.Values) > 0)
		body.Spec.UpdateAllow = false
		if h.ID == "" {
			exports[i] = spec.ExportedFile(in)
			h.Exported = spec.InterfacesOf(exports[i])
			if len(st.Layout.Templates) == 0 && body.Spec.TemplateOverride == "" {
				in.Warn("spec.l2TemplateSelector", "there is no template yet, so no file can be made for this host; add one")
			}
		} else if body.Metadata.Labels[spec.UIDLabel] == h.UID {
			body.Metadata.Labels = maps.Clone(body.Metadata.Labels)
			delete(body.Metadata.Labels, spec.UIDLabel)
		}
		change := st.saveHost(h, &body, force)
		if change.Action != catalog.Unchanged {
			saved = append(saved, h.ID)
		} else if h.Allowed != allowed {
			st.Tx.Put(h.HostRow)
		}
		if note != "" {
			change.Notes = []string{note}
		}
		change.Approves = approved
		changes[i] = change
		described := &changes[i]
		diffs.add(func() error { return spec.Describe(described, before, &body) })
	}
	for i, in := range all {
		h := st.Hosts.Find(spec.IDOf(in))
		if err := st.checkMACs(h, formerAliases[i]); err != nil {
			in.Problem("spec.nicMACmap", "%v", err)
		}
		if exports[i] == "" {
			continue
		}
		if err := st.Adopter.KeepExport(h, exports[i]); err != nil {
			in.Problem("status.netconfigFiles", "%v", err)
		}
	}
	st.Jobs.AddHosts(saved, force)
	return changes, nil
}

// saveHost leaves the diff to its caller.
func (st *Hosts) saveHost(h *state.Host, body *spec.Document[spec.Host], force bool) catalog.Change {
	wasAutomatic := h.UpdatesItself(st.Tx.Now)
	wasMode := h.Spec.UpdateMode
	change := h.UpdateWithoutDiff(st.Tx.Now, body, force)
	graceMadePermanent := wasMode == spec.ModeGrace && h.Spec.UpdateMode == spec.ModeAutomatic
	if h.UpdatesItself(st.Tx.Now) && (!wasAutomatic || graceMadePermanent) {
		change.NeedsTwo = st.ifTwoApprove("in the mode " + h.Spec.UpdateMode + " the host's network changes with no approval")
	}
	if change.Action != catalog.Unchanged {
		st.Hosts.Put(h)
	}
	return change
}

// ifTwoApprove returns the reason if a netplan change takes two people, and else "".
func (st *Hosts) ifTwoApprove(reason string) string {
	rules, err := policy.Read(st.Tx)
	st.Tx.Fail(err)
	if rules.Approvals.Netplan > 1 {
		return reason
	}
	return ""
}

// dependsOn reports whether a host boots from a NIC, has no other, or would have it in its file.
func (st *Hosts) dependsOn(h *state.Host, nic wire.NIC) bool {
	if nic.Primary || len(h.Spec.NICs) == 1 {
		return true
	}
	file, _ := st.Renderer.Sketch(h)
	if file == nil {
		return false
	}
	isIt := func(d netplan.Device) bool { return d.ID == nic.Name }
	return strings.Contains(file.Content, nic.MAC) || slices.ContainsFunc(netplan.Devices(file.Content), isIt)
}

// checkMACs refuses a MAC of another host, if the host needs that NIC. Every BMC of a make has the same MAC on its USB
// NIC. It looks only at those that the host did not have before.
func (st *Hosts) checkMACs(h *state.Host, formerAliases string) error {
	for _, nic := range h.Spec.NICs {
		isOwn := !spec.IsVirtual(nic.Name) && (nic.Primary || !netplan.LooksLikeUSB(nic.Name))
		if !isOwn || strings.Contains(formerAliases, " "+nic.MAC+" ") {
			continue
		}
		others := lists.Filter(st.Hosts.WithAlias(nic.MAC), func(id string) bool { return id != h.ID })
		if len(others) > 0 && st.dependsOn(h, nic) {
			return fmt.Errorf("%s of %s is also a MAC of IpamHost %s; correct one of them", nic.MAC, nic.Name,
				slices.Min(others))
		}
	}
	return nil
}

// Delete removes one object, or says why it must stay.
func (st *Hosts) Delete(ref catalog.Ref) (catalog.Change, error) {
	h, err := st.Hosts.Get(spec.ID(ref.Namespace, ref.Name))
	if err != nil {
		return catalog.Change{}, err
	}
	st.Requests.Withdraw(h)
	notes := st.Adopter.Leave(h)
	auth.RevokeScope(st.Tx, TokenScope(h.ID)) // or its agent would make it again
	st.Hosts.Delete(h)
	change, err := catalog.Deletion(ref, h.Masked(ref.Kind))
	change.Notes = notes
	change.NeedsTwo = st.ifTwoApprove("a host that is deleted and applied again gets its file with no approval")
	return change, err
}

// Enroll creates a host from the NICs that its agent found.
func (st *Hosts) Enroll(ctx context.Context, id string, nics []wire.NIC) (*state.Host, error) {
	var refusal error
	if len(nics) == 0 {
		refusal = fault.New(fault.InvalidArgument,
			"there is no IpamHost %s, and its agent found no NICs to make one from; apply it", id)
	}
	nics = slices.Clone(nics)
	spec.CheckNICs(nics, func(i int, field, message string) {
		refusal = fault.New(fault.InvalidArgument, "cannot make IpamHost %s: the %s of %q: %s", id, field, nics[i].Name,
			message)
	})
	if refusal != nil {
		return nil, refusal
	}
	spec.SortNICs(nics)
	h := state.NewHost()
	document := spec.NewDocument(spec.KindHost, id, nil, spec.Host{NICs: nics, UpdateMode: spec.ModeManual})
	change := st.saveHost(h, document, false)
	st.Tx.Fail(catalog.Describe(&change, nil, document))
	if err := st.checkMACs(h, ""); err != nil {
		return nil, fault.New(fault.Conflict, "cannot make IpamHost %s: %v", id, err)
	}
	audit.Write(ctx, st.Tx, audit.Event{Action: "create", Object: change.String(), Diff: change.Diff})
	return h, nil
}
