package nftables

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAddresses(f *testing.F) {
	for _, text := range []string{
		"192.0.2.7", "192.0.2.7/24", "2001:db8::/64",
		"::ffff:192.0.2.7", "::ffff:192.0.2.0/120", "fe80::1%eth0", "east",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		network := prefixOf(text)
		if !network.IsValid() {
			return
		}
		written, _, _ := strings.Cut(text, "/")
		if address, err := netip.ParseAddr(text); err == nil {
			written = address.WithZone("").String()
		}
		require.Equal(t, network.Masked(), network)
		require.True(t, network.Contains(netip.MustParseAddr(written).Unmap()),
			"a fence of %s would verify, and drop none of its packets", network)
	})
}
