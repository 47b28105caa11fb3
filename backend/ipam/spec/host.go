package spec

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"holdfast/backend/base/manifest"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/netplan/syntax"
	"holdfast/backend/wire"
)

// Host is the spec of an IpamHost.
type Host struct {
	NICs             []wire.NIC        `json:"nicMACmap,omitempty"`
	TemplateSelector TemplateSelector  `json:"l2TemplateSelector,omitzero"`
	NICNames         []string          `json:"ifMappingOverride,omitempty"`
	TemplateOverride string            `json:"npTemplateOverride,omitempty"`
	Values           map[string]string `json:"values,omitempty"`
	UpdateMode       string            `json:"netconfigUpdateMode"`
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

// OverridePath is where a document has its TemplateOverride.
const OverridePath = "spec.npTemplateOverride"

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
			in.Problem(OverridePath, "%v", err)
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
		} else if slices.ContainsFunc(earlier, func(other wire.NIC) bool { return clash(other, *nic, nics) }) {
			problem(i, "mac", "another NIC has "+mac+"; for members of a bond, give each one's permanent MAC")
		}
		if nic.Primary && slices.ContainsFunc(earlier, func(other wire.NIC) bool { return other.Primary }) {
			problem(i, "primary", "another NIC is primary; only the one that boots the host can be")
		}
	}
}

// clash reports whether two NICs of one host have a MAC that only one can have. A VLAN, bond or bridge takes its own
// from a card beneath it.
func clash(a, b wire.NIC, all []wire.NIC) bool {
	if a.MAC != b.MAC || IsVirtual(a.Name) || IsVirtual(b.Name) {
		return false
	}
	hasCard := slices.ContainsFunc(all, func(nic wire.NIC) bool {
		mac, err := address.ParseMAC(nic.MAC)
		return err == nil && mac == a.MAC && netplan.LooksLikeCard(nic.Name)
	})
	return !hasCard || netplan.LooksLikeCard(a.Name) && netplan.LooksLikeCard(b.Name)
}

var virtualName = regexp.MustCompile(`^(bond|br|vlan|team|vmbr|virbr|ovs)|\.`)

// IsVirtual reports whether an interface is named as a VLAN, bond or bridge is.
func IsVirtual(name string) bool { return virtualName.MatchString(name) }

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

// ExportedFile returns the effective file in an exported host's status, or "". Several files come back as one.
func ExportedFile(in *Incoming[Host]) string {
	var files []string
	for i := 0; i < MostPerHost && in.Has(fmt.Sprintf("status.netconfigFiles[%d]", i)); i++ {
		path := fmt.Sprintf("status.netconfigFiles[%d].content", i)
		content, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(in.Text(path)), ""))
		if err != nil || !utf8.Valid(content) {
			in.Warn(path, "is not a text in base64, so the host gets its file from its template")
			return ""
		}
		files = append(files, string(content))
	}
	if len(files) == 1 && hasTopKey.MatchString(files[0]) {
		return files[0]
	}
	if merged := netplan.Merge(files); hasTopKey.MatchString(merged) {
		return merged
	}
	return ""
}

var hasTopKey = regexp.MustCompile(`(?m)^network:`)

// InterfacesOf says which interface has each address of a file.
func InterfacesOf(content string) map[string]string {
	if content == "" {
		return nil
	}
	interfaces := map[string]string{}
	for _, placed := range netplan.Placements(content) {
		interfaces[placed.Address.Addr().String()] = placed.Interface
	}
	return interfaces
}
