package ipam

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// It is not parallel, as the counter is the process's.
func TestEditingOneHostRendersOneHost(t *testing.T) {
	f := startRack(t, 30)
	before := testutil.ToFloat64(renders)
	f.apply(hostDocument("h7", 999, ""))
	f.apply(lcm, hostDocument("h8", 8, ""))
	assert.InDelta(t, 1, testutil.ToFloat64(renders)-before, 0)
}

func TestFiveHundredHostsAreForecastAndReviewedAsAFewDiffs(t *testing.T) {
	t.Parallel()
	f := startRack(t, 500)
	change := []string{
		document(kindSubnet, "data", "cidr: 10.8.0.0/16, includeRanges: [10.8.0.1-10.8.1.242]"),
		templateDocument(byDefault, "", 1500, "0:lcm", "0:data"), templateDocument("jumbo", "", 9000, "0:lcm"), hostDocument("h3", 3, "l2TemplateSelector: {name: jumbo}"),
	}
	impact, err := f.Impact(f.ctx, []manifest.File{{Content: []byte(strings.Join(change, "\n---\n"))}})
	require.NoError(t, err)
	require.Len(t, impact.Groups, 2)
	assert.Equal(t, []Room{{"default/data", 498, 0}}, impact.Subnets)
	require.Len(t, impact.Failures, 1)
	assert.Contains(t, impact.Failures[0].Message, "the Subnet default/data is full")
	result, err := f.try(catalog.Options{DryRun: true}, change...)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)1 host would change like this: default/h3. This is high risk: .*mtu.*498 hosts would change.*1 host would fail.*0 of 498 addresses left`,
		strings.Join(result.Changes[len(result.Changes)-1].Notes, "\n"))
	assert.Equal(t, Ready, f.host("h0").Phase)

	f.apply(change...)
	review, err := f.Review(f.ctx, "", "")
	require.NoError(t, err)
	assert.Equal(t, []int{1, 498}, each(review.Groups, func(g *Group) int { return len(g.Hosts) }))
	_, err = f.ApproveAll(f.ctx, Selection{Hash: review.Hash}, approval.Consent{}, Pace{})
	require.ErrorContains(t, err, "high risk")
	decided, err := f.ApproveAll(f.ctx, Selection{Hash: review.Groups[1].Hash}, approval.Consent{}, Pace{})
	require.NoError(t, err)
	assert.Len(t, decided.Items, 498)
	assert.Equal(t, AwaitingApproval, f.host("h3").Phase)
}

func TestTheModeSaysWhetherAChangeWaits(t *testing.T) {
	t.Parallel()
	f := startRack(t, 1)
	f.apply(hostDocument("auto", 1, "netconfigUpdateMode: AUTO-UNSAFE"), hostDocument("young", 2, "netconfigUpdateMode: manual-graceperiod"),
		hostDocument("old", 3, "netconfigUpdateMode: MANUAL-GRACEPERIOD"))
	require.NoError(t, f.store.Update(f.ctx, func(tx *store.Tx) error {
		old, err := store.Get[hostRow](tx, "default/old")
		old.Created = old.Created.Add(-gracePeriod)
		tx.Put(old)
		return err
	}))
	f.apply(templateDocument(byDefault, "", 1400, "0:lcm"))
	for id, phase := range map[string]Phase{"h0": AwaitingApproval, "auto": Ready, "young": Ready, "old": AwaitingApproval} {
		assert.Equal(t, phase, f.host(id).Phase, id)
		assert.Equal(t, phase == Ready, strings.Contains(f.host(id).Effective.Content, "1400"), id)
	}
}

func TestAnOldAddressIsHeldUntilApprovalAndARollbackTakesItBack(t *testing.T) {
	t.Parallel()
	f := startRack(t, 1)
	f.apply(document(kindSubnet, "new", "cidr: 10.5.0.0/24"), templateDocument(byDefault, "", 1500, "0:new"))
	assert.ErrorContains(t, f.remove(kindSubnet, "lcm"), "10.0.0.2")
	assert.ErrorContains(t, f.remove(kindSubnet, "new"), "10.5.0.1")
	f.approveAll(Pace{})
	assert.NotContains(t, f.get(kindSubnet, "lcm"), "allocatedIPs")

	_, err := f.RollBack(f.ctx, "", "h0", 0, approval.Consent{AcceptRisk: true})
	require.NoError(t, err)
	assert.Equal(t, "10.0.0.2/22", f.addresses("h0"))
	history, err := f.History(f.ctx, "", "h0")
	require.NoError(t, err)
	assert.Equal(t, []string{"rollback to revision 1 [on-call]", "approved [on-call]", "first render []"},
		each(history, func(r *Revision) string { return fmt.Sprint(r.Cause, " ", r.ApprovedBy) }))
}

func TestSixtyFourParallelCallersGetSixtyFourAddresses(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.apply(document(kindSubnet, "s", "cidr: 10.0.0.0/26, useWholeCidr: true"))
	var given sync.Map
	var callers sync.WaitGroup
	for i := range 64 {
		callers.Go(func() {
			if allocation, err := f.Allocate(f.ctx, "", "s", Wish{Name: strings.Repeat("n", i)}); assert.NoError(t, err) {
				_, twice := given.LoadOrStore(allocation.Address, i)
				assert.False(t, twice, allocation.Address)
			}
		})
	}
	callers.Wait()
	_, err := f.Allocate(f.ctx, "", "s", Wish{})
	require.ErrorContains(t, err, "is full")
	again, err := f.Allocate(f.ctx, "", "s", Wish{Name: "nnn"})
	require.NoError(t, err)
	caller, _ := given.Load(again.Address)
	assert.Equal(t, []any{3, false}, []any{caller, again.Created})

	require.NoError(t, f.remove(kindIPaddr, "nnn"))
	next, err := f.Allocate(f.ctx, "", "s", Wish{})
	require.NoError(t, err)
	assert.Equal(t, again.Address, next.Address)
}

func TestSearchFindsAnAddressAMACOrAName(t *testing.T) {
	t.Parallel()
	f := startRack(t, 12)
	for text, first := range map[string]string{
		"10.0.0.2/22": "IpamHost default/h0 holds 10.0.0.2", "10.0.0.1": "Subnet default/lcm 10.0.0.1 is its gateway", "10.0.3.7": "Subnet default/lcm 10.0.3.7 is free in it",
		"0200.0000.0B02": "IpamHost default/h11 has 02:00:00:00:0b:02 on eno2", "00-0B-01": "IpamHost default/h11 has 02:00:00:00:0b:01 on eno1",
		" H1 ": "IpamHost default/h1 ", "0.0.13": "IpamHost default/h9 holds 10.0.0.13", "%": "",
	} {
		matches, err := f.catalog.Search(f.ctx, text)
		require.NoError(t, err)
		assert.Equal(t, first, append(each(matches, func(m *catalog.Match) string { return m.String() + " " + m.Detail }), "")[0], text)
	}
}
