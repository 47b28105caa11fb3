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
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/render"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// It is not parallel, as the counter is the process's.
func TestEditingOneHostRendersOneHost(t *testing.T) {
	f := startRack(t, 30)
	before := testutil.ToFloat64(render.Renders)
	f.apply(hostDocument("h7", 999, ""))
	f.apply(lcm, hostDocument("h8", 8, ""))
	assert.InDelta(t, 1, testutil.ToFloat64(render.Renders)-before, 0)
}

func TestFiveHundredHostsAreForecastAndReviewedAsAFewDiffs(t *testing.T) {
	t.Parallel()
	f := startRack(t, 500)
	change := []string{
		document(spec.KindSubnet, "data", "cidr: 10.8.0.0/16, includeRanges: [10.8.0.1-10.8.1.242]"),
		templateDocument(byDefault, "", 1500, "0:lcm", "0:data"), templateDocument("jumbo", "", 9000, "0:lcm"),
		hostDocument("h3", 3, "l2TemplateSelector: {name: jumbo}"),
	}
	impact, err := f.Documents.Impact(f.ctx, []manifest.File{{Content: []byte(strings.Join(change, "\n---\n"))}})
	require.NoError(t, err)
	require.Len(t, impact.Groups, 2)
	assert.Equal(t, []wire.SubnetRoom{{Subnet: "default/data", Capacity: 498}}, impact.Subnets)
	require.Len(t, impact.Failures, 1)
	assert.Contains(t, impact.Failures[0].Message, "the Subnet default/data is full")
	result, err := f.try(catalog.Options{DryRun: true}, change...)
	require.NoError(t, err)
	assert.Regexp(t,
		`(?s)1 host would fail.*1 host would change like this: default/h3. This is high risk: `+
			`.*mtu.*498 hosts would change.*0 of 498 addresses left`,
		strings.Join(result.Forecast, "\n"))
	assert.Equal(t, wire.HostReady, f.host("h0").Phase)

	f.apply(change...)
	review, err := f.Reviews.Waiting(f.ctx, "", "")
	require.NoError(t, err)
	assert.Equal(t, []int{1, 498}, lists.Map(review.Groups, func(g *wire.HostGroup) int { return len(g.Hosts) }))
	_, err = f.Reviews.ApproveAll(f.ctx, wire.HostSelection{Hash: review.Hash}, approval.Consent{}, wire.RolloutPace{})
	require.ErrorContains(t, err, "high risk")
	decided, err := f.Reviews.ApproveAll(f.ctx, wire.HostSelection{Hash: review.Groups[1].Hash}, approval.Consent{},
		wire.RolloutPace{})
	require.NoError(t, err)
	assert.Len(t, decided.Items, 498)
	assert.Equal(t, wire.HostAwaitingApproval, f.host("h3").Phase)
}

func TestTheModeSaysWhetherAChangeWaits(t *testing.T) {
	t.Parallel()
	f := startRack(t, 1)
	f.apply(hostDocument("auto", 1, "netconfigUpdateMode: AUTO-UNSAFE"),
		hostDocument("young", 2, "netconfigUpdateMode: manual-graceperiod"),
		hostDocument("old", 3, "netconfigUpdateMode: MANUAL-GRACEPERIOD"))
	require.NoError(t, f.store.Update(f.ctx, func(tx *store.Tx) error {
		old, err := store.Get[state.HostRow](tx, "default/old")
		old.Created = old.Created.Add(-spec.GracePeriod)
		tx.Put(old)
		return err
	}))
	f.apply(templateDocument(byDefault, "", 1400, "0:lcm"))
	for id, phase := range map[string]wire.HostPhase{
		"h0": wire.HostAwaitingApproval, "auto": wire.HostReady, "young": wire.HostReady, "old": wire.HostAwaitingApproval,
	} {
		assert.Equal(t, phase, f.host(id).Phase, id)
		assert.Equal(t, phase == wire.HostReady, strings.Contains(f.host(id).Effective.Content, "1400"), id)
	}
}

