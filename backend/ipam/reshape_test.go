package ipam

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/wire"
)

const routed = `ethernets:
  {{nic 0}}: {addresses: [{{ip "0:s"}}], routes: [{to: default, via: {{gateway_from_subnet "s"}}}]}`

const pinHigh = "subnetRef: s, wantedAddress: 10.1.0.11, host: pinned"

// startHalves has a host in each half of s, and one that is pinned to the upper.
func startHalves(t *testing.T) *fleet {
	f := startWith(t, "cidr: 10.1.0.0/28, gateway: 10.1.0.1, includeRanges: [10.1.0.6, 10.1.0.10-10.1.0.14]")
	f.apply(templateOf(byDefault, routed), hostDocument("a", 1, ""), hostDocument("b", 2, ""),
		hostDocument("pinned", 3, ""), document(spec.KindIPaddr, "p", pinHigh))
	return f
}

func (f *fleet) checkHalves(bits string) {
	f.t.Helper()
	f.settle()
	assert.Equal(f.t, strings.ReplaceAll("eno1 10.1.0.6/N eno1 10.1.0.10/N eno1 10.1.0.11/N", "N", bits),
		f.newest("a")+" "+f.newest("b")+" "+f.newest("pinned"))
	f.checkAddresses()
}

func TestOneApplySplitsASubnet(t *testing.T) {
	f := startHalves(t)
	halves := []string{
		document(spec.KindSubnet, "s", "cidr: 10.1.0.0/29, gateway: 10.1.0.1"),
		document(spec.KindSubnet, "upper", "cidr: 10.1.0.8/29, gateway: 10.1.0.9"), document(spec.KindIPaddr, "p", pinHigh),
	}
	assert.Contains(t, f.refusal(halves[0]), "would no longer hold 10.1.0.10")
	assert.Contains(t, f.apply(halves...).Changes[0].Notes[0], "Subnet default/upper takes over 2 of its addresses")
	f.checkHalves("29")
	assert.Contains(t, f.host("b").Candidate.Content, "via: 10.1.0.9")
	for _, change := range f.apply(halves...).Changes {
		assert.Equal(t, catalog.Unchanged, change.Action, change.Ref)
	}
	f.approveAll(wire.RolloutPace{})

	copied := startFleet(t)
	copied.apply(f.export("yaml"))
	assert.Equal(t, f.export("csv"), copied.export("csv"))
}

func TestASubnetIsSplitAndMergedWithEveryAddressKept(t *testing.T) {
	f := startHalves(t)
	_, err := f.Documents.SplitSubnet(f.ctx, "", "s", wire.SubnetSplit{Name: "upper"})
	require.ErrorContains(t, err, "give that half a gateway")
	_, err = f.Documents.SplitSubnet(f.ctx, "", "s", wire.SubnetSplit{Name: "upper", Gateway: "10.1.0.10"})
	require.ErrorContains(t, err, "would no longer hold 10.1.0.10 (IpamHost default/b)")
	_, err = f.Documents.SplitSubnet(f.ctx, "", "s", wire.SubnetSplit{Name: "upper", Gateway: "10.1.0.9"})
	require.NoError(t, err)
	f.checkHalves("29")
	f.approveAll(wire.RolloutPace{})

	_, err = f.Documents.MergeSubnets(f.ctx, "", "upper", wire.SubnetMerge{Other: "s"})
	require.NoError(t, err)
	f.checkHalves("28")
	f.approveAll(wire.RolloutPace{})
	assert.Regexp(t, `ranges:\s+- 10.1.0.6\s+- 10.1.0.10-10.1.0.14\s`, f.get(spec.KindSubnet, "upper"))
	f.apply(hostDocument("new", 4, ""), document(spec.KindSubnet, "far", "cidr: 10.2.0.0/28"))
	assert.Equal(t, "10.1.0.12/28", f.addresses("new"), "the template still names s")
	_, err = f.Documents.MergeSubnets(f.ctx, "", "upper", wire.SubnetMerge{Other: "far"})
	assert.ErrorContains(t, err, "do not make up one network")
}

func TestARenamedHostKeepsAllThatItHas(t *testing.T) {
	f := startHalves(t)
	f.apply(templateOf("team/t ipam/DefaultForNamespace: x", routed))
	before := f.host("pinned").Effective
	for _, rename := range []struct {
		from string
		to   wire.HostRename
	}{{"pinned", wire.HostRename{Name: "web-1"}}, {"web-1", wire.HostRename{Name: "web-2", Namespace: "team"}}} {
		_, err := f.Documents.RenameHost(f.ctx, "", rename.from, rename.to)
		require.NoError(t, err)
		f.settle()
		h := f.host(spec.ID(rename.to.Namespace, rename.to.Name))
		assert.Equal(t, []any{wire.HostReady, before}, []any{h.Phase, h.Effective})
		assert.Contains(t, f.get(spec.KindIPaddr, spec.ID(rename.to.Namespace, "p")), "host: "+rename.to.Name)
		assert.Equal(t, 3, f.checkAddresses())
	}
	_, err := f.Documents.RenameHost(f.ctx, "", "a", wire.HostRename{Name: "b"})
	assert.ErrorContains(t, err, "exists already")
}

func TestDeletingByLabelIsAllOrNothing(t *testing.T) {
	f := startWith(t, "cidr: 10.0.0.0/24", hostDocument("a rack: '7'", 1, ""), hostDocument("b rack: '7'", 2, ""),
		hostDocument("c", 3, ""), document(spec.KindSubnet, "empty", "cidr: 10.5.0.0/24"))
	remove := func(kind, selector string, dryRun bool) (*catalog.Result, error) {
		query := catalog.Query{Ref: catalog.Ref{Kind: kind}, Selector: selector}
		return f.catalog.DeleteSelected(f.ctx, query, catalog.Options{DryRun: dryRun})
	}
	_, err := remove(spec.KindHost, " ", false)
	require.ErrorContains(t, err, "takes a selector")
	_, err = remove(spec.KindSubnet, "!keep", false)
	require.ErrorContains(t, err, "still holds")
	assert.Equal(t, "10.5.0.1", f.allocate("empty"))
	for _, dryRun := range []bool{true, false} {
		result, err := remove(spec.KindHost, "rack=7", dryRun)
		require.NoError(t, err)
		assert.Len(t, result.Changes, 2)
	}
	assert.Equal(t, 2, f.checkAddresses())
}
