package catalog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/fault"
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

// FuzzSelector checks that a selector, spelled out again, means the same,
// and that two joined by a comma pick what both do.
func FuzzSelector(f *testing.F) {
	f.Add("rack=7, !spare", "zone in (a, b),ipam/role", "rack", "7")
	f.Add("a!=,b notin ()", "a == b", "b", "")
	f.Fuzz(func(t *testing.T, first, second, key, value string) {
		one, errOne := ParseSelector(first)
		other, errOther := ParseSelector(second)
		if errOne != nil || errOther != nil || len(first+second) > longestSelector/8 {
			return
		}
		var spelled []string
		for _, required := range slices.Concat(one, other) {
			spelled = append(spelled, spell(required))
		}
		both, err := ParseSelector(strings.Join(spelled, ","))
		require.NoError(t, err)
		require.Equal(t, slices.Concat(one, other), both)
		labels := map[string]string{key: value}
		require.Equal(t, one.Matches(labels) && other.Matches(labels), both.Matches(labels))
	})
}

func spell(required requirement) string {
	values := strings.Join(required.values, ",")
	switch {
	case required.values == nil && required.negated:
		return "!" + required.key
	case required.values == nil:
		return required.key
	case required.negated:
		return fmt.Sprintf("%s notin (%s)", required.key, values)
	}
	return fmt.Sprintf("%s in (%s)", required.key, values)
}
