//go:build bench

package bench

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

// pageQuery is what the console's list asks.
const pageQuery = `query ($filter: HostFilter, $after: String) {
	hostCounts {phase count} hosts(filter: $filter, after: $after) {
	nodes {id phase template addresses {address} effective {effectiveAt}} totalCount pageInfo {hasNextPage endCursor}}}`

func TestBenchHundredThousandHosts(t *testing.T) {
	few, small := startFleet(t, 10_000)
	many, large := startFleet(t, 100_000)
	report("100,000 hosts: %.1f s, %.1f times the %.2f s of 10,000; %.1f times as much of the processors",
		large.Seconds(), ratio(large, small), small.Seconds(), ratio(cpuTime(t, many.PID()), cpuTime(t, few.PID())))
	assert.LessOrEqual(t, large, 12*small)

	type object = map[string]any
	page := func(variables object) func(*harness.Node) {
		return func(node *harness.Node) { node.GraphQL(pageQuery, variables) }
	}
	search := func(text string) func(*harness.Node) {
		return func(node *harness.Node) {
			_, answer := node.Request(http.MethodGet, "/api/v1/search?text="+url.QueryEscape(text), "")
			require.Contains(t, answer, "IpamHost")
		}
	}
	edits := 0
	edit := func(node *harness.Node) {
		edits++
		node.Apply(strings.Replace(host(edits), mac(edits, 1), mac(edits, 9), 1))
	}
	for _, c := range []struct {
		name string
		do   func(*harness.Node)
	}{
		{"the first page", page(nil)},
		{"a later page", page(object{"after": cursorAfter(few)})},
		{"a page by phase", page(object{"filter": object{"phases": []string{"READY"}}})},
		{"a page by text", page(object{"filter": object{"text": "host-007"}})},
		{"a page by label", page(object{"filter": object{"selector": "rack=r7"}})},
		{"a search for a name", search("host-09876")},
		{"a search for a MAC", search(mac(9876, 2))},
		{"a search for part of a MAC", search(mac(9876, 2)[9:])},
		{"a search for an address", search("10.2.30.7")},
		{"replacing one host's NIC, with the command", edit},
	} {
		var ofFew, ofMany []time.Duration
		for range 31 {
			ofFew = append(ofFew, timed(func() { c.do(few) }))
			ofMany = append(ofMany, timed(func() { c.do(many) }))
		}
		slices.Sort(ofFew)
		slices.Sort(ofMany)
		report("%s: %.1f ms of 10,000 hosts, %.1f ms of 100,000, %.2f times",
			c.name, ofFew[15].Seconds()*1e3, ofMany[15].Seconds()*1e3, ratio(ofMany[15], ofFew[15]))
		assert.LessOrEqual(t, ofMany[15], 2*ofFew[15], c.name)
	}
	memory := megabytes(t, many.Process, "VmHWM")
	report("all of that in at most %.0f MB", memory)
	assert.Less(t, memory, 1500.0)
}

func cursorAfter(node *harness.Node) string {
	_, cursor, _ := strings.Cut(node.GraphQL("{hosts(first: 500) {pageInfo {endCursor}}}", nil), `"endCursor":"`)
	return strings.TrimRight(cursor, `"}`)
}
