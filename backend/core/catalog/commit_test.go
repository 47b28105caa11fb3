package catalog

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/manifest"
)

// A request that a released version has stored must still be carried out, and the other way round.
func TestAHeldSubmissionKeepsItsStoredForm(t *testing.T) {
	const stored = `{"Files": [{"Name": "a.yaml", "Content": "e30="}], "Delete": {"kind": "Policy", "name": "default"},
		"Options": {"DryRun": false, "Force": true, "Node": "n", "Reason": "r", "Version": "7", "Only": "o", "Rollback": 3}}`
	written, err := json.Marshal(submission{
		Files:   []manifest.File{{Name: "a.yaml", Content: []byte("{}")}},
		Delete:  &Ref{Kind: "Policy", Name: "default"},
		Options: Options{Force: true, Node: "n", Reason: "r", Version: "7", Only: "o", Rollback: 3},
	})
	require.NoError(t, err)
	assert.JSONEq(t, stored, string(written))
}

func TestASubjectOverlapsOnlyTheObjectsThatItLists(t *testing.T) {
	subnet := Change{Ref: Ref{Kind: "Subnet", Namespace: "default", Name: "lcm"}}
	plane := Change{Ref: Ref{Kind: "ControlPlane", Namespace: "default", Name: "main", Node: "a"}}
	subject := subjectOf([]Change{subnet, plane})
	assert.Equal(t, "Subnet default/lcm, ControlPlane default/main on a", subject)
	assert.True(t, objectSetOf([]Change{plane}).overlaps(subject))
	plane.Node = "b"
	subnet.Name = "lc"
	assert.False(t, objectSetOf([]Change{subnet, plane}).overlaps(subject))
}
