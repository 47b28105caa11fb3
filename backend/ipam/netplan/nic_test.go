package netplan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"holdfast/backend/ipam/netplan/syntax"
)

func TestOrderNICs(t *testing.T) {
	nics := []NIC{
		{Name: "eno10"}, {Name: "eno2"}, {Name: "enp3s0", Primary: true}, {Name: "ens1f1"}, {Name: "ens1f0"}, {Name: "eth0"},
	}
	for want, mapping := range map[string]struct{ names, prefixes []string }{
		"enp3s0, eno2, eno10, ens1f0, ens1f1, eth0": {},
		"eth0, eno2":                          {names: []string{"eth0", "eno2"}, prefixes: []string{"ens"}},
		"ens1f0, ens1f1, enp3s0, eno2, eno10": {prefixes: []string{"ens", "provision", "en"}},
	} {
		rapid.Check(t, func(t *rapid.T) {
			ordered, err := OrderNICs(rapid.Permutation(nics).Draw(t, "nics"), mapping.names, mapping.prefixes)
			require.NoError(t, err)
			require.Equal(t, want, nicNames(ordered))
		})
	}

	_, err := OrderNICs(nics[:2], []string{"eno1"}, nil)
	assert.ErrorContains(t, err, "ifMapping names eno1, but the host has eno2, eno10")
}

func TestNamesHaveOneOrder(t *testing.T) {
	names := rapid.StringMatching(`[a.019]{0,4}`)
	rapid.Check(t, func(t *rapid.T) {
		a := names.Draw(t, "a")
		b := names.Draw(t, "b")
		c := names.Draw(t, "c")
		require.Equal(t, a == b, syntax.CompareNames(a, b) == 0)
		require.Equal(t, syntax.CompareNames(a, b), -syntax.CompareNames(b, a))
		if syntax.CompareNames(a, b) < 0 && syntax.CompareNames(b, c) < 0 {
			require.Negative(t, syntax.CompareNames(a, c))
		}
	})
}