func TestAnOldAddressIsHeldUntilApprovalAndARollbackTakesItBack(t *testing.T) {
	t.Parallel()
	f := startRack(t, 1)
	f.apply(document(spec.KindSubnet, "new", "cidr: 10.5.0.0/24"), templateDocument(byDefault, "", 1500, "0:new"))
	assert.ErrorContains(t, f.remove(spec.KindSubnet, "lcm"), "10.0.0.2")
	assert.ErrorContains(t, f.remove(spec.KindSubnet, "new"), "10.5.0.1")
	f.approveAll(wire.RolloutPace{})
	assert.NotContains(t, f.get(spec.KindSubnet, "lcm"), "allocatedIPs")

	preview, err := f.Reviews.RollBack(f.ctx, "", "h0", wire.HostRollback{DryRun: true})
	require.NoError(t, err)
	assert.Regexp(t, `(?s)-.*10.5.0.1/24.*\+.*10.0.0.2/22`, preview.Diff)
	assert.NotEmpty(t, preview.Risks)
	assert.Equal(t, wire.HostReady, f.host("h0").Phase, "a dry run asks for nothing")

	_, err = f.Reviews.RollBack(f.ctx, "", "h0", wire.HostRollback{Consent: approval.Consent{AcceptRisk: true}})
	require.NoError(t, err)
	assert.Equal(t, "10.0.0.2/22", f.addresses("h0"))
	history, err := f.Hosts.History(f.ctx, "", "h0")
	require.NoError(t, err)
	assert.Equal(t, []string{"rollback to revision 1 [on-call]", "approved [on-call]", "first render []"},
		lists.Map(history, func(r *wire.HostRevision) string { return fmt.Sprint(r.Cause, " ", r.ApprovedBy) }))
}

func TestSixtyFourParallelCallersGetSixtyFourAddresses(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.apply(document(spec.KindSubnet, "s", "cidr: 10.0.0.0/26, useWholeCidr: true"))
	var given sync.Map
	var callers sync.WaitGroup
	for i := range 64 {
		callers.Go(func() {
			allocation, err := f.Addresses.Allocate(f.ctx, "", "s", wire.AllocationRequest{Name: strings.Repeat("n", i)})
			if assert.NoError(t, err) {
				_, twice := given.LoadOrStore(allocation.Address, i)
				assert.False(t, twice, allocation.Address)
			}
		})
	}
	callers.Wait()
	_, err := f.Addresses.Allocate(f.ctx, "", "s", wire.AllocationRequest{})
	require.ErrorContains(t, err, "is full")
	again, err := f.Addresses.Allocate(f.ctx, "", "s", wire.AllocationRequest{Name: "nnn"})
	require.NoError(t, err)
	caller, _ := given.Load(again.Address)
	assert.Equal(t, []any{3, false}, []any{caller, again.Created})

	require.NoError(t, f.remove(spec.KindIPaddr, "nnn"))
	next, err := f.Addresses.Allocate(f.ctx, "", "s", wire.AllocationRequest{})
	require.NoError(t, err)
	assert.Equal(t, again.Address, next.Address)
}

func TestSearchFindsAnAddressAMACOrAName(t *testing.T) {
	t.Parallel()
	f := startRack(t, 12)
	for text, first := range map[string]string{
		"10.0.0.2/22": "IpamHost default/h0 holds 10.0.0.2", "10.0.0.1": "Subnet default/lcm 10.0.0.1 is its gateway",
		"10.0.3.7":       "Subnet default/lcm 10.0.3.7 is free in it",
		"0200.0000.0B02": "IpamHost default/h11 has 02:00:00:00:0b:02 on eno2",
		"00-0B-01":       "IpamHost default/h11 has 02:00:00:00:0b:01 on eno1",
		"0B02":           "IpamHost default/h11 has 02:00:00:00:0b:02 on eno2",
		"00b02":          "IpamHost default/h11 has 02:00:00:00:0b:02 on eno2",
		"0000.0b01":      "IpamHost default/h11 has 02:00:00:00:0b:01 on eno1",
		" H1 ":           "IpamHost default/h1 ", "0.0.13": "IpamHost default/h9 holds 10.0.0.13", "%": "",
	} {
		matches, err := f.catalog.Search(f.ctx, text)
		require.NoError(t, err)
		assert.Equal(t, first,
			append(lists.Map(matches, func(m *catalog.Match) string { return m.String() + " " + m.Detail }), "")[0], text)
	}
}

func TestATemplateTrialNamesTheLineOfAMistake(t *testing.T) {
	t.Parallel()
	f := startRack(t, 1)
	for call, cause := range map[string]string{`{{ip "0:gone"}}`: "there is no Subnet", "{{nonsense}}": "not defined"} {
		text := document(spec.KindTemplate, "t", fmt.Sprintf("npTemplate: %q", "version: 2\n\n"+call))
		trial, err := f.Documents.TryTemplate(f.ctx, manifest.File{Content: []byte(text)}, "h0")
		require.NoError(t, err)
		assert.Contains(t, trial.Error, cause)
		assert.Equal(t, 3, trial.Line, call)
	}
}
