package ipam

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/core/approval"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/review"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/ipam/view"
	"holdfast/backend/wire"
)

func TestListsOfManyHostsMissNoneAfterChanges(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	documents := []string{lcm, templateDocument(byDefault, "", 1500, "0:lcm")}
	labelled := func(id string, n int) string { return hostDocument(fmt.Sprintf("%s rack: r%d", id, n/40), n, "") }
	for n := range 600 {
		namespace := []string{"a/", "", "", "z/"}[n/150] // those outside the default one have no template, and fail
		documents = append(documents, labelled(fmt.Sprintf("%shost-%03d", namespace, n), n))
	}
	f.apply(documents...)
	check := func() {
		all, _, err := f.Hosts.List(f.ctx, view.HostFilter{}, "", 1000)
		require.NoError(t, err)
		ids := func(keep func(*wire.Host) bool) []string {
			return lists.Map(lists.Filter(all, keep), func(h *wire.Host) string { return h.ID })
		}
		stored, err := state.SelectHosts(f.store.Reader(f.ctx), "", "")
		require.NoError(t, err)
		require.Equal(t, stored, ids(func(*wire.Host) bool { return true }))
		holds := func(text string) func(*wire.Host) bool {
			return func(h *wire.Host) bool {
				macs := lists.Map(h.NICs, func(nic wire.NIC) string { return nic.MAC })
				return strings.Contains(fmt.Sprint(h.Name, macs, lists.Map(h.Addresses, wire.HostAddress.Bare)), text)
			}
		}
		inRack7 := func(h *wire.Host) bool { return h.Labels[0].Value == "r7" }
		type filterCase struct {
			filter view.HostFilter
			keep   func(*wire.Host) bool
		}
		cases := []filterCase{
			{view.HostFilter{Namespace: "default"}, func(h *wire.Host) bool { return h.Namespace == "default" }},
			{view.HostFilter{Phases: []wire.HostPhase{wire.HostFailed}}, func(h *wire.Host) bool { return h.Effective == nil }},
			{view.HostFilter{Selector: "rack=r7"}, inRack7},
			{view.HostFilter{Selector: "rack!=r7"}, func(h *wire.Host) bool { return !inRack7(h) }},
		}
		for _, text := range []string{"host-30", "t-5", "02:00:00:01:2c:01", "01:2c", "10.0.1.4"} {
			cases = append(cases, filterCase{view.HostFilter{Text: text}, holds(text)})
		}
		for _, c := range cases {
			want := ids(c.keep)
			require.NotEmpty(t, want, c.filter)
			rest := want[len(want)/2:]
			page, total, err := f.Hosts.List(f.ctx, c.filter, rest[0], 5)
			require.NoError(t, err)
			assert.Len(t, want, total, c.filter)
			assert.ElementsMatch(t, rest[1:min(6, len(rest))], lists.Map(page, func(h *wire.Host) string { return h.ID }))
		}
		items, err := f.catalog.List(f.ctx, catalog.Query{Ref: catalog.Ref{Kind: spec.KindHost}})
		require.NoError(t, err)
		listed := lists.Map(items, func(item catalog.Item) string { return "default/" + item.Name })
		assert.Equal(t, ids(cases[0].keep), listed)
		items, err = f.catalog.List(f.ctx, catalog.Query{Ref: catalog.Ref{Kind: spec.KindIPaddr}})
		require.NoError(t, err)
		assert.Len(t, items, len(ids(cases[0].keep)))
	}
	check()
	f.apply(labelled("a/first", 700), labelled("host-200x", 701), labelled("z/last", 702),
		hostDocument("host-440 rack: r7", 440, ""))
	for _, id := range []string{"a/host-128", "host-256", "z/host-599"} {
		require.NoError(t, f.remove(spec.KindHost, id))
	}
	check()
}

func TestALargeApprovalIsStoredInPartsUnderOneRollout(t *testing.T) {
	t.Parallel()
	f := startRack(t, 230)
	withAgents := []string{"h0", "h150", "h229", "h99"}
	for _, name := range withAgents {
		_, err := f.play(name, false)
		require.NoError(t, err)
	}
	f.apply(templateDocument(byDefault, "", 1400, "0:lcm"))
	waiting, err := f.Reviews.Waiting(f.ctx, "", "")
	require.NoError(t, err)
	_, parts, err := review.Reviewed(f.store.Reader(f.ctx), wire.HostSelection{Hash: waiting.Hash})
	require.NoError(t, err)
	require.Len(t, parts, 3)

	f.apply(hostDocument("h98", 98, "l2TemplateSelector: {name: missing}"))
	_, err = f.Reviews.approveInParts(f.ctx, parts, approval.Consent{AcceptRisk: true}, wire.RolloutPace{})
	require.ErrorContains(t, err, "nothing was stored")
	assert.Equal(t, wire.HostAwaitingApproval, f.host("h1").Phase)

	decided := f.approveAll(wire.RolloutPace{})
	assert.Len(t, decided.Items, 229)
	revisions, err := store.Select[state.Revision](f.store.Reader(f.ctx), store.Match{"number": 2})
	require.NoError(t, err)
	entries := lists.Map(revisions, func(r *state.Revision) uint64 { return r.Version })
	slices.Sort(entries)
	assert.Len(t, slices.Compact(entries), 3)
	rollout := f.awaitRollout(decided.Rollout.ID, wire.RolloutRunning, 1)
	assert.Len(t, rollout.Changes, 1)
	steps, err := f.Rollouts.Steps(f.ctx, rollout.ID, "", -1)
	require.NoError(t, err)
	assert.Equal(t, withAgents, lists.Map(steps, func(step *wire.RolloutStep) string {
		return strings.TrimPrefix(step.Host, "default/")
	}))
	assert.Equal(t, wire.HostScheduled, f.host("h99").Phase)
}

func TestARunOfRendersAndOtherWritersGiveNoAddressTwice(t *testing.T) {
	t.Parallel()
	f := startRack(t, 20)
	for n := 0; n < 20; n += 2 { // so that the gaps are many, and addresses rest
		require.NoError(t, f.remove(spec.KindHost, fmt.Sprint("h", n)))
	}
	var documents []string
	for n := 20; n < 620; n++ {
		documents = append(documents, hostDocument(fmt.Sprint("h", n), n, ""))
	}
	_, err := f.try(catalog.Options{}, documents...)
	require.NoError(t, err)
	for n := range 5 {
		f.await("more hosts are rendered", func() bool {
			ready := view.HostFilter{Phases: []wire.HostPhase{wire.HostReady}}
			_, total, err := f.Hosts.List(f.ctx, ready, "", 0)
			return err == nil && total > 100*(n+1)
		})
		// Not f.allocate: a render may take the address that the Subnet has just shown as its next.
		_, err := f.Addresses.Allocate(f.ctx, "", "lcm", wire.AllocationRequest{})
		require.NoError(t, err)
	}
	f.settle()
	assert.Equal(t, 10+600+5, f.checkAddresses())
}
