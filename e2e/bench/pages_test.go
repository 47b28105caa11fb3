//go:build bench

package bench

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
)

// TestBenchHostPages asks what the console's list asks, of two nodes in turn.
func TestBenchHostPages(t *testing.T) {
	const query = `query ($filter: HostFilter, $after: String) {
		hostCounts {phase count} hosts(filter: $filter, after: $after) {
		nodes {id phase template addresses {address} effective {effectiveAt}} totalCount pageInfo {hasNextPage endCursor}}}`
	type object = map[string]any
	few, many := harness.StartNode(t), harness.StartNode(t)
	few.Apply(layout(t) + hosts(1_000))
	many.Apply(layout(t) + hosts(10_000))
	for _, page := range []struct {
		name      string
		variables object
	}{
		{"the first page", nil},
		{"a later page", object{"after": cursorAfter(few)}},
		{"by phase", object{"filter": object{"phases": []string{"READY"}}}},
		{"by text", object{"filter": object{"text": "host-007"}}},
		{"by label", object{"filter": object{"selector": "rack=r7"}}},
	} {
		cost := func(node *harness.Node) time.Duration {
			return median(101, func() time.Duration { return timed(func() { node.GraphQL(query, page.variables) }) })
		}
		small, large := cost(few), cost(many)
		report("%s: %.1f ms of 1,000 hosts, %.1f ms of 10,000, %.2f times",
			page.name, small.Seconds()*1e3, large.Seconds()*1e3, large.Seconds()/small.Seconds())
		assert.LessOrEqual(t, large, small*3/2, page.name)
	}
}

func cursorAfter(node *harness.Node) string {
	_, cursor, _ := strings.Cut(node.GraphQL("{hosts(first: 500) {pageInfo {endCursor}}}", nil), `"endCursor":"`)
	return strings.TrimRight(cursor, `"}`)
}
