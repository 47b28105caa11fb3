package manifest

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
)

var manifestSeeds = []string{
	"kind: Pump\nmetadata: {name: a, labels: {a.b: 1}}\nspec:\n  port: 80\n  enabled: on\n  includeRanges: [a, 010]\n" +
		"---\n# nothing\n",
	"kind: List\nitems:\n- &a {kind: Pump, spec: &s {version: 1.10}}\n- {<<: [*a], spec: {<<: *s, port: x}}\n",
	`[{"kind": "Pump", "spec": {"version": "\ud83d\ude00", "includeRanges": [1e3, true]}}] {"kind": "Pump"}`,
	"kind: Pump\nspec:\n  version: |+\n    two\n    lines\n\n? [a]\n: b\n", "&a [*a]", "[?, a: b, {c, d}]",
	"- - - a:\n      b:", inUTF16("kind: Pump\nspec: {}"),
}

// FuzzRead checks that every problem has a place and words, and that what is read without one survives being written.
func FuzzRead(f *testing.F) {
	for _, seed := range manifestSeeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		pumps, problems := readPumps(text)
		for _, problem := range problems[:min(len(problems), mostRemarks)] {
			require.Regexp(t, `^f\.yaml(:[1-9]\d*)?: .`, problem)
		}
		for i := 0; i < len(pumps) && len(problems) == 0; i++ {
			written, err := YAML(pumps[i])
			require.NoError(t, err)
			again, problems := readPumps(written)
			require.Empty(t, problems, written)
			require.Len(t, again, 1)
			first, err := json.Marshal(pumps[i])
			require.NoError(t, err)
			second, err := json.Marshal(again[0])
			require.NoError(t, err)
			require.Equal(t, string(first), string(second), written)
		}
	})
}

// FuzzCountEntries checks what the bound on memory stands on.
func FuzzCountEntries(f *testing.F) {
	for _, seed := range manifestSeeds {
		f.Add([]byte(seed))
	}
	var count func(*yaml.Node) int
	count = func(node *yaml.Node) int {
		nodes := 1
		for _, inner := range node.Content {
			nodes += count(inner)
		}
		return nodes
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		var document yaml.Node
		if yaml.NewDecoder(bytes.NewReader(content)).Decode(&document) == nil {
			require.LessOrEqual(t, count(&document), 4*countEntries(content)+2)
		}
	})
}

// FuzzWrite checks that any text, as a key, a value or an item, reads back as itself.
func FuzzWrite(f *testing.F) {
	for _, seed := range []string{
		"no", "1.10", "~", " a\n\n", "\ta\n", "<<", "12:34:56", "a: b #c", "\u2028\ufeff", "---\n",
		strings.Repeat("long ", 50),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			t.Skip("JSON, and so the store, holds no such text")
		}
		want := pump{Kind: "Pump", Metadata: Metadata{Labels: map[string]string{text: text}}}
		want.Spec.Version = text
		want.Spec.Ranges = []string{text}
		written, err := YAML(want)
		require.NoError(t, err)
		got, problems := readPumps(written)
		require.Empty(t, problems, written)
		require.Equal(t, []pump{want}, got, written)
	})
}

// FuzzDuration checks that a duration is in range, reads back as itself, and in days is that many days.
func FuzzDuration(f *testing.F) {
	for _, seed := range []string{
		"90d", "1d", "36501d", "1h30m", "10m0.5s", "1h0m10s", "1.5h", "1ns", "0s", "-1h", "1.5d", "10",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		length, err := ParseDuration(text)
		if err != nil {
			return
		}
		require.True(t, length > 0 && length <= longestDuration)
		again, err := ParseDuration(Duration(length).String())
		require.NoError(t, err)
		require.Equal(t, length, again)
		if days, inDays := strings.CutSuffix(text, "d"); inDays {
			hours, err := time.ParseDuration(days + "h")
			require.NoError(t, err)
			require.Equal(t, 24*hours, length)
		}
	})
}
