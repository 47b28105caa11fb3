package inventory

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
)

var notInAGroup = regexp.MustCompile(`[^A-Za-z0-9]+`)

// ansible writes a YAML inventory, with a group for each label. Ansible would evaluate braces in a text that is not
// tagged as unsafe.
func ansible(hosts []Host, _ Options) ([]byte, error) {
	var out bytes.Buffer
	groups := map[string][]string{}
	out.WriteString("all:\n  hosts:\n")
	for _, h := range hosts {
		fmt.Fprintf(&out, "    %q:\n", h.Name)
		if len(h.Addresses) > 0 && h.Addresses[0].Interface != "bmc" {
			fmt.Fprintf(&out, "      ansible_host: %q\n", h.Addresses[0].Prefix.Addr())
		}
		addresses := lists.Map(h.Addresses, func(a Address) string {
			return fmt.Sprintf("{interface: !unsafe %q, address: %q}", a.Interface, a.Prefix)
		})
		var labels []string
		for _, label := range spec.SortedLabels(h.Labels) {
			labels = append(labels, fmt.Sprintf("!unsafe %q: !unsafe %q", label.Key, label.Value))
			group := "label_" + strings.Trim(notInAGroup.ReplaceAllString(label.Key+"_"+label.Value, "_"), "_")
			groups[group] = append(groups[group], h.Name)
		}
		fmt.Fprintf(&out, "      holdfast_addresses: [%s]\n", strings.Join(addresses, ", "))
		fmt.Fprintf(&out, "      holdfast_labels: {%s}\n", strings.Join(labels, ", "))
	}
	if len(groups) > 0 {
		out.WriteString("  children:\n")
	}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		fmt.Fprintf(&out, "    %s:\n      hosts:\n", group)
		for _, name := range slices.Compact(groups[group]) {
			fmt.Fprintf(&out, "        %q:\n", name)
		}
	}
	return out.Bytes(), checkNames(hosts)
}
