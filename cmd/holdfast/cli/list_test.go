package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/wire"
)

func TestAListIsPrintedItemByItemAsItWouldBeWhole(t *testing.T) {
	items := []json.RawMessage{
		[]byte(`{"a": {"b": [1, "<no>"]}, "text": "kept\n\n"}`), []byte(`{"a": {}}`), []byte(`{"text": "x\n...\n"}`),
	}
	for _, output := range []string{"json", "yaml"} {
		for _, list := range [][]json.RawMessage{{}, items[1:2], items} {
			var whole, streamed strings.Builder
			require.NoError(t, (&CLI{Output: output, Stdout: &whole}).Print(wire.List[json.RawMessage]{Items: list}, nil))
			c := &CLI{Output: output, Stdout: &streamed}
			require.NoError(t, c.PrintList(func(visit func(json.RawMessage) error) error {
				for _, item := range list {
					require.NoError(t, visit(item))
				}
				return nil
			}))
			assert.Equal(t, whole.String(), streamed.String())
		}
	}
}
