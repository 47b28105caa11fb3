package address_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/ipam/address"
)

func poolOf(t require.TestingT, spec address.Spec) address.Pool {
	subnet, problems := address.ParseSubnet(spec)
	require.Empty(t, problems)
	return subnet.Pool
}

func TestPool(t *testing.T) {
	for name, tc := range map[string]struct {
		spec             address.Spec
		ranges, capacity string
	}{
		"no network or broadcast": {address.Spec{CIDR: "10.0.1.0/24"}, "10.0.1.1-10.0.1.254", "254"},
		"whole CIDR":              {address.Spec{CIDR: "10.0.1.0/24", UseWholeCIDR: true}, "10.0.1.0-10.0.1.255", "256"},
		"point to point":          {address.Spec{CIDR: "10.0.1.0/31"}, "10.0.1.0-10.0.1.1", "2"},
		"host prefix":             {address.Spec{CIDR: "10.0.1.9/32", Gateway: "10.9.9.1"}, "10.0.1.9", "1"},
		"IPv6 point to point":     {address.Spec{CIDR: "fd00::/127"}, "fd00::-fd00::1", "2"},
		"IPv6 has no broadcast":   {address.Spec{CIDR: "fd00::/126", Gateway: "fe80::1"}, "fd00::1-fd00::3", "3"},
		"more than 64 bits": {
			address.Spec{CIDR: "fd00::/48"}, "fd00::1-fd00::ffff:ffff:ffff:ffff:ffff", "1208925819614629174706175",
		},
		"gateway and name servers stay out of the whole CIDR": {
			address.Spec{
				CIDR:         "10.0.1.0/29",
				Gateway:      "10.0.1.1",
				Nameservers:  []string{"10.0.1.4", "fd00::53"},
				UseWholeCIDR: true,
			},
			"10.0.1.0 10.0.1.2-10.0.1.3 10.0.1.5-10.0.1.7", "6",
		},
		"ranges merge, and exclusion wins": {
			address.Spec{
				CIDR:          "10.0.1.0/24",
				IncludeRanges: []string{"10.0.1.15 - 10.0.1.30", "10.0.1.10-10.0.1.20", "10.0.1.255"},
				ExcludeRanges: []string{"10.0.1.12"},
			},
			"10.0.1.10-10.0.1.11 10.0.1.13-10.0.1.30", "20",
		},
	} {
		t.Run(name, func(t *testing.T) {
			pool := poolOf(t, tc.spec)
			var ranges []string
			for _, r := range pool.Ranges() {
				ranges = append(ranges, address.FormatRange(r))
			}
			assert.Equal(t, tc.ranges, strings.Join(ranges, " "))
			assert.Equal(t, tc.capacity, pool.Capacity().String())
		})
	}
}

func TestBadCIDR(t *testing.T) {
	for cidr, want := range map[string]string{
		"":                    "is not a CIDR",
		"10.0.1.0":            "is not a CIDR",
		"10.0.1.7/24":         "write 10.0.1.0/24",
		"0.0.0.0/0":           "hosts cannot use",
		"239.0.0.0/24":        "hosts cannot use",
		"::ffff:10.0.0.0/120": "hosts cannot use",
	} {
		_, problems := address.ParseSubnet(address.Spec{CIDR: cidr})
		require.Len(t, problems, 1, cidr)
		assert.Contains(t, problems[0].Message, want)
	}
}

func TestEveryMistakeIsReported(t *testing.T) {
	_, problems := address.ParseSubnet(address.Spec{
		CIDR:          "10.0.1.0/24",
		Gateway:       "10.0.2.1",
		Nameservers:   []string{"dns.example"},
		IncludeRanges: []string{"10.0.1.90-10.0.1.10", "10.0.1.10-90", "10.0.1.1-fd00::1"},
		ExcludeRanges: []string{"10.0.1.200-10.0.2.5"},
	})
	assert.Equal(t, []address.Problem{
		{Field: "gateway", Message: "10.0.2.1 is outside 10.0.1.0/24; correct the gateway or the cidr"},
		{Field: "nameservers[0]", Message: `"dns.example" is not an IP address; write it like 10.0.1.5 or 2001:db8::5`},
		{Field: "includeRanges[0]", Message: "10.0.1.90-10.0.1.10 ends before it starts; swap the two addresses"},
		{
			Field:   "includeRanges[1]",
			Message: `"10.0.1.10-90" is not a range; write one address, or two in full like 10.0.1.10-10.0.1.90`,
		},
		{Field: "includeRanges[2]", Message: "10.0.1.1-fd00::1 mixes IPv4 and IPv6; use one family"},
		{Field: "excludeRanges[0]", Message: "10.0.1.200-10.0.2.5 is not inside 10.0.1.0/24; correct the range or the cidr"},
	}, problems)
}
