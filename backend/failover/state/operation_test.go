package state

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

func TestAnOperationsRecordKeepsItsStartAndItsLatest(t *testing.T) {
	var o Operation
	o.addApproval(wire.PlanApproval{Kind: Attestation})
	for n := range 1000 {
		o.add(time.Time{}, engine.Note{Text: strconv.Itoa(n)})
		o.addApproval(wire.PlanApproval{Kind: Override, Reason: strconv.Itoa(n)})
	}
	require.Len(t, o.Timeline, longestTimeline)
	assert.Equal(t, []string{"0", "999"}, []string{o.Timeline[0].Text, o.Timeline[longestTimeline-1].Text})
	require.Len(t, o.Report.Approvals, 1+overridesKept)
	assert.Equal(t, Attestation, o.Report.Approvals[0].Kind)
	assert.Equal(t, "999", o.Report.Approvals[overridesKept].Reason)
}

func TestEachCauseOfABlockIsAnnouncedOnce(t *testing.T) {
	var o Operation
	now := time.Now()
	isNews := func(site, binding string) bool {
		return o.block(now, &engine.Reason{Code: engine.NotReady, Site: site, Binding: binding, Message: now.String()})
	}
	assert.True(t, isNews("b", "replica-b"))
	assert.True(t, isNews("b", "disk-b"), "another binding")
	assert.True(t, isNews("c", "disk-b"), "another site")
	for range 100 {
		now = now.Add(time.Second)
		o.State = wire.PlanOperationRunning
		assert.False(t, isNews("b", "replica-b"), "it comes and goes")
		assert.False(t, isNews("b", "disk-b"), "two causes take turns")
	}
	now = now.Add(quietFor)
	assert.False(t, isNews("b", "replica-b"), "it has been blocked all along")
	o.State = wire.PlanOperationRunning
	assert.True(t, isNews("b", "replica-b"), "it is blocked again, much later")
	assert.Equal(t, []string{"not_ready"}, o.Report.BlockedBy)
	assert.Len(t, o.Report.Announced, 3)
}
