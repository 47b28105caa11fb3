package sheet

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"holdfast/backend/base/spreadsheet"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// Write returns the hosts that each visits, as the CSV file that Read takes.
func Write(each func(visit func(*state.Host)) error) ([]byte, error) {
	var content bytes.Buffer
	out := spreadsheet.NewWriter(&content)
	failure := out.Row("host", "namespace", "nic", "mac", "primary", "address", "subnet", "template", "labels")
	err := each(func(h *state.Host) {
		for _, row := range rowsOf(h) {
			failure = cmp.Or(failure, out.Row(row...))
		}
	})
	err = cmp.Or(err, failure, out.Flush())
	return content.Bytes(), err
}

// rowsOf gives a row to each NIC without an address, and then to each address.
func rowsOf(h *state.Host) [][]string {
	var rows [][]string
	labels := labelsCell(h.Labels)
	add := func(nic wire.NIC, address, subnet string) {
		primary := ""
		if nic.MAC != "" {
			primary = strconv.FormatBool(nic.Primary)
		}
		template := h.Spec.TemplateSelector.Name
		rows = append(rows, []string{h.Name, h.Namespace, nic.Name, nic.MAC, primary, address, subnet, template, labels})
	}
	slots := h.SubnetSlots()
	for _, nic := range h.Spec.NICs {
		if !slices.ContainsFunc(slots, func(s state.Slot) bool { return s.Interface == nic.Name }) {
			add(nic, "", "")
		}
	}
	nics := lists.Index(h.Spec.NICs, func(nic wire.NIC) string { return nic.Name })
	for _, slot := range slots {
		nic := nics[slot.Interface]
		nic.Name = slot.Interface
		add(nic, slot.Address.String(), slot.Subnet)
	}
	return rows
}

// labelsCell leaves out the labels that a cell cannot spell. An import keeps those as they are.
func labelsCell(labels map[string]string) string {
	var pairs []string
	for _, label := range spec.SortedLabels(labels) {
		pair := label.Key + "=" + label.Value
		if !listSeparators.MatchString(pair) && !strings.Contains(label.Key, "=") {
			pairs = append(pairs, pair)
		}
	}
	return strings.Join(pairs, " ")
}
