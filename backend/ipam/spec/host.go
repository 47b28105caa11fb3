package spec

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/backend/base/manifest"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/netplan/syntax"
	"holdfast/backend/wire"
)

// Host is the spec of an IpamHost.
type Host struct {
	NICs             []wire.NIC       `json:"nicMACmap,omitempty"`
	TemplateSelector TemplateSelector `json:"l2TemplateSelector,omitzero"`
	NICNames         []string         `json:"ifMappingOverride,omitempty"`
	TemplateOverride string           `json:"npTemplateOverride,omitempty"`
	UpdateMode       string           `json:"netconfigUpdateMode"`
	// UpdateAllow approves the host's candidate when it is applied. It is never stored as true.
	UpdateAllow bool `json:"netconfigUpdateAllow"`
}

// IgnoredKeys lists the keys that Mirantis's controller sets.
func (Host) IgnoredKeys() []string { return []string{"allocationStatus"} }

// TemplateSelector picks a host's template by its name, or else by a label's key.
type TemplateSelector struct {
	Name  string `json:"name,omitempty"`
	Label string `json:"label,omitempty"`
}

// FromShorthand reads `label:xxx`, which YAML takes for one string since it lacks the space.
func (s *TemplateSelector) FromShorthand(text string) error {
	key, value, _ := strings.Cut(text, ":")
	switch {
	case key == "name" && value != "":
		s.Name = value
	case key == "label" && value != "":
		s.Label = value
	default:
		return errors.New("must hold `name: TEMPLATE` or `label: KEY`")
	}
	return nil
}

// The values of netconfigUpdateMode.
const (
	ModeManual    = "manual"
	ModeAutomatic = "auto-unsafe"
	ModeGrace     = "manual-graceperiod"
)

// GracePeriod is how long a new host in ModeGrace needs no approval.
const GracePeriod = 3 * time.Hour

func validateHost(in *Incoming[Host]) {
	host := &in.Body.Spec
	maps.DeleteFunc(in.Body.Metadata.Labels, func(key, _ string) bool { return strings.HasPrefix(key, MACLabelPrefix) })
	CheckNICs(bounded(in.Document, "spec.nicMACmap", host.NICs), func(i int, field, message string) {
		in.Problem(fmt.Sprintf("spec.nicMACmap[%d].%s", i, field), "%s", message)
	})
	SortNICs(host.NICs)
	checkNICNames(in.Document, "spec.ifMappingOverride", host.NICNames)
	if host.TemplateOverride != "" {
		if _, err := netplan.Parse(host.TemplateOverride); err != nil {
			in.Problem("spec.npTemplateOverride", "%v", err)
		}
	}
	host.UpdateMode = cmp.Or(strings.ToLower(host.UpdateMode), ModeManual)
	if !slices.Contains([]string{ModeManual, ModeAutomatic, ModeGrace}, host.UpdateMode) {
		in.Problem("spec.netconfigUpdateMode", "must be %s, %s or %s", ModeManual, ModeAutomatic, ModeGrace)
	}
}

// CheckNICs reports each mistake in a host's NICs, and puts each MAC in its normal form.
func CheckNICs(nics []wire.NIC, problem func(i int, field, message string)) {
	for i := range nics {
		nic, earlier := &nics[i], nics[:i]
		if err := syntax.CheckName(nic.Name); err != nil {
			problem(i, "name", err.Error())
		} else if slices.ContainsFunc(earlier, func(other wire.NIC) bool { return other.Name == nic.Name }) {
			problem(i, "name", "another NIC is called "+nic.Name+"; rename one")
		}
		mac, err := address.ParseMAC(nic.MAC)
		nic.MAC = mac
		if err != nil {
			problem(i, "mac", err.Error())
		} else if slices.ContainsFunc(earlier, func(other wire.NIC) bool { return other.MAC == mac }) {
			problem(i, "mac", "another NIC has "+mac+"; for members of a bond, give each one's permanent MAC")
		}
		if nic.Primary && slices.ContainsFunc(earlier, func(other wire.NIC) bool { return other.Primary }) {
			problem(i, "primary", "another NIC is primary; only the one that boots the host can be")
		}
	}
}

// SortNICs makes lists that differ only in their order equal.
func SortNICs(nics []wire.NIC) {
	slices.SortFunc(nics, func(a, b wire.NIC) int { return cmp.Compare(a.Name, b.Name) })
}

func checkNICNames(document *manifest.Document, path string, names []string) {
	for i, name := range bounded(document, path, names) {
		if err := syntax.CheckName(name); err != nil {
			document.Problem(fmt.Sprintf("%s[%d]", path, i), "%v", err)
		} else if slices.Contains(names[:i], name) {
			document.Problem(fmt.Sprintf("%s[%d]", path, i), "%s is in the list already; keep one", name)
		}
	}
}

// ExportedInterfaces reads from an exported host's status which interface had each address. That gives the host none
// of the addresses: it only tells apart the IPaddrs that came with it, and shows which are missing.
func ExportedInterfaces(in *Incoming[Host]) map[string]string {
	content, err := base64.StdEncoding.DecodeString(in.Text("status.netconfigFiles[0].content"))
	if err != nil || len(content) == 0 {
		return nil
	}
	interfaces := map[string]string{}
	for _, placed := range netplan.Placements(string(content)) {
		interfaces[placed.Address.Addr().String()] = placed.Interface
	}
	return interfaces
}
