package address

import (
	"encoding/hex"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzParseMAC checks that a MAC has one spelling, and is what the standard library makes of it.
func FuzzParseMAC(f *testing.F) {
	for _, seed := range []string{
		"0C:C4:7A:1E:A9:5C", "0cc4.7a1e.a95c", "0cc47a-1ea95c", " 0cc47a1ea95c", "c:c4:7a:1e:a9:5", "0c:c4-7a:1e:a9:5c",
		strings.Repeat("80", 20),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		mac, err := ParseMAC(text)
		known, errKnown := net.ParseMAC(text)
		if errKnown == nil && len(known) != 8 {
			require.Equal(t, known.String(), mac)
		}
		if err != nil {
			return
		}
		octets, err := net.ParseMAC(mac)
		require.NoError(t, err)
		for _, spelling := range []string{
			mac, strings.ToUpper(hex.EncodeToString(octets)), strings.ReplaceAll(mac, ":", "-"),
		} {
			again, err := ParseMAC(spelling)
			require.NoError(t, err)
			require.Equal(t, mac, again)
		}
	})
}

// FuzzParseRange checks that a range is in order, has one spelling for each address, and reads back as itself.
func FuzzParseRange(f *testing.F) {
	for _, seed := range []string{
		"10.0.0.1", "10.0.0.1 - 10.0.0.9", "10.0.0.9-10.0.0.1", "::-ffff::", "::ffff:10.0.0.1", "fe80::1%a-b", "10.0.0.1-9",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := ParseRange(text)
		if err != nil {
			return
		}
		require.True(t, r.IsValid())
		require.Equal(t, r.From().Unmap().WithZone(""), r.From())
		require.Equal(t, r.To().Unmap().WithZone(""), r.To())
		again, err := ParseRange(FormatRange(r))
		require.NoError(t, err)
		require.Equal(t, r, again)
	})
}

// FuzzParseSubnet checks that a pool holds only what its spec allows.
func FuzzParseSubnet(f *testing.F) {
	f.Add("10.0.1.0/24", "10.0.1.1", "10.0.1.0-10.0.1.255", "10.0.1.7", false)
	f.Add("fd00::/127", "fe80::1", "fd00::-fd00::1", "fd00::1", true)
	f.Add("255.255.255.254/31", "", "255.255.255.255", "255.255.255.254", false)
	f.Fuzz(func(t *testing.T, cidr, gateway, include, exclude string, whole bool) {
		subnet, problems := ParseSubnet(Spec{
			CIDR: cidr, Gateway: gateway, IncludeRanges: []string{include}, ExcludeRanges: []string{exclude},
			UseWholeCIDR: whole,
		})
		if len(problems) > 0 {
			return
		}
		included, _ := ParseRange(include)
		excluded, _ := ParseRange(exclude)
		for _, r := range subnet.Pool.Ranges() {
			require.False(t, r.Overlaps(excluded) || r.Contains(subnet.Gateway))
			for _, end := range []netip.Addr{r.From(), r.To()} {
				require.True(t, subnet.CIDR.Contains(end) && included.Contains(end))
				require.False(t, end.IsMulticast() || end.IsUnspecified())
				if !whole {
					require.NotContains(t, Reserved(subnet.CIDR), end)
				}
			}
		}
		require.Zero(t, subnet.Pool.Capacity().Cmp(subnet.Pool.Free(nil).Count()))
	})
}
