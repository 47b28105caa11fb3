package syntax

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
	"pgregory.net/rapid"
)

func TestTextStaysText(t *testing.T) {
	texts := rapid.OneOf(rapid.String(), rapid.StringMatching(`[0-9.:+eExo_-]{1,8}|(?i:no|on|null|true|~|\.inf)`))
	rapid.Check(t, func(t *rapid.T) {
		text := texts.Draw(t, "text")
		var got any
		require.NoError(t, yaml.Unmarshal(appendText(nil, text), &got))
		require.Equal(t, text, got)
	})
}
