package dispatch

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/engine"
	"holdfast/backend/wire"
)

// readsAndWrites checks that a released node's message gives the value, and that the value has all of that message.
func readsAndWrites[T any](t *testing.T, released string, value T) {
	t.Helper()
	var read T
	require.NoError(t, json.Unmarshal([]byte(released), &read))
	assert.Equal(t, value, read)

	written, err := json.Marshal(value)
	require.NoError(t, err)
	var theirs, ours map[string]any
	require.NoError(t, json.Unmarshal([]byte(released), &theirs))
	require.NoError(t, json.Unmarshal(written, &ours))
	for name := range theirs {
		assert.Contains(t, ours, name)
	}
}

func TestMessagesBetweenNodesKeepTheirReleasedNames(t *testing.T) {
	readsAndWrites(t, `{"Plan": "db", "Left": 5, "Controller": {"id": "pdu", "type": "external"}, "Call": {
		"ID": {"Term": 1, "Serial": 2}, "Node": "n1", "Binding": {"id": "power"}, "Action": "arm", "Site": "a",
		"Owner": "b", "Epoch": 3, "OpenFor": 4, "Intent": {"binding": "power"}}}`,
		callRequest{
			Plan: "db", TimeLeft: 5, Controller: &wire.ControllerConfig{ID: "pdu", Type: "external"},
			Call: &engine.Call{
				ID: engine.CallID{Term: 1, Serial: 2}, Node: "n1", Binding: engine.Binding{ID: "power"},
				Action: driver.Arm, Site: "a", Owner: "b", Epoch: 3, OpenFor: 4, Intent: engine.Intent{Binding: "power"},
			},
		})
	readsAndWrites(t,
		`{"state": "fenced", "Failure": "no", "Unanswered": true, "Lingers": 1000, "Lost": true, "Withdrawn": true}`,
		engine.Result{
			Answer:  driver.Answer{State: driver.Fenced},
			Failure: "no", Unanswered: true, Lingers: time.Microsecond, Lost: true, Withdrawn: true,
		})
	readsAndWrites(t, `{"Plan": "db", "Call": {"Term": 1, "Serial": 2}}`,
		Confirmation{Plan: "db", Call: engine.CallID{Term: 1, Serial: 2}})
	readsAndWrites(t, `{"Manifest": {"type": "lab"}, "Warnings": ["w"], "Unfit": {"power": "u"}, "Failure": "f"}`,
		Validation{
			Manifest: &driver.Manifest{Type: "lab"},
			Warnings: []string{"w"}, Unfit: map[string]string{"power": "u"}, Failure: "f",
		})
	readsAndWrites(t, `{"Controller": {"id": "pdu"}, "Probes": [{"capability": "power"}]}`,
		inspection{Controller: &wire.ControllerConfig{ID: "pdu"}, Probes: []driver.Call{{Capability: "power"}}})
}
