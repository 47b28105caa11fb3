package ipam

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"gorm.io/gorm"

	"holdfast/backend/access/auth"
	"holdfast/backend/access/policy"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/netplan"
)

// HostSpec is an IpamHost's.
type HostSpec struct {
	NICs             []NIC            `json:"nicMACmap,omitempty"`
	TemplateSelector TemplateSelector `json:"l2TemplateSelector,omitzero"`
	NICNames         []string         `json:"ifMappingOverride,omitempty"`
	TemplateOverride string           `json:"npTemplateOverride,omitempty"`
	UpdateMode       string           `json:"netconfigUpdateMode"`
	// UpdateAllow is an act, and never stored as true.
	UpdateAllow bool `json:"netconfigUpdateAllow"`
}

// IgnoredKeys lists what Mirantis's controller sets.
func (HostSpec) IgnoredKeys() []string { return []string{"allocationStatus"} }

// NIC is one of a host's network cards.
type NIC struct {
	Name    string `json:"name"`
	MAC     string `json:"mac"`
	Primary bool   `json:"primary,omitempty"`
	// IP is a note of what an inspection saw. An IPaddr is what pins an address.
	IP string `json:"ip,omitempty"`
}

// IgnoredKeys lists what Mirantis's controller sets.
func (NIC) IgnoredKeys() []string { return []string{"gateway", "nameservers", "online", "ipRef"} }

// TemplateSelector picks a host's template by its name, or else by a label's key.
type TemplateSelector struct {
	Name  string `json:"name,omitempty"`
	Label string `json:"label,omitempty"`
}

// FromShorthand reads `label:xxx`, which YAML takes for one string since it lacks the space.
func (s *TemplateSelector) FromShorthand(text string) error {
	key, value, _ := strings.Cut(text, ":")
	field := map[string]*string{"name": &s.Name, "label": &s.Label}[key]
	if field == nil || value == "" {
		return errors.New("must hold `name: TEMPLATE` or `label: KEY`")
	}
	*field = value
	return nil
}

// The values of netconfigUpdateMode.
const (
	modeManual    = "manual"
	modeAutomatic = "auto-unsafe"
	modeGrace     = "manual-graceperiod"

	gracePeriod = 3 * time.Hour
)

type hostRow struct {
	Stored[HostSpec]
	// Aliases holds, with spaces around each, what an IPaddr may call the host besides its name.
	Aliases string
	// Allowed is set while the document last applied says netconfigUpdateAllow: true.
	Allowed string
	// Exported says on which interface each address was, if the host came from an export.
	Exported map[string]string `gorm:"serializer:json"`
}

func (hostRow) TableName() string { return HostsTable }

// updatesItself reports whether a good render becomes effective without approval.
func (h *hostRow) updatesItself(now time.Time) bool {
	return h.Spec.UpdateMode == modeAutomatic || h.Spec.UpdateMode == modeGrace && now.Sub(h.Created) < gracePeriod
}

// aliases returns the host's MACs, and then its UID.
func (h *hostRow) aliases() []string {
	return append(each(h.Spec.NICs, func(nic NIC) string { return nic.MAC }), uidAlias(cmp.Or(h.Labels[uidLabel], h.UID)))
}

func uidAlias(uid string) string { return "uid=" + strings.Join(strings.Fields(uid), "") }

// allLabels adds the labels that Holdfast sets.
func (h *hostRow) allLabels() map[string]string {
	labels := map[string]string{uidLabel: h.UID}
	for _, nic := range h.Spec.NICs {
		labels[macLabelPrefix+strings.ToUpper(strings.ReplaceAll(nic.MAC, ":", "-"))] = "1"
	}
	maps.Copy(labels, h.Labels)
	return labels
}

