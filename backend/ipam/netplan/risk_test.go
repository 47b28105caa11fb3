package netplan

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func bondedVersion(t *testing.T) Version {
	return Version{
		Content: testdata(t, "bonded.yaml"), NICs: slices.Clone(fourNICs), Primary: fourNICs[0],
		Management: []netip.Addr{addr("10.0.1.11")},
	}
}

func TestRisksOfEdits(t *testing.T) {
	const beneath = "beneath the management address, "
	for _, tc := range []struct{ from, to, want string }{
		{"10.0.2.11/24", "10.0.2.12/24", ""},
		{"id: 20", "id: 21", ""},
		{"10.0.1.2\n", "10.0.1.3\n", ""},
		{"- ens1f0\n        - ens1f1", "- ens1f1\n        - ens1f0", ""},
		{"to: default", "to: 0.0.0.0/0", ""},
		{
			"10.0.1.11/24", "10.0.1.11/23",
			"the management address changes from 10.0.1.11/24 on k8s-lcm to 10.0.1.11/23 on k8s-lcm",
		},
		{
			"via: 10.0.1.1", "via: 10.0.1.254",
			"the default route changes from IPv4 via 10.0.1.1 on k8s-lcm to IPv4 via 10.0.1.254 on k8s-lcm",
		},
		{"id: 10", "id: 11", beneath + "lcm id changes from 10 to 11"},
		{"- ens1f1\n      mtu: 9000", "- ens1f1\n      mtu: 9100", beneath + "bond0 mtu changes from 9000 to 9100"},
		{"- ens1f1", "- eno2", beneath + "bond0 interfaces changes from [ens1f0, ens1f1] to [eno2, ens1f0]"},
		{
			"a9:5d", "a9:99",
			beneath + "ens1f1 match changes from [macaddress: 0c:c4:7a:1e:a9:5d] to [macaddress: 0c:c4:7a:1e:a9:99]",
		},
		{"set-name: ens1f1", "set-name: ens1f1\n      auth: {password: hunter2}", beneath + "ens1f1 auth changes"},
		{"network:", "nonsense:", "the two files cannot be compared, so anything may change"},
	} {
		before := bondedVersion(t)
		after := bondedVersion(t)
		require.Contains(t, before.Content, tc.from)
		after.Content = strings.Replace(before.Content, tc.from, tc.to, 1)
		assert.Equal(t, tc.want, strings.Join(Risks(before, after), "\n"), tc.to)
	}
}

func TestRisksOfNICs(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*Version)
		want   string
	}{
		"replaced":      {func(v *Version) { v.NICs[0].MAC = "02:00:00:00:00:01"; v.Primary = v.NICs[0] }, ""},
		"added":         {func(v *Version) { v.NICs = append(v.NICs, NIC{Name: "eth9", MAC: "02:00:00:00:00:01"}) }, ""},
		"swapped":       {func(v *Version) { v.NICs[1], v.NICs[2] = v.NICs[2], v.NICs[1] }, "the NIC order"},
		"recabled":      {func(v *Version) { v.NICs[1].MAC, v.NICs[2].MAC = v.NICs[2].MAC, v.NICs[1].MAC }, "the NIC order"},
		"other primary": {func(v *Version) { v.Primary = v.NICs[1] }, "the primary NIC"},
	} {
		after := bondedVersion(t)
		tc.change(&after)
		what, _, _ := strings.Cut(strings.Join(Risks(bondedVersion(t), after), "\n"), " changes")
		assert.Equal(t, tc.want, what, name)
	}
}

func TestWithNoManagementAddressTheDefaultRouteIsGuarded(t *testing.T) {
	before := bondedVersion(t)
	before.Management = nil
	after := before
	after.Content = strings.Replace(before.Content, "id: 10", "id: 11", 1)
	assert.Equal(t, []string{"beneath the default route, lcm id changes from 10 to 11"}, Risks(before, after))
}
