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
