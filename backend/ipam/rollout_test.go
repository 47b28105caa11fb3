package ipam

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/identity"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/stage"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

func (f *fleet) asAgent(name string) context.Context {
	return identity.With(f.ctx, identity.Identity{Name: name, Scope: stage.TokenScope(spec.ID("", name))})
}

// running is the report of a host that has confirmed a file.
func running(h *wire.Host, hash, content string) *wire.AgentReport {
	return &wire.AgentReport{
		NICs:      h.NICs,
		Addresses: lists.Map(h.Addresses, wire.HostAddress.Bare),
		Digest:    hash,
		Applied:   hash,
		Files:     []string{content},
	}
}

// play does one round of a host's agent, and reports whether it had an order. The host was provisioned with the
// file that it first finds.
func (f *fleet) play(name string, fails bool) (ordered bool, err error) {
	h, err := f.Hosts.Get(f.ctx, "", name)
	if err != nil || h.Effective == nil {
		return false, err
	}
	report := running(h, h.Effective.Hash, h.Effective.Content)
	if h.Agent != nil && h.Agent.AppliedHash != "" {
		report = running(h, h.Agent.AppliedHash, "")
	}
	reply, err := f.Agents.Report(f.asAgent(name), report)
	if err != nil || reply.Order == nil {
		return false, err
	}
	report.Revert = (&wire.AgentRevert{Order: reply.Order.ID, Reason: "no route"})
	if !fails {
		report = running(h, reply.Order.Hash, reply.Order.Content)
	}
	_, err = f.Agents.Report(f.asAgent(name), report)
	return true, err
}

// approveRollout approves a change to the hosts h0 to h5, which have agents, and h6, which has none.
func approveRollout(t *testing.T, pace wire.RolloutPace) (*fleet, string) {
	f := startRack(t, 7)
	assert.Empty(t, f.round(nil))
	f.apply(templateDocument(byDefault, "", 1400, "0:lcm"))
	rollout := f.approveAll(pace).Rollout
	require.Equal(t, 6, rollout.Total())
	return f, rollout.ID
}

// startRollout also waits until the canary may go.
func startRollout(t *testing.T, pace wire.RolloutPace) (*fleet, string) {
	f, id := approveRollout(t, pace)
	f.awaitRollout(id, wire.RolloutRunning, 1)
	return f, id
}

func TestTheFirstApproversPaceHolds(t *testing.T) {
	t.Parallel()
	f := startRack(t, 7)
	assert.Empty(t, f.round(nil))
	f.apply(templateDocument(byDefault, "", 1400, "0:lcm"))
	f.takesTwo.Store(true)

	f.ctx = identity.With(f.ctx, identity.Identity{Name: "first", Account: "first", Role: identity.Operator})
	assert.Nil(t, f.approveAll(wire.RolloutPace{Canary: 2, BatchSize: 3}).Rollout)
	review, err := f.Reviews.Waiting(f.ctx, "", "")
	require.NoError(t, err)
	assert.Equal(t, []string{"first"}, review.Groups[0].ApprovedBy)

	f.ctx = identity.With(f.ctx, identity.Identity{Name: "second", Account: "second", Role: identity.Operator})
	started := f.approveAll(wire.RolloutPace{BatchSize: 4}).Rollout
	assert.Equal(t, wire.RolloutPace{Canary: 2, BatchSize: 4, TimeoutSeconds: 600}, started.RolloutPace)
}

// round names the hosts that have an order, after each has carried it out. All ask before any acts.
func (f *fleet) round(failing []string) string {
	var ordered []string
	for i := range 6 {
		name := fmt.Sprint("h", i)
		if f.host(name).Phase != wire.HostScheduled {
			ordered = append(ordered, name)
		}
	}
	return strings.Join(lists.Filter(ordered, func(name string) bool {
		had, err := f.play(name, strings.Contains(strings.Join(failing, " "), name))
		require.NoError(f.t, err)
		return had
	}), " ")
}

func (f *fleet) awaitRollout(id string, state wire.RolloutState, batch int) (r *wire.Rollout) {
	f.t.Helper()
	f.await(fmt.Sprint("the rollout is ", state, " at batch ", batch), func() bool {
		var err error
		r, err = f.Rollouts.Get(f.ctx, id)
		return err == nil && r.State == state && r.Batch == batch
	})
	return r
}

func TestARolloutGoesInBatchesAfterACanaryAndCanBePaused(t *testing.T) {
	t.Parallel()
	f, id := startRollout(t, wire.RolloutPace{BatchSize: 3})
	had, err := f.play("h1", false)
	require.NoError(t, err)
	assert.False(t, had)
	assert.Equal(t, []wire.HostPhase{wire.HostApplying, wire.HostScheduled, wire.HostReady},
		[]wire.HostPhase{f.host("h0").Phase, f.host("h1").Phase, f.host("h6").Phase})
	assert.Equal(t, "h0", f.round(nil))
	f.awaitRollout(id, wire.RolloutRunning, 2)

	_, err = f.Rollouts.Pause(f.ctx, id)
	require.NoError(t, err)
	f.stop()
	f.start()
	assert.Empty(t, f.round(nil))
	_, err = f.Rollouts.Resume(f.ctx, id)
	require.NoError(t, err)
	assert.Equal(t, "h1 h2 h3", f.round(nil))
	f.awaitRollout(id, wire.RolloutRunning, 3)
	assert.Equal(t, "h4 h5", f.round(nil))
	assert.Equal(t, map[wire.RolloutStepState]int{wire.HostStepApplied: 6}, f.awaitRollout(id, wire.RolloutDone, 3).Hosts)
}

