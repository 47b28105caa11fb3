package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/wire"
)

// Tell puts an impact into sentences, with the worst news first. It names every host that fails, changes its address
// or does not wait, however many there are.
func Tell(impact *wire.HostImpact) (lines []string) {
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	count := func(hosts []string) string { return lists.Count(len(hosts), "host") }
	for message, hosts := range byMessage(impact.Failures) {
		say("%s would fail: %s: %s.", count(hosts), strings.Join(hosts, ", "), strings.ReplaceAll(message, "\n", "; also "))
	}
	if len(impact.Automatic) > 0 {
		say("%s would not wait for approval: %s.", count(impact.Automatic), strings.Join(impact.Automatic, ", "))
	}
	for _, move := range impact.Moves {
		say("%s would %s.", move.Host, move.Message)
	}
	for _, g := range impact.Groups {
		risk := ""
		if len(g.Risks) > 0 {
			risk = " This is high risk: " + strings.Join(g.Risks, "; ") + "."
		}
		say("%s would change like this: %s.%s\n%s", count(g.Hosts), lists.Brief(g.Hosts), risk, g.Diff)
	}
	if len(impact.Created) > 0 {
		say("%s would get a first file: %s.", count(impact.Created), lists.Brief(impact.Created))
	}
	for message, hosts := range byMessage(impact.Warnings) {
		say("Warning for %s: %s.", lists.Brief(hosts), message)
	}
	if len(impact.Created)+len(impact.Groups)+len(impact.Failures) == 0 {
		say("No host's file would change.")
	}
	for _, room := range impact.Subnets {
		say("Subnet %s would have %s of %s addresses left.", room.Subnet, address.FormatCount(room.Allocatable),
			address.FormatCount(room.Capacity))
	}
	return lines
}

// byMessage yields each message once, in order, with the hosts that it is about.
func byMessage(remarks []wire.HostRemark) func(yield func(string, []string) bool) {
	hosts := map[string][]string{}
	for _, remark := range remarks {
		hosts[remark.Message] = append(hosts[remark.Message], remark.Host)
	}
	return func(yield func(string, []string) bool) {
		for _, message := range slices.Sorted(maps.Keys(hosts)) {
			if !yield(message, hosts[message]) {
				return
			}
		}
	}
}
