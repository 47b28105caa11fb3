package ipam

import (
	"context"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/access/team"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/stage"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

// asTeam returns the context of someone who operates one namespace, and the plan "own".
func (f *fleet) asTeam(namespace string) context.Context {
	area := identity.Area{Namespaces: []string{namespace}, Plans: []string{"own"}}
	return identity.With(f.ctx, identity.From(f.ctx).NarrowedTo(area))
}

// bind gives a namespace a team.
func (f *fleet) bind(namespace string) {
	require.NoError(f.t, f.store.Update(f.ctx, func(tx *store.Tx) error {
		tx.Put(&team.Binding{
			Row: store.Row{ID: namespace}, Spec: team.Spec{Namespaces: []string{namespace}}, Added: map[string]time.Time{},
		})
		return nil
	}))
}

func assertForbidden(t *testing.T, err error) {
	t.Helper()
	assert.True(t, fault.Is(err, fault.Forbidden), "%v", err)
}

func TestARolloutIsSteeredByTheTeamOfItsHosts(t *testing.T) {
	t.Parallel()
	f, id := startRollout(t, wire.RolloutPace{})
	for _, steer := range []func(context.Context, string) (*wire.Rollout, error){
		f.Rollouts.Pause, f.Rollouts.Resume, f.Rollouts.Cancel,
	} {
		_, err := steer(f.asTeam("other"), id)
		assertForbidden(t, err)
		_, err = steer(f.asTeam("default"), id)
		assert.NoError(t, err)
	}
}

func TestAReviewIsRejectedByTheTeamOfItsHosts(t *testing.T) {
	t.Parallel()
	f := startRack(t, 2)
	f.apply(templateDocument(byDefault, "", 1400, "0:lcm"))
	waiting, err := f.Reviews.Waiting(f.ctx, "", "")
	require.NoError(t, err)
	rejection := wire.FleetRejection{HostSelection: wire.HostSelection{Hash: waiting.Hash}}
	_, err = f.Reviews.RejectAll(f.asTeam("other"), rejection)
	assertForbidden(t, err)
	_, err = f.Reviews.RejectAll(f.asTeam("default"), rejection)
	assert.NoError(t, err)
}

func TestATeamsPlanMovesNoAddressOfAnothers(t *testing.T) {
	t.Parallel()
	f := startRack(t, 1)
	f.apply(document(spec.KindIPaddr, "kept", "wantedAddress: 192.0.2.1, shared: true"))
	reserve := func(ctx context.Context, addr string) error {
		return f.store.DryRun(ctx, func(tx *store.Tx) error {
			return f.Addresses.ReserveForPlan(ctx, tx, "own", []netip.Addr{netip.MustParseAddr(addr)})
		})
	}
	for _, addr := range []string{"10.0.1.200", "192.0.2.1"} {
		assertForbidden(t, reserve(f.asTeam("other"), addr))
		assert.NoError(t, reserve(f.asTeam("default"), addr))
	}
	assert.NoError(t, reserve(f.asTeam("other"), "192.0.2.2"))
}

func TestATeamsAgentPinsNoAddressOfAnothers(t *testing.T) {
	t.Parallel()
	f := startRack(t, 0)
	f.bind("bound")
	for namespace, last := range map[string]string{"bound": "7", "unbound": "8"} {
		agent := identity.Identity{Name: "agent", Scope: stage.TokenScope(spec.ID(namespace, "new"))}
		own := "network: {version: 2, ethernets: {eno1: {addresses: [10.0.1." + last + "/22]}}}"
		_, err := f.Agents.Report(identity.With(f.ctx, agent), &wire.AgentReport{
			NICs:      []wire.NIC{{Name: "eno1", MAC: "02:00:00:00:09:0" + last}},
			Addresses: []string{"10.0.1." + last},
			Digest:    state.Digest(own),
			Files:     []string{own},
		})
		require.NoError(t, err)
	}
	f.settle()
	assert.Contains(t, f.get(spec.KindIPaddr, "unbound/new-10-0-1-8"), "10.0.1.8")
	_, err := f.catalog.Edit(f.ctx, spec.Ref(spec.KindIPaddr, "bound/new-10-0-1-7"))
	assert.True(t, fault.Is(err, fault.NotFound), "%v", err)
}

func TestATeamsAgentTakesNothingFromOthersByWhatItReports(t *testing.T) {
	f := startWith(t, "cidr: 10.0.0.0/24, includeRanges: [10.0.0.1-10.0.0.5]")
	f.apply(hostDocument("h", 1, "netconfigUpdateMode: auto-unsafe"))
	f.bind("bound")
	agent := identity.Identity{Name: "agent", Scope: stage.TokenScope("bound/new")}
	_, err := f.Agents.Report(identity.With(f.ctx, agent), &wire.AgentReport{
		NICs:      []wire.NIC{{Name: "eno1", MAC: "02:00:00:00:09:01"}},
		Addresses: []string{"10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.4"},
	})
	require.NoError(t, err)
	f.settle()

	h := f.host("h")
	assert.Equal(t, "eno1 10.0.0.1/24", f.newest("h"))
	reply, err := f.Agents.Report(f.asAgent("h"), &wire.AgentReport{NICs: h.NICs, Digest: h.Effective.Hash})
	require.NoError(t, err)
	assert.NotNil(t, reply.Order)
	assert.Equal(t, "10.0.0.5 10.0.0.2", f.allocate("s")+" "+f.allocate("s"), "what it reports is given out last")
	f.apply(hostDocument("pinned", 2, ""),
		document(spec.KindIPaddr, "p", "subnetRef: s, wantedAddress: 10.0.0.3, host: pinned"))
	assert.Equal(t, "10.0.0.3/24", f.addresses("pinned"))
	require.NoError(t, f.remove(spec.KindHost, "bound/new"))
	assert.Equal(t, "10.0.0.4", f.allocate("s"), "the deleted host leaves no reservation")
}

func TestATeamsAgentKeepsTheTeamsOwnAddressesFromBeingGivenOut(t *testing.T) {
	f := startWith(t, "cidr: 10.0.0.0/24, includeRanges: [10.0.0.1-10.0.0.3]")
	f.bind("default")
	f.join("a", 1, "eno1 10.0.0.1/24")
	f.approveAll(wire.RolloutPace{})
	h := f.host("a")
	report := running(h, h.Effective.Hash, h.Effective.Content)
	report.Addresses = append(report.Addresses, "10.0.0.2")
	_, err := f.Agents.Report(f.asAgent("a"), report)
	require.NoError(t, err)
	assert.Equal(t, "10.0.0.3", f.allocate("s"))
	assert.Contains(t, f.allocate("s"), "is full")
}
