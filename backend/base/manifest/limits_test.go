package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/fault"
)

func lines(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format+"\n", i, i+1)
	}
	return text.String()
}

func TestInputAtALimitIsReadAndPastItRefused(t *testing.T) {
	nested := func(open, shut string, n int) string {
		return strings.Repeat(open, n-1) + "1" + strings.Repeat(shut, n-1)
	}
	for _, c := range []struct {
		limit   int
		refusal string
		text    func(n int) string
	}{
		{100, "nested more than 100 deep", func(n int) string { return "kind: Pump\nstatus: " + nested("[", "]", n) }},
		{
			100,
			"nested more than 100 deep",
			func(n int) string { return `{"kind": "Pump", "status": ` + nested(`{"a": `, "}", n) + "}" },
		},
		{
			100,
			"nested more than 100 deep",
			func(n int) string { return "kind: Pump\nstatus:\n- &a0 1\n" + lines(n-2, "- &a%[2]d [*a%[1]d]") },
		},
		{1000, "more than 1000 keys", func(n int) string { return "kind: Pump\nstatus:\n" + lines(n, "  k%d: %d") }},
		{
			10_000,
			"a list may have 10000",
			func(n int) string { return "kind: Pump\nspec:\n  includeRanges:\n" + lines(n, "  - %d-%d") },
		},
		{1 << 20, "longer than 1 MiB", func(n int) string { return "kind: Pump\nstatus: " + strings.Repeat("a", n) }},
		{100_000, "more than 100000 documents", func(n int) string { return strings.Repeat(`{"kind":"Pump"}`, n) }},
		{1000, "over 1000000 values", func(n int) string {
			return "kind: Pump\nstatus:\n- &a [" + strings.Repeat("x,", 999) + "]\n" + strings.Repeat("- *a\n", n)
		}},
	} {
		_, problems := readPumps(c.text(c.limit))
		assert.Empty(t, problems, c.refusal)
		_, problems = readPumps(c.text(c.limit + 1))
		require.Len(t, problems, 1, c.refusal)
		assert.Contains(t, problems[0], c.refusal)
	}
}

func TestTheFilesOfOneReadShareItsLimits(t *testing.T) {
	for refusal, half := range map[string]string{
		"larger than 64 MiB":                    strings.Repeat("#", 33<<20),
		"more than 2000000 keys and list items": "[" + strings.Repeat("a,", 1_000_000) + "]",
		"over 1000000 values": "kind: Pump\nstatus:\n- &a " + strings.Repeat("x",
			64_000) + strings.Repeat("\n- *a", 600),
	} {
		file := File{Name: "f.yaml", Content: []byte(half)}
		documents, problems := Read(file, file)
		assert.Empty(t, documents)
		require.Len(t, problems, 1)
		assert.Contains(t, problems[0].Message, refusal)
	}
}

func TestAFloodOfProblemsGetsASmallAnswer(t *testing.T) {
	one := "---\nkind: Pump\nmetadata: {name: " + strings.Repeat("n", 3000) + "}\nspec: {port: x, colour: red}\n"
	documents, _ := Read(File{Name: "f.yaml", Content: []byte(strings.Repeat(one, 1500))})
	for _, document := range documents {
		require.False(t, document.Decode(new(pump)), "a document is refused although its problems are not described")
	}
	refusal := fault.Public(fault.Invalid(ProblemsOf(documents)))
	assert.Equal(t, "found more than 1000 problems; nothing was stored (200 are shown)", refusal.Message)
	require.Len(t, refusal.Problems, 200)
	assert.Equal(t, 4, refusal.Problems[0].Line)
	assert.Len(t, refusal.Problems[0].Object, 2003)
}
