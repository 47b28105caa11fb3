package approval_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/cluster/clustertest"
	"holdfast/backend/core/store"
)

// desk takes requests of the kind "step", whose effect is a row in the audit table.
type desk struct {
	*approval.Service
	t        *testing.T
	store    *store.Store
	operator context.Context
	refusal  error
}

func newDesk(t *testing.T) *desk {
	st := clustertest.Start(t).Store
	d := &desk{Service: approval.NewService(approval.Config{
		Store: st, Rules: func(store.Reader) (approval.Rules, error) { return approval.Rules{}, nil },
		Current: func(_ store.Reader, then identity.Identity) (identity.Identity, error) { return then, nil },
	}), t: t, store: st}
	d.operator = identity.With(t.Context(), identity.Identity{Name: "on-call", Role: identity.Operator})
	d.Handle("step", func(_ context.Context, tx *store.Tx, request *approval.Request) error {
		tx.Append("audit", tx.Now.String(), `{"action": "step", "object": "`+request.Digest+`"}`)
		return d.refusal
	})
	return d
}

func (d *desk) open(digest string, risks ...string) (id string) {
	require.NoError(d.t, d.store.Update(d.operator, func(tx *store.Tx) error {
		request, err := d.Open(d.operator, tx, approval.Proposal{Kind: "step", Subject: "host", Digest: digest, Risks: risks})
		id = request.ID
		return err
	}))
	return id
}

func (d *desk) approve(id string, consent approval.Consent) fault.Code {
	if _, err := d.Approve(d.operator, id, consent); err != nil {
		return fault.Public(err).Code
	}
	return ""
}

func (d *desk) stepsTaken() (digests []string) {
	require.NoError(d.t,
		d.store.Reader(d.operator).DB().Table("audit").Where("action = 'step'").Pluck("object", &digests).Error)
	return digests
}

func TestOfRacingApprovalsOneTakesTheStep(t *testing.T) {
	d := newDesk(t)
	id := d.open("v1")
	codes := make([]fault.Code, 4)
	var racers sync.WaitGroup
	for i := range codes {
		racers.Go(func() { codes[i] = d.approve(id, approval.Consent{}) })
	}
	racers.Wait()
	assert.ElementsMatch(t, []fault.Code{"", fault.Conflict, fault.Conflict, fault.Conflict}, codes)
	assert.Equal(t, []string{"v1"}, d.stepsTaken())
}

func TestARequestIsSupersededOnlyByAnotherDigest(t *testing.T) {
	d := newDesk(t)
	first := d.open("v1")
	assert.Equal(t, first, d.open("v1"))
	second := d.open("v2")
	assert.Equal(t, fault.Conflict, d.approve(first, approval.Consent{}))
	assert.Empty(t, d.approve(second, approval.Consent{}))
	assert.Equal(t, []string{"v2"}, d.stepsTaken())
}

func TestARefusedApprovalLeavesTheRequestPending(t *testing.T) {
	d := newDesk(t)
	id := d.open("v1", "the default route changes")
	assert.Equal(t, fault.Refused, d.approve(id, approval.Consent{}))

	viewer := identity.With(t.Context(), identity.Identity{Name: "auditor", Role: identity.Viewer})
	_, err := d.Approve(viewer, id, approval.Consent{AcceptRisk: true})
	assert.True(t, fault.Is(err, fault.Forbidden), err)

	d.refusal = fault.New(fault.Conflict, "the host has changed")
	assert.Equal(t, fault.Conflict, d.approve(id, approval.Consent{AcceptRisk: true}))
	assert.Empty(t, d.stepsTaken())

	rejected, err := d.Reject(d.operator, id, "not tonight")
	require.NoError(t, err)
	assert.Equal(t, []approval.Decision{
		{By: "on-call", At: *rejected.ClosedAt, Verdict: approval.Rejected, Comment: "not tonight"},
	}, rejected.Decisions)
}
