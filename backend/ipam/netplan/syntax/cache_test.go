package syntax

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
	"pgregory.net/rapid"
)

func TestACachedTextReadsAsItsOriginalDoes(t *testing.T) {
	own := hostValues{"52:54:00:12:34:56", "10.0.1.7/", "fd00::/"}
	pieces := rapid.SampledFrom(
		append(
			[]string{
				" ", " ", "a: ", "\n", "\n  ", "- ", "[", "]", "{", "}", ",", `"`, "'", `\`, `\x`, ":", "#", "24", "&", "*", "|",
			},
			own...))
	var flatten func(*yaml.Node, hostValues) []any
	flatten = func(node *yaml.Node, own hostValues) []any {
		flat := []any{node.Kind, own.restore(node.Value), isNull(node)}
		for _, inner := range node.Content {
			flat = append(flat, flatten(inner, own))
		}
		return flat
	}
	rapid.Check(t, func(t *rapid.T) {
		for _, parts := range rapid.SliceOfN(rapid.SliceOfN(pieces, 1, 8), 100, 100).Draw(t, "texts") {
			text := []byte("key: " + strings.Join(parts, ""))
			want, wantErr := parseYAML(text)
			got, hidden, err := new(Cache).parse(text, own)
			require.Equal(t, wantErr, err, "%q", text)
			if err == nil {
				require.Equal(t, flatten(want, nil), flatten(got, hidden), "%q", text)
			}
		}
	})
}