func checkHost(in *incoming[HostSpec]) {
	spec := &in.body.Spec
	maps.DeleteFunc(in.body.Metadata.Labels, func(key, _ string) bool { return strings.HasPrefix(key, macLabelPrefix) })
	checkNICs(few(in.Document, "spec.nicMACmap", spec.NICs), func(i int, field, message string) {
		in.Problem(fmt.Sprintf("spec.nicMACmap[%d].%s", i, field), "%s", message)
	})
	sortNICs(spec.NICs)
	checkNICNames(in.Document, "spec.ifMappingOverride", spec.NICNames)
	if spec.TemplateOverride != "" {
		if _, err := netplan.Parse(spec.TemplateOverride); err != nil {
			in.Problem("spec.npTemplateOverride", "%v", err)
		}
	}
	spec.UpdateMode = cmp.Or(strings.ToLower(spec.UpdateMode), modeManual)
	if !slices.Contains([]string{modeManual, modeAutomatic, modeGrace}, spec.UpdateMode) {
		in.Problem("spec.netconfigUpdateMode", "must be %s, %s or %s", modeManual, modeAutomatic, modeGrace)
	}
}

// checkNICs also puts each MAC in its normal form.
func checkNICs(nics []NIC, problem func(i int, field, message string)) {
	for i := range nics {
		nic, earlier := &nics[i], nics[:i]
		if err := netplan.CheckName(nic.Name); err != nil {
			problem(i, "name", err.Error())
		} else if slices.ContainsFunc(earlier, func(other NIC) bool { return other.Name == nic.Name }) {
			problem(i, "name", "another NIC is called "+nic.Name+"; rename one")
		}
		var err error
		if nic.MAC, err = address.ParseMAC(nic.MAC); err != nil {
			problem(i, "mac", err.Error())
		} else if slices.ContainsFunc(earlier, func(other NIC) bool { return other.MAC == nic.MAC }) {
			problem(i, "mac", "another NIC has "+nic.MAC+"; for members of a bond, give each one's permanent MAC")
		}
		if nic.Primary && slices.ContainsFunc(earlier, func(other NIC) bool { return other.Primary }) {
			problem(i, "primary", "another NIC is primary; only the one that boots the host can be")
		}
	}
}

// sortNICs makes lists that differ only in their order equal.
func sortNICs(nics []NIC) {
	slices.SortFunc(nics, func(a, b NIC) int { return cmp.Compare(a.Name, b.Name) })
}

func (d *draft) stageHosts(all []*incoming[HostSpec], force bool) (changes []catalog.Change, err error) {
	d.hosts(each(all, func(in *incoming[HostSpec]) string { return in.id }))
	var saved []string
	formerAliases := make([]string, len(all))
	// Writing the diffs is most of a large apply's work, and needs nothing of the draft.
	var diffs errgroup.Group
	diffs.SetLimit(runtime.GOMAXPROCS(0))
	defer func() { d.tx.Fail(diffs.Wait()) }()
	changes = make([]catalog.Change, len(all))
	for i, in := range all {
		h := cmp.Or(d.loaded[in.id], &host{hostRow: &hostRow{}})
		allowed := h.Allowed
		formerAliases[i] = h.Aliases
		// The approval comes first: it is of the candidate that stood before this apply.
		note, err := d.allowUpdate(h, in, force)
		if err != nil {
			return nil, err
		}
		before, body := h.declared(kindHost), in.body
		body.Spec.UpdateAllow = false
		if h.ID == "" {
			h.Exported = exportedAddresses(in.Document)
		} else if body.Metadata.Labels[uidLabel] == h.UID {
			body.Metadata.Labels = maps.Clone(body.Metadata.Labels)
			delete(body.Metadata.Labels, uidLabel)
		}
		change := d.saveHost(h, &body, force)
		if change.Action != catalog.Unchanged {
			saved = append(saved, h.ID)
		} else if h.Allowed != allowed {
			d.tx.Put(h.hostRow)
		}
		if note != "" {
			change.Notes = []string{note}
		}
		changes[i] = change
		described := &changes[i]
		diffs.Go(func() error { return describe(described, before, &body) })
	}
	for i, in := range all {
		if err := d.checkMACs(d.loaded[in.id].hostRow, formerAliases[i]); err != nil {
			in.Problem("spec.nicMACmap", "%v", err)
		}
	}
	d.enqueueHosts(saved, force)
	return changes, nil
}

