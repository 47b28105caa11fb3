package catalog

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/fault"
)

func TestSelectors(t *testing.T) {
	labels := map[string]string{"rack": "7", "ipam/role": "db", "spare": ""}
	for text, matches := range map[string]bool{
		"": true, "rack=7": true, "rack == 7": true, "rack=8": false, "rack!=8": true, "zone!=a": true,
		"spare": true, "!spare": false, "!zone": true, "spare=": true, "rack=7,ipam/role=web": false,
		"rack in (6, 7), ipam/role": true, "rack notin (7)": false, "zone notin (a)": true,
	} {
		selector, err := ParseSelector(text)
		require.NoError(t, err, text)
		assert.Equal(t, matches, selector.Matches(labels), text)
	}
	for _, text := range []string{"=7", "!rack=7", "rack in 7", "rack 7", "rack=7,,"} {
		_, err := ParseSelector(text)
		assert.True(t, fault.Is(err, fault.InvalidArgument), text)
	}
}