func TestARolloutStopsAtTheFirstHostThatReverts(t *testing.T) {
	t.Parallel()
	f, id := startRollout(t, wire.RolloutPace{})
	assert.Equal(t, "h0", f.round([]string{"h0"}))
	assert.Equal(t, "IpamHost default/h0 went back from its file: no route",
		f.awaitRollout(id, wire.RolloutStopped, 1).Message)

	_, err := f.Rollouts.Resume(f.ctx, id)
	require.NoError(t, err)
	f.awaitRollout(id, wire.RolloutRunning, 2)
	assert.Equal(t, "h1", f.round(nil), "a canary that failed is followed by another")
	f.awaitRollout(id, wire.RolloutRunning, 3)
	assert.Equal(t, "h2 h3", f.round([]string{"h3"}), "the rest of the batch does not start")

	_, err = f.Rollouts.Cancel(f.ctx, id)
	require.NoError(t, err)
	assert.Empty(t, f.round(nil))
	for name, changed := range map[string]bool{
		"h0": false, "h1": true, "h2": true, "h3": false, "h4": false, "h5": false,
	} {
		h := f.host(name)
		assert.Equal(t, changed, strings.Contains(h.Effective.Content, "1400"), name)
		assert.Equal(t, h.Effective.Hash, h.Agent.AppliedHash, name)
	}
	assert.Equal(t, map[wire.RolloutStepState]int{wire.HostStepApplied: 2, wire.HostStepReverted: 2, wire.HostStepLeft: 2},
		f.awaitRollout(id, wire.RolloutCanceled, 3).Hosts)
}

func TestASilentCanaryStopsTheRollout(t *testing.T) {
	t.Parallel()
	f, id := approveRollout(t, wire.RolloutPace{TimeoutSeconds: 1})
	assert.Contains(t, f.awaitRollout(id, wire.RolloutStopped, 1).Message, "may be cut off")
	assert.Empty(t, f.round(nil))
}

func TestWhatAnAgentFindsOnAHostWaitsForReview(t *testing.T) {
	t.Parallel()
	f := startRack(t, 0)
	own := "network: {version: 2, ethernets: {eno1: {addresses: [10.0.3.3/22]}}}"
	report := &wire.AgentReport{
		NICs:      []wire.NIC{{Name: "eno1", MAC: "02-00-00-00-00-AA", Primary: true}},
		Addresses: []string{"10.0.3.3"},
		Digest:    state.Digest(own),
		Files:     []string{own},
	}
	order := func() *wire.AgentOrder {
		reply, err := f.Agents.Report(f.asAgent("new"), report)
		require.NoError(t, err)
		return reply.Order
	}
	assert.Nil(t, order())
	h := f.host("new")
	assert.Equal(t, "eno1 10.0.3.3/22", f.newest("new"))
	assert.Regexp(t, `\+ +mtu: 1500`, h.Candidate.Diff)
	assert.NotEmpty(t, h.Candidate.Risks)
	f.settle()
	applied := f.store.Applied()
	assert.Nil(t, order())
	assert.Equal(t, applied, f.store.Applied(), "a report with no news writes nothing")

	f.approveAll(wire.RolloutPace{})
	report = running(h, order().Hash, h.Effective.Content)
	assert.Nil(t, order())
	assert.Equal(t, wire.HostReady, f.host("new").Phase)

	f.apply(document(spec.KindSubnet, "next", "cidr: 10.5.0.0/24"), templateDocument(byDefault, "", 1500, "0:next"))
	f.approveAll(wire.RolloutPace{})
	assert.ErrorContains(t, f.remove(spec.KindSubnet, "lcm"), "10.0.3.3", "the host has not let go of it")
	report = running(f.host("new"), order().Hash, "")
	order()
	require.NoError(t, f.remove(spec.KindSubnet, "lcm"))

	report.Digest = state.Digest("edited")
	report.Files = []string{own}
	report.Addresses = nil
	assert.Nil(t, order(), "a change by hand is not overwritten unasked")
	assert.Contains(t, f.host("new").Agent.Drift, "10.0.3.3/22")

	report = running(h, report.Applied, own)
	require.NoError(t, f.remove(spec.KindHost, "new"))
	f.apply(templateDocument(byDefault, "", 9000, "0:next"))
	assert.Nil(t, order(), "nor is the file of a host that was deleted and made again")
}

func TestARepeatedReportIsAnsweredAfreshOnceTheHostHasChanged(t *testing.T) {
	t.Parallel()
	f := startRack(t, 1)
	h := f.host("h0")
	repeat := func() *wire.AgentReply {
		reply, err := f.Agents.Report(f.asAgent("h0"), running(h, h.Effective.Hash, h.Effective.Content))
		require.NoError(t, err)
		return reply
	}
	repeat()
	repeat()
	seen := *f.host("h0").Agent.LastSeen
	assert.Equal(t, &wire.AgentReply{Host: h.ID, Phase: wire.HostReady}, repeat())
	assert.True(t, f.host("h0").Agent.LastSeen.After(seen))
	f.apply(templateDocument(byDefault, "", 1400, "0:lcm"))
	assert.Equal(t, wire.HostAwaitingApproval, repeat().Phase)
	f.approveAll(wire.RolloutPace{})
	assert.Equal(t, 2, repeat().Order.Revision)
}
