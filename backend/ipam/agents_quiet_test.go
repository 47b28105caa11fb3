package ipam

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

func TestAnAnswerIsKeptOnlyIfNothingButItsOwnReportChangedTheHost(t *testing.T) {
	status := store.Change{Table: state.StatesTable, ID: "default/h"}
	for name, c := range map[string]struct {
		writes, kept bool
		changes      []store.Change
	}{
		"another host":      {false, true, []store.Change{{Table: state.StatesTable, ID: "default/other"}}},
		"another's write":   {false, false, []store.Change{status}},
		"its own write":     {true, true, []store.Change{status}},
		"both writes":       {true, false, []store.Change{status, status}},
		"the document too":  {true, false, []store.Change{{Table: state.HostsTable, ID: "default/h"}, status}},
		"a revision too":    {true, false, []store.Change{{Table: state.RevisionsTable, ID: "default/h 2"}, status}},
		"a whole new state": {true, false, []store.Change{{Table: state.StatesTable}}},
	} {
		q := &quietHosts{byID: map[string]*quietHost{}}
		watched := q.watch("default/h")
		if c.writes {
			q.expectWrite(watched)
		}
		for _, change := range c.changes {
			q.forget(change)
		}
		q.remember(watched, quietAnswer{reply: wire.AgentReply{Host: "default/h"}})
		assert.Equal(t, c.kept, q.recall("default/h").reply.Host != "", name)
		q.forget(status)
		assert.Zero(t, q.recall("default/h"), name)
	}
}

func TestAReportThatWasStoredIsKnownTheNextTime(t *testing.T) {
	t.Parallel()
	f := startRack(t, 1)
	h := f.host("h0")
	reply, err := f.Agents.Report(f.asAgent("h0"), running(h, h.Effective.Hash, h.Effective.Content))
	require.NoError(t, err)
	assert.Equal(t, *reply, f.Agents.quiet.recall(h.ID).reply)
}