// saveHost leaves the diff to its caller.
func (d *draft) saveHost(h *host, body *Document[HostSpec], force bool) catalog.Change {
	wasAutomatic, wasMode := h.updatesItself(d.tx.Now), h.Spec.UpdateMode
	change := h.assume(d.tx, body, force)
	if h.updatesItself(d.tx.Now) && (!wasAutomatic || wasMode == modeGrace && h.Spec.UpdateMode == modeAutomatic) {
		change.NeedsTwo = d.ifTwoApprove("in the mode " + h.Spec.UpdateMode + " the host's network changes with no approval")
	}
	if change.Action == catalog.Created {
		h.state, d.loaded[h.ID] = newState(h.ID), h
	}
	if change.Action != catalog.Unchanged {
		h.Aliases = " " + strings.Join(h.aliases(), " ") + " "
		d.tx.Insert(h.hostRow)
		d.tx.BumpGuard(hostsGuard)
	}
	return change
}

// ifTwoApprove returns the reason if a netplan change takes two people, and else "".
func (d *draft) ifTwoApprove(reason string) string {
	rules, err := policy.Read(d.tx)
	if d.tx.Fail(err); rules.Approvals.Netplan > 1 {
		return reason
	}
	return ""
}

// exportedAddresses reads where an exported host's addresses were. That gives it none of
// them: it only tells apart the IPaddrs that came with it, and shows which are missing.
func exportedAddresses(document *manifest.Document) (interfaces map[string]string) {
	content, _ := base64.StdEncoding.DecodeString(document.Text("status.netconfigFiles[0].content"))
	if len(content) == 0 {
		return nil
	}
	_, placed := netplan.Reformat(string(content))
	interfaces = map[string]string{}
	for _, p := range placed {
		interfaces[p.Address.Addr().String()] = p.Interface
	}
	return interfaces
}

// fewHosts is up to where a draft has SQLite look for each alias, rather than read those of the whole fleet.
const fewHosts = 16

// hostsCalled returns the hosts that have an alias. All of the draft's hosts must have been saved.
func (d *draft) hostsCalled(alias string) []string {
	if d.aliases == nil {
		if d.lookups++; d.lookups+len(d.loaded) <= fewHosts {
			return d.readAliases(d.tx.DB().Where("instr(aliases, ?)", alias))[alias]
		}
		d.aliases = d.readAliases(d.tx.DB())
	}
	return d.aliases[alias]
}

// readAliases gives the hosts by alias: those that a query selects, and the draft's own.
func (d *draft) readAliases(query *gorm.DB) map[string][]string {
	d.tx.ReadGuard(hostsGuard)
	var rows []struct{ ID, Aliases string }
	d.tx.Fail(query.Table(HostsTable).Find(&rows).Error)
	hosts := map[string][]string{}
	add := func(id, aliases string) {
		for alias := range strings.FieldsSeq(aliases) {
			hosts[alias] = append(hosts[alias], id)
		}
	}
	for _, row := range rows {
		if d.loaded[row.ID] == nil {
			add(row.ID, row.Aliases)
		}
	}
	for id, h := range d.loaded {
		if h != nil {
			add(id, h.Aliases)
		}
	}
	return hosts
}

// checkMACs looks only at those that the host did not have before.
func (d *draft) checkMACs(h *hostRow, formerAliases string) error {
	for _, nic := range h.Spec.NICs {
		if strings.Contains(formerAliases, " "+nic.MAC+" ") {
			continue
		}
		if others := keep(d.hostsCalled(nic.MAC), func(id string) bool { return id != h.ID }); len(others) > 0 {
			return fmt.Errorf("%s of %s is also a MAC of IpamHost %s; correct one of them", nic.MAC, nic.Name, slices.Min(others))
		}
	}
	return nil
}

func (d *draft) deleteHost(ref catalog.Ref) (catalog.Change, error) {
	h, err := d.host(idOf(ref.Namespace, ref.Name))
	if err != nil {
		return catalog.Change{}, err
	}
	revisions, err := readRevisions(d.tx, h.ID)
	if err != nil {
		return catalog.Change{}, err
	}
	d.withdraw(h)
	d.hold(h, nil)
	for _, revision := range revisions {
		d.tx.Delete(revision)
	}
	auth.RevokeScope(d.tx, scopeOf(h.ID)) // or its agent would make it again
	d.tx.Delete(h.state)
	d.tx.Delete(h.hostRow)
	d.tx.BumpGuard(hostsGuard)
	change, err := h.deleted(ref)
	change.NeedsTwo = d.ifTwoApprove("a host that is deleted and applied again gets its file with no approval")
	return change, err
}
